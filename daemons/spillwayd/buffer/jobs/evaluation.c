#include "daemons/spillwayd/buffer/jobs/evaluation.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "lib/buffer/policy/job_order.h"

#define PAUSE_NS (100 * SW_MILLISECOND_NS)
#define PAUSE_FACTOR 10 /* pause this many times as long as the evaluation took */
#define SOON_NS (250 * SW_MILLISECOND_NS)
#define LATER_NS (10 * SW_SECOND_NS)
#define FRESH_NS (3 * SW_SECOND_NS) /* older digests are no basis for deleting */
#define IDLE_PERIODS 4              /* without a write, before a job counts as ended */

/* The bricks' digests, added up. */
struct merged_digests {
    struct digest all; /* except for the file groups */
    GArray *pieces;    /* this brick's first */
    bool from_peers;
};

static struct digest
own_digest(const struct job *job, GArray *pieces)
{
    struct digest own = {.job = job->key,
                         .active_ns = job->active_ns,
                         .ssd_bytes = job->ssd_bytes,
                         .dirty_bytes = job->dirty_bytes,
                         .hosts = job->hosts,
                         .rhythm = job->past};

    sw_hosts_merge(&own.hosts, &job->burst.hosts);
    if (job->burst.began_ns)
        sw_rhythm_add(&own.rhythm, (struct sw_beat){job->burst.ticket_ns, job->burst.bytes}, 0);
    for (GSequenceIter *at = g_sequence_get_begin_iter(job->pieces); !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at))
        g_array_append_vals(pieces, g_sequence_get(at), 1);
    return own;
}

static int
numbered_and_newest_first(gconstpointer first, gconstpointer second)
{
    const struct sw_piece *a = first;
    const struct sw_piece *b = second;
    int order = sw_order(b->name.numbered, a->name.numbered);

    return order ? order : sw_order(b->ended_ns, a->ended_ns);
}

/* Makes this brick's digest from the first `count` groups, which it reorders. */
static void
publish(struct job *job, struct digest own, GArray *pieces, guint count)
{
    g_array_set_size(pieces, count);
    if (count > DIGEST_PIECES) {
        g_array_sort(pieces, numbered_and_newest_first);
        const struct sw_piece *left_out = &g_array_index(pieces, struct sw_piece, DIGEST_PIECES);
        own.horizon_ns = left_out->name.numbered ? left_out->ended_ns : 0;
    }
    own.pieces = (struct sw_piece *)pieces->data;
    own.piece_count = MIN(count, DIGEST_PIECES);

    bool is_obsolete = job->ended && !job->record && job->ssd_bytes == 0;
    bool is_empty = count == 0 && own.rhythm.count == 0;
    g_autofree char *text = is_obsolete || is_empty ? NULL : digest_format(&own);
    if (g_strcmp0(text, job->digest) != 0) {
        g_free(job->digest);
        job->digest = g_steal_pointer(&text);
        job->revision = sw_random_id();
    }
}

static void
add_peers(const struct roster *roster, const struct job *job, struct merged_digests *merged)
{
    struct digest *all = &merged->all;
    GHashTableIter iterator;
    gpointer peer;

    g_hash_table_iter_init(&iterator, roster->peers);
    while (g_hash_table_iter_next(&iterator, NULL, &peer)) {
        const struct digest *digest = g_hash_table_lookup(((struct peer *)peer)->digests, &job->id);
        if (!digest)
            continue;

        merged->from_peers = true;
        all->active_ns = sw_max(all->active_ns, digest->active_ns);
        all->horizon_ns = sw_max(all->horizon_ns, digest->horizon_ns);
        all->ssd_bytes += digest->ssd_bytes;
        all->dirty_bytes += digest->dirty_bytes;
        sw_hosts_merge(&all->hosts, &digest->hosts);
        for (size_t i = 0; i < digest->rhythm.count; i++)
            sw_rhythm_add(&all->rhythm, (struct sw_beat){digest->rhythm.beats[i].began_ns, 0},
                          SW_BURST_GAP_NS / 2);
        g_array_append_vals(merged->pieces, digest->pieces, (guint)digest->piece_count);
    }
}

static void
update_figures(const struct sw_config *config, struct job *job, const struct digest *all,
               uint64_t now)
{
    const struct sw_job stated = job->record ? *job->record : (struct sw_job){0};
    uint64_t active_ns = sw_max(all->active_ns, stated.added_seconds * SW_SECOND_NS);

    job->rhythm = all->rhythm;
    job->all_ssd_bytes = all->ssd_bytes;
    job->all_dirty_bytes = all->dirty_bytes;
    job->nodes = stated.nodes ? stated.nodes : sw_max(sw_hosts_count(&all->hosts), 1);
    job->period_ns = stated.period_ns ? stated.period_ns : sw_rhythm_period(&all->rhythm);
    job->failures_per_second = sw_failure_rate(
        job->nodes, stated.node_mtbf_ns ? stated.node_mtbf_ns : config->node_mtbf_ns,
        stated.failures, sw_sub_sat(stated.failed_seconds, stated.added_seconds) * SW_SECOND_NS);
    job->ended = sw_sub_sat(now, active_ns) / IDLE_PERIODS >
                 sw_max(job->period_ns, job->record ? SW_DAY_NS : config->period_ns);
}

bool
evaluation_may_delete(const struct entry *entry)
{
    const struct job *job = entry->piece ? entry->piece->job : NULL;

    /* In a shared directory, the job's owner must not have other users' files deleted. */
    return job && entry->piece->status.expired && !entry->pinned && !entry->has_writers &&
           (job->owner == 0 || job->owner == entry->owner) &&
           sw_sub_sat(sw_unix_ns(), job->evaluated_ns) < FRESH_NS;
}

static void
apply_status(struct brick *brick, struct piece *piece, struct sw_verdict status, bool all_change)
{
    bool changes = all_change || status.superseded != piece->status.superseded;

    piece->status = status;
    for (const GList *link = piece->entries.head; link && (changes || status.expired);
         link = link->next) {
        struct entry *entry = link->data;

        accounting_update_heat(brick, entry);
        if (!entry->is_expired && evaluation_may_delete(entry)) {
            entry->is_expired = true;
            g_queue_push_tail(&brick->roster.expired, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
        }
    }
}

/* Returns false if the passing of time alone may soon change the result. */
static bool
classify_versions(struct brick *brick, struct job *job, const struct merged_digests *merged,
                  uint64_t known_ns, bool all_change)
{
    bool fresh = sw_sub_sat(job->evaluated_ns, known_ns) < FRESH_NS;
    struct sw_version_rules rules = {job_gap_ns(&brick->roster, job),
                                     fresh ? sw_job_keep(job->record) : 0};
    g_autofree struct sw_verdict *statuses = g_new0(struct sw_verdict, merged->pieces->len + 1);
    const struct sw_verdict *status = statuses;
    bool settled = false;

    (void)sw_judge((const struct sw_piece *)merged->pieces->data, merged->pieces->len, &rules,
                   fresh ? known_ns : job->evaluated_ns, statuses, &settled);
    for (GSequenceIter *at = g_sequence_get_begin_iter(job->pieces); !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at), status++) {
        struct piece *piece = g_sequence_get(at);
        bool seen_whole = piece->shown.began_ns > merged->all.horizon_ns;

        apply_status(brick, piece,
                     (struct sw_verdict){status->superseded, status->expired && seen_whole},
                     all_change);
    }
    return settled && rules.keep == sw_job_keep(job->record);
}

/* Returns whether the job is worth remembering. */
static bool
evaluate(struct brick *brick, struct job *job, uint64_t known_ns, bool all_change)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(struct sw_piece));
    uint64_t now = sw_unix_ns();
    struct digest own = own_digest(job, pieces);
    struct merged_digests merged = {own, pieces, false};
    guint own_count = pieces->len;
    const struct job before = *job;

    job->evaluated_ns = now;
    add_peers(&brick->roster, job, &merged);
    update_figures(&brick->roster.config, job, &merged.all, now);
    bool settled = classify_versions(brick, job, &merged, known_ns,
                                     all_change || job->ended != before.ended ||
                                         job->failures_per_second != before.failures_per_second);
    publish(job, own, pieces, own_count);

    job->changed = false;
    job->not_before_ns = now + sw_max(PAUSE_NS, PAUSE_FACTOR * sw_sub_sat(sw_unix_ns(), now));
    job->evaluation_due_ns = now + (settled ? LATER_NS : SOON_NS);
    return own_count > 0 || job->digest || job->record || merged.from_peers;
}

void
evaluation_run(struct brick *brick, uint64_t known_ns)
{
    struct roster *roster = &brick->roster;
    uint64_t now = sw_unix_ns();
    uint64_t peers_ns = brick->stats.brick_count > 1 ? roster->peers_known_ns : NEVER_NS;
    uint64_t all_known_ns = sw_min(known_ns, peers_ns);
    bool all_change = roster->config.placement_policy != roster->ranked_by;
    GHashTableIter iterator;
    gpointer item;

    roster->known_ns = known_ns;
    roster->ranked_by = roster->config.placement_policy;
    g_hash_table_iter_init(&iterator, roster->jobs);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        struct job *job = item;
        bool due = (job->changed || now >= job->evaluation_due_ns) && now >= job->not_before_ns;
        bool clock_was_set_back = now < job->evaluated_ns;

        if ((due || all_change || clock_was_set_back) &&
            !evaluate(brick, job, all_known_ns, all_change)) {
            g_hash_table_iter_remove(&iterator);
            continue;
        }
        if (!job->changed)
            job->known_ns = known_ns;
        roster->known_ns = sw_min(roster->known_ns, job->known_ns);
    }
}
