#include "daemons/spillwayd/buffer/jobs/evaluation.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/excess.h"
#include "daemons/spillwayd/buffer/jobs/learned.h"
#include "lib/program/foreach.h"

#define PAUSE_NS (100 * SW_MILLISECOND_NS)
#define PAUSE_FACTOR 10 /* pause this many times as long as the evaluation took */
#define SOON_NS (250 * SW_MILLISECOND_NS)
#define LATER_NS (10 * SW_SECOND_NS)
#define FRESH_NS (3 * SW_SECOND_NS) /* older digests are no basis for deleting */
#define IDLE_PERIODS 4              /* without a write, before a job counts as ended */

/* The bricks' digests, added up. */
struct merged_digests {
    struct digest all;   /* except for the file groups */
    GArray *file_groups; /* this brick's first */
};

static struct digest
own_digest(const struct job_table *job_table, const struct job *job, GArray *file_groups)
{
    struct digest own = {.job = job->key,
                         .active_ns = job->active_ns,
                         .gap_ns = job_gap_ns(job_table, job),
                         .ssd_bytes = job->ssd_bytes,
                         .dirty_bytes = job->dirty_bytes,
                         .hosts = job->hosts,
                         .burst_history = job->past};

    sw_hosts_merge(&own.hosts, &job->burst.hosts);
    if (job->burst.began_ns)
        sw_burst_history_add(&own.burst_history,
                             (struct sw_burst_record){job->burst.ticket_ns, job->burst.bytes}, 0);
    for (GSequenceIter *at = g_sequence_get_begin_iter(job->file_groups);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at))
        g_array_append_vals(file_groups, g_sequence_get(at), 1);
    return own;
}

/* Makes this brick's digest from the first `count` groups, which it reorders. */
static void
publish(struct job *job, struct digest own, GArray *file_groups, guint count)
{
    own.file_groups = (struct sw_file_group *)file_groups->data;
    own.file_group_count = count;
    digest_limit(&own);

    bool is_obsolete = job->ended && !job->record && job->ssd_bytes == 0;
    bool is_empty = count == 0 && own.burst_history.count == 0;
    g_autofree char *text = is_obsolete || is_empty ? NULL : digest_format(&own);
    if (g_strcmp0(text, job->digest) != 0) {
        g_free(job->digest);
        job->digest = g_steal_pointer(&text);
        job->revision = sw_random_id();
    }
}

static void
add_others(const struct job *job, struct merged_digests *merged)
{
    if (!job->others)
        return;
    digest_add_figures(&merged->all, job->others);
    g_array_append_vals(merged->file_groups, job->others->file_groups,
                        (guint)job->others->file_group_count);
}

static void
update_figures(const struct sw_config *config, struct job *job, const struct digest *all,
               uint64_t now)
{
    const struct sw_job stated = job->record ? *job->record : (struct sw_job){0};
    uint64_t active_ns = sw_max(all->active_ns, stated.added_seconds * SW_SECOND_NS);

    job->burst_history = all->burst_history;
    job->all_ssd_bytes = all->ssd_bytes;
    job->all_dirty_bytes = all->dirty_bytes;
    job->nodes = stated.nodes ? stated.nodes : sw_max(sw_hosts_count(&all->hosts), 1);
    job->period_ns =
        stated.period_ns ? stated.period_ns : sw_burst_history_period(&all->burst_history);
    job->failures_per_second = sw_failure_rate(
        job->nodes, stated.node_mtbf_ns ? stated.node_mtbf_ns : config->node_mtbf_ns,
        stated.failures, sw_sub_sat(stated.failed_seconds, stated.added_seconds) * SW_SECOND_NS);
    job->ended = sw_sub_sat(now, active_ns) / IDLE_PERIODS >
                 sw_max(job->period_ns, job->record ? SW_DAY_NS : config->period_ns);
}

bool
evaluation_may_delete(const struct entry *entry)
{
    const struct job *job = entry->file_group ? entry->file_group->job : NULL;

    /* In a shared directory, the job's owner must not have other users' files deleted. Nor is
     * what was put on the PFS directly the job's to delete. */
    return job && entry->file_group->status.expired && !entry->pinned && !entry->has_writers &&
           entry->copy_id != SW_IMPORTED_COPY_ID && !entry->is_stripe &&
           (job->owner == 0 || job->owner == entry->owner) &&
           sw_sub_sat(sw_unix_ns(), job->evaluated_ns) < FRESH_NS;
}

static void
apply_status(struct brick *brick, struct file_group *file_group, struct sw_version_status status,
             bool all_change)
{
    bool changes = all_change || status.superseded != file_group->status.superseded;

    file_group->status = status;
    for (const GList *link = file_group->entries.head; link && (changes || status.expired);
         link = link->next) {
        struct entry *entry = link->data;

        accounting_update_heat(brick, entry);
        if (!entry->is_expired && evaluation_may_delete(entry)) {
            entry->is_expired = true;
            g_queue_push_tail(&brick->job_table.expired,
                              g_memdup2(&entry->gfid, sizeof(entry->gfid)));
        }
    }
}

/* Returns false if the passing of time alone may soon change the result. */
static bool
classify_versions(struct brick *brick, struct job *job, const struct merged_digests *merged,
                  uint64_t known_ns, bool all_change)
{
    /* Each brick gathers the job's files when it reads a new rule, which it may do a little later.
     */
    job->retains_ns = sw_min(job->retains_ns, job->evaluated_ns);
    bool fresh = sw_sub_sat(job->evaluated_ns, known_ns) < FRESH_NS &&
                 (!sw_job_keep(job->record) || known_ns > job->retains_ns + SOON_NS);
    struct sw_version_rules rules = {job_gap_ns(&brick->job_table, job),
                                     fresh ? sw_job_keep(job->record) : 0};
    g_autofree struct sw_version_status *statuses =
        g_new0(struct sw_version_status, merged->file_groups->len + 1);
    const struct sw_version_status *status = statuses;
    bool settled = false;

    (void)sw_classify_versions((const struct sw_file_group *)merged->file_groups->data,
                               merged->file_groups->len, &rules,
                               fresh ? known_ns : job->evaluated_ns, statuses, &settled);
    for (GSequenceIter *at = g_sequence_get_begin_iter(job->file_groups);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at), status++) {
        struct file_group *file_group = g_sequence_get(at);
        bool seen_whole = file_group->summary.began_ns > merged->all.horizon_ns;

        apply_status(brick, file_group,
                     (struct sw_version_status){status->superseded, status->expired && seen_whole},
                     all_change);
    }
    return settled && rules.keep == sw_job_keep(job->record);
}

/* Returns whether the job is worth remembering. */
static bool
evaluate(struct brick *brick, struct job *job, uint64_t known_ns, bool all_change)
{
    g_autoptr(GArray) file_groups = g_array_new(FALSE, FALSE, sizeof(struct sw_file_group));
    uint64_t now = sw_unix_ns();
    struct digest own = own_digest(&brick->job_table, job, file_groups);
    struct merged_digests merged = {own, file_groups};
    guint own_count = file_groups->len;
    const struct job before = *job;

    job->evaluated_ns = now;
    add_others(job, &merged);
    update_figures(&brick->job_table.config, job, &merged.all, now);
    bool settled = classify_versions(brick, job, &merged, known_ns,
                                     all_change || job->ended != before.ended ||
                                         job->failures_per_second != before.failures_per_second);
    settled = !excess_find(brick, job, file_groups, own_count) && settled;
    publish(job, own, file_groups, own_count);

    if (job->has_learned || job->ended != before.ended)
        learned_save(brick, job);
    job->changed = job->has_learned = false;
    job->not_before_ns = now + sw_max(PAUSE_NS, PAUSE_FACTOR * sw_sub_sat(sw_unix_ns(), now));
    job->evaluation_due_ns = now + (settled ? LATER_NS : SOON_NS);
    return own_count > 0 || job->digest || job->record || job->is_followed;
}

static uint64_t
others_known_ns(const struct brick *brick, const struct job *job)
{
    if (brick->stats.brick_count <= 1)
        return NEVER_NS;
    return job->is_followed ? brick->job_table.others_known_ns : 0;
}

void
evaluation_run(struct brick *brick, uint64_t known_ns)
{
    struct job_table *job_table = &brick->job_table;
    uint64_t now = sw_unix_ns();
    bool all_change = job_table->config.placement_policy != job_table->ranked_by;

    job_table->known_ns = known_ns;
    job_table->ranked_by = job_table->config.placement_policy;
    SW_FOREACH_VALUE (struct job, job, job_table->jobs) {
        bool due = (job->changed || now >= job->evaluation_due_ns) && now >= job->not_before_ns;
        bool clock_was_set_back = now < job->evaluated_ns;

        if ((due || all_change || clock_was_set_back) &&
            !evaluate(brick, job, sw_min(known_ns, others_known_ns(brick, job)), all_change)) {
            SW_FOREACH_REMOVE(job);
            continue;
        }
        if (!job->changed)
            job->known_ns = known_ns;
        job_table->known_ns = sw_min(job_table->known_ns, job->known_ns);
    }
}
