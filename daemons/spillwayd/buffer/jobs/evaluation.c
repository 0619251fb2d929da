#include "daemons/spillwayd/buffer/jobs/evaluation.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "lib/buffer/policy/job_order.h"

#define REST_NS (100 * SW_MILLISECOND_NS)
#define REST_FACTOR 10 /* times as long as the review took */
#define SOON_NS (250 * SW_MILLISECOND_NS)
#define LATER_NS (10 * SW_SECOND_NS)
#define FRESH_NS (3 * SW_SECOND_NS) /* other bricks' word is too old to delete by after this */
#define IDLE_PERIODS 4              /* without a write, before a job counts as ended */

/* The bricks' digests, added up. */
struct view {
    struct digest all; /* but for the pieces */
    GArray *pieces;    /* ours first */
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
most_telling_first(gconstpointer first, gconstpointer second)
{
    const struct sw_piece *a = first;
    const struct sw_piece *b = second;
    int order = sw_order(b->name.numbered, a->name.numbered);

    return order ? order : sw_order(b->ended_ns, a->ended_ns);
}

/* Ours are the first `count` pieces, which this reorders. */
static void
publish(struct job *job, struct digest own, GArray *pieces, guint count)
{
    g_array_set_size(pieces, count);
    if (count > DIGEST_PIECES) {
        g_array_sort(pieces, most_telling_first);
        const struct sw_piece *left_out = &g_array_index(pieces, struct sw_piece, DIGEST_PIECES);
        own.horizon_ns = left_out->name.numbered ? left_out->ended_ns : 0;
    }
    own.pieces = (struct sw_piece *)pieces->data;
    own.piece_count = MIN(count, DIGEST_PIECES);

    bool is_history = job->ended && !job->record && job->ssd_bytes == 0;
    bool is_empty = count == 0 && own.rhythm.count == 0;
    g_autofree char *text = is_history || is_empty ? NULL : digest_format(&own);
    if (g_strcmp0(text, job->digest) != 0) {
        g_free(job->digest);
        job->digest = g_steal_pointer(&text);
        job->revision = sw_random_id();
    }
}

static void
add_peers(const struct roster *roster, const struct job *job, struct view *view)
{
    struct digest *all = &view->all;
    GHashTableIter iterator;
    gpointer peer;

    g_hash_table_iter_init(&iterator, roster->peers);
    while (g_hash_table_iter_next(&iterator, NULL, &peer)) {
        const struct digest *digest = g_hash_table_lookup(((struct peer *)peer)->digests, &job->id);
        if (!digest)
            continue;

        view->from_peers = true;
        all->active_ns = sw_max(all->active_ns, digest->active_ns);
        all->horizon_ns = sw_max(all->horizon_ns, digest->horizon_ns);
        all->ssd_bytes += digest->ssd_bytes;
        all->dirty_bytes += digest->dirty_bytes;
        sw_hosts_merge(&all->hosts, &digest->hosts);
        for (size_t i = 0; i < digest->rhythm.count; i++)
            sw_rhythm_add(&all->rhythm, (struct sw_beat){digest->rhythm.beats[i].began_ns, 0},
                          SW_BURST_GAP_NS / 2);
        g_array_append_vals(view->pieces, digest->pieces, (guint)digest->piece_count);
    }
}

static void
take_figures(const struct sw_config *config, struct job *job, const struct digest *all,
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
review_lets_go(const struct entry *entry)
{
    const struct job *job = entry->piece ? entry->piece->job : NULL;

    /* In a shared directory, its owner's count is not for others' files. */
    return job && entry->piece->verdict.expired && !entry->pinned && !entry->has_writers &&
           (job->owner == 0 || job->owner == entry->owner) &&
           sw_sub_sat(sw_unix_ns(), job->reviewed_ns) < FRESH_NS;
}

static void
apply_verdict(struct brick *brick, struct piece *piece, struct sw_verdict verdict, bool all_change)
{
    bool changes = all_change || verdict.superseded != piece->verdict.superseded;

    piece->verdict = verdict;
    for (const GList *link = piece->entries.head; link && (changes || verdict.expired);
         link = link->next) {
        struct entry *entry = link->data;

        catalog_warm(brick, entry);
        if (!entry->doomed && review_lets_go(entry)) {
            entry->doomed = true;
            g_queue_push_tail(&brick->roster.doomed, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
        }
    }
}

/* Returns whether time alone will change nothing soon. */
static bool
judge(struct brick *brick, struct job *job, const struct view *view, uint64_t known_ns,
      bool all_change)
{
    bool fresh = sw_sub_sat(job->reviewed_ns, known_ns) < FRESH_NS;
    struct sw_version_rules rules = {job_gap_ns(&brick->roster, job),
                                     fresh ? sw_job_keep(job->record) : 0};
    g_autofree struct sw_verdict *verdicts = g_new0(struct sw_verdict, view->pieces->len + 1);
    const struct sw_verdict *verdict = verdicts;
    bool settled = false;

    (void)sw_judge((const struct sw_piece *)view->pieces->data, view->pieces->len, &rules,
                   fresh ? known_ns : job->reviewed_ns, verdicts, &settled);
    for (GSequenceIter *at = g_sequence_get_begin_iter(job->pieces); !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at), verdict++) {
        struct piece *piece = g_sequence_get(at);
        bool seen_whole = piece->shown.began_ns > view->all.horizon_ns;

        apply_verdict(brick, piece,
                      (struct sw_verdict){verdict->superseded, verdict->expired && seen_whole},
                      all_change);
    }
    return settled && rules.keep == sw_job_keep(job->record);
}

/* Returns whether the job is worth remembering. */
static bool
review(struct brick *brick, struct job *job, uint64_t known_ns, bool all_change)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(struct sw_piece));
    uint64_t now = sw_unix_ns();
    struct digest own = own_digest(job, pieces);
    struct view view = {own, pieces, false};
    guint own_count = pieces->len;
    const struct job before = *job;

    job->reviewed_ns = now;
    add_peers(&brick->roster, job, &view);
    take_figures(&brick->roster.config, job, &view.all, now);
    bool settled = judge(brick, job, &view, known_ns,
                         all_change || job->ended != before.ended ||
                             job->failures_per_second != before.failures_per_second);
    publish(job, own, pieces, own_count);

    job->changed = false;
    job->rest_ns = now + sw_max(REST_NS, REST_FACTOR * sw_sub_sat(sw_unix_ns(), now));
    job->review_ns = now + (settled ? LATER_NS : SOON_NS);
    return own_count > 0 || job->digest || job->record || view.from_peers;
}

void
review_jobs(struct brick *brick, uint64_t known_ns)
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
        bool due = (job->changed || now >= job->review_ns) && now >= job->rest_ns;
        bool clock_was_set_back = now < job->reviewed_ns;

        if ((due || all_change || clock_was_set_back) &&
            !review(brick, job, all_known_ns, all_change)) {
            g_hash_table_iter_remove(&iterator);
            continue;
        }
        if (!job->changed)
            job->known_ns = known_ns;
        roster->known_ns = sw_min(roster->known_ns, job->known_ns);
    }
}
