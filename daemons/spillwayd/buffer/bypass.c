#include "daemons/spillwayd/buffer/bypass.h"

#include "lib/buffer/policy/job_order.h"

#define DIVERTED_LEAST SW_MIB /* a smaller file takes no room worth a trip to the PFS */

void
divert_job(struct brick *brick, struct sw_outlook *outlook)
{
    struct sw_contender contenders[SW_MAX_BURSTS] = {0};
    struct job *jobs[SW_MAX_BURSTS];
    size_t count = 0;

    brick->word.bypassing_job = 0;
    for (uint32_t i = 0; i < brick->queues.count; i++) {
        const struct sw_burst *burst = &brick->queues.bursts[i];
        struct job *job = roster_find(&brick->roster, sw_job_id(burst->job));
        uint64_t left = sw_sub_sat(sw_rhythm_bytes(&job->rhythm, true), burst->bytes);

        if (job->diverted) {
            /* What it has sent may still be in the PFS's cache, until its fsync returns. */
            bool busy = burst->writing || job->open_files > 0;
            outlook->writing_direct = outlook->writing_direct || busy;
            brick->word.bypassing_job = busy ? job->id : brick->word.bypassing_job;
        } else if (burst->writing) {
            contenders[count] = (struct sw_contender){(double)left, job->failures_per_second};
            jobs[count++] = job;
        }
    }
    size_t chosen =
        sw_choose_bypass(brick->roster.config.demotion_policy, outlook, contenders, count);
    if (chosen < count && brick->work_error == 0) {
        jobs[chosen]->diverted = CAUSE_BYPASSED;
        brick->word.bypassing_job = jobs[chosen]->id;
        outlook->writing_direct = true;
    }
}

static const struct sw_rank *
coldest_held(const struct index *index)
{
    const struct entry *clean = index_coldest(index, LINE_COLD);
    const struct entry *dirty = index_coldest(index, LINE_CLOSED);

    return sw_rank_colder(clean ? &clean->rank : NULL, dirty ? &dirty->rank : NULL);
}

static uint64_t
count_running(const struct roster *roster)
{
    GHashTableIter iterator;
    gpointer job;
    uint64_t count = 0;

    g_hash_table_iter_init(&iterator, roster->jobs);
    while (g_hash_table_iter_next(&iterator, NULL, &job))
        count += !((struct job *)job)->ended && ((struct job *)job)->rhythm.count > 0;
    return count;
}

/* Why a file that is being written should go past the buffer, if it should. */
static enum cause
reason_to_divert(struct brick *brick, const struct entry *entry, uint64_t share_bytes,
                 const struct sw_rank *coldest)
{
    struct job *job = entry->piece ? entry->piece->job : NULL;

    if (user_is_capped(roster_user(&brick->roster, entry->owner)))
        return CAUSE_CAP;
    if (!job || !job->reviewed_ns || entry->pinned)
        return CAUSE_UNKNOWN;
    /* Not the job's log, which has been open all along. */
    if (job->diverted == CAUSE_BYPASSED && entry->began_ns + SW_BURST_GAP_NS >= job->burst.began_ns)
        return CAUSE_BYPASSED;
    if (entry->size < DIVERTED_LEAST)
        return CAUSE_UNKNOWN;
    if (job->dirty_bytes > share_bytes)
        return CAUSE_SHARE;
    /* It holds for the whole burst: the job's first file would make the next look no colder. */
    if (job->diverted == CAUSE_ARRIVED_COLD ||
        sw_is_too_cold(&brick->roster.config.tiering, &brick->buffer, &entry->rank, coldest)) {
        job->diverted = job->burst.began_ns ? CAUSE_ARRIVED_COLD : CAUSE_UNKNOWN;
        return CAUSE_ARRIVED_COLD;
    }
    return CAUSE_UNKNOWN;
}

GArray *
divert_files(struct brick *brick)
{
    GArray *gfids = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    if (brick->index.lines[LINE_OPEN].length == 0)
        return gfids;

    const struct sw_rank *coldest = coldest_held(&brick->index);
    uint64_t share_bytes = sw_job_share(brick->roster.config.demotion_policy,
                                        brick->stats.capacity_bytes, count_running(&brick->roster));

    for (const GList *link = brick->index.lines[LINE_OPEN].head; link && brick->work_error == 0;
         link = link->next) {
        struct entry *entry = link->data;
        if (entry->state != SW_DIRTY || entry->diverted)
            continue;

        entry->cause = reason_to_divert(brick, entry, share_bytes, coldest);
        entry->diverted = entry->cause != CAUSE_UNKNOWN;
        if (entry->diverted)
            g_array_append_val(gfids, entry->gfid);
    }
    return gfids;
}

GArray *
divert_users(const struct roster *roster)
{
    GArray *uids = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1);
    GHashTableIter iterator;
    gpointer item;

    g_hash_table_iter_init(&iterator, roster->users);
    while (uids->len < SW_MAX_CAPPED_OWNERS && g_hash_table_iter_next(&iterator, NULL, &item)) {
        const struct user *user = item;

        if (user_is_capped(user))
            g_array_append_vals(uids, &(uint32_t){(uint32_t)user->uid}, 1);
    }
    return uids;
}
