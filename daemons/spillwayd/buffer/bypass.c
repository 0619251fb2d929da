#include "daemons/spillwayd/buffer/bypass.h"

#include "daemons/spillwayd/buffer/jobs/shares.h"
#include "lib/buffer/policy/job_order.h"
#include "lib/program/foreach.h"

#define MIN_DIVERTED_BYTES SW_MIB /* a smaller file saves too little space */

void
bypass_choose_job(struct brick *brick, struct sw_controller_input *input)
{
    struct sw_bypass_candidate candidates[SW_MAX_BURSTS] = {0};
    struct job *jobs[SW_MAX_BURSTS];
    size_t count = 0;

    brick->schedule.bypassing_job = 0;
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        const struct sw_burst *burst = &brick->scheduler.bursts[i];
        struct job *job = job_table_find(&brick->job_table, sw_job_id(burst->job));
        uint64_t left = sw_sub_sat(sw_burst_history_bytes(&job->burst_history, true), burst->bytes);

        if (job->diverted) {
            /* What it has sent may still be in the PFS's cache, until its fsync returns. */
            bool busy = burst->writing || job->open_files > 0;
            input->writing_direct = input->writing_direct || busy;
            brick->schedule.bypassing_job = busy ? job->id : brick->schedule.bypassing_job;
        } else if (burst->writing) {
            candidates[count] =
                (struct sw_bypass_candidate){(double)left, job->failures_per_second};
            jobs[count++] = job;
        }
    }
    size_t chosen =
        sw_choose_bypass(brick->job_table.config.demotion_policy, input, candidates, count);
    if (chosen < count && brick->work_error == 0) {
        jobs[chosen]->diverted = CAUSE_BYPASSED;
        brick->schedule.bypassing_job = jobs[chosen]->id;
        input->writing_direct = true;
    }
}

static const struct sw_rank *
coldest_held(const struct index *index)
{
    const struct entry *clean = index_coldest(index, QUEUE_EVICTABLE);
    const struct entry *dirty = index_coldest(index, QUEUE_CLOSED);

    return sw_rank_colder(clean ? &clean->rank : NULL, dirty ? &dirty->rank : NULL);
}

static uint64_t
count_running(const struct job_table *job_table)
{
    uint64_t count = 0;

    SW_FOREACH_VALUE (struct job, job, job_table->jobs)
        count += !job->ended && job->burst_history.count > 0;
    return count;
}

/* Why an open file should bypass the buffer, or CAUSE_UNKNOWN if it should not. */
static enum cause
reason_to_divert(struct brick *brick, const struct entry *entry, uint64_t share_bytes,
                 const struct sw_rank *coldest)
{
    struct job *job = entry->file_group ? entry->file_group->job : NULL;
    enum cause limit =
        shares_limit_reached(&brick->job_table, job_table_user(&brick->job_table, entry->owner));

    if (limit != CAUSE_UNKNOWN)
        return limit;
    if (!job || !job->evaluated_ns || entry->pinned)
        return CAUSE_UNKNOWN;
    /* Only files of this burst: not the job's log, which has been open all along. */
    if (job->diverted == CAUSE_BYPASSED && entry->began_ns + SW_BURST_GAP_NS >= job->burst.began_ns)
        return CAUSE_BYPASSED;
    if (entry->size < MIN_DIVERTED_BYTES)
        return CAUSE_UNKNOWN;
    if (job->has_outgrown_capacity && !entry->has_stripes)
        return CAUSE_CAPACITY;
    if (job->dirty_bytes > share_bytes)
        return CAUSE_SHARE;
    /*
     * The decision lasts for the whole burst. Otherwise the job's first file would become the
     * coldest on the brick, and its next files would no longer count as colder than all.
     */
    if (job->diverted == CAUSE_ARRIVED_COLD ||
        sw_is_too_cold(&brick->job_table.config.tiering, &brick->buffer, &entry->rank, coldest)) {
        job->diverted = job->burst.began_ns ? CAUSE_ARRIVED_COLD : CAUSE_UNKNOWN;
        return CAUSE_ARRIVED_COLD;
    }
    return CAUSE_UNKNOWN;
}

GArray *
bypass_choose_files(struct brick *brick)
{
    GArray *gfids = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    if (brick->index.queues[QUEUE_OPEN].length == 0)
        return gfids;

    const struct sw_rank *coldest = coldest_held(&brick->index);
    uint64_t share_bytes =
        sw_job_share(brick->job_table.config.demotion_policy, brick->stats.capacity_bytes,
                     count_running(&brick->job_table));

    for (const GList *link = brick->index.queues[QUEUE_OPEN].head; link && brick->work_error == 0;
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
bypass_capped_users(struct brick *brick, bool *by_setting)
{
    GArray *uids = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1);

    *by_setting = false;
    SW_FOREACH_VALUE (const struct user, user, brick->job_table.users) {
        enum cause limit = shares_limit_reached(&brick->job_table, user);

        /* Fairness is no reason to send a write to a PFS that is failing. */
        if (limit == CAUSE_UNKNOWN || (limit == CAUSE_FAIR_SHARE && brick->work_error < 0) ||
            uids->len == SW_MAX_CAPPED_OWNERS)
            continue;
        g_array_append_vals(uids, &(uint32_t){(uint32_t)user->uid}, 1);
        *by_setting = *by_setting || limit != CAUSE_FAIR_SHARE;
    }
    return uids;
}
