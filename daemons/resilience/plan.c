#include "daemons/resilience/plan.h"

#include "lib/program/foreach.h"

#define DAMAGED_SINCE_LINK "damaged-since"
#define QUIET_NS (300 * SW_MILLISECOND_NS) /* before coding, or the next write would undo it */
#define MIXED_NS SW_SECOND_NS              /* before decoding: writes may yet cover all of it */

struct planner {
    const struct topology *topology;
    uint64_t now_ns;
    GArray *tasks;
    GArray *lazy_repairs;             /* of struct duty */
    GArray *candidates;               /* of struct sw_heat_candidate */
    GArray *waits;                    /* of float, for one file */
    uint64_t file_data_bytes;         /* of that file */
    unsigned capacity[SW_MAX_SHARDS]; /* by parity: 1 + the shards that fit; 0 until known */

    uint64_t user_bytes;
    uint64_t stored_bytes;
    uint64_t floor_bytes;
    uint64_t coded_bytes;
    uint64_t coded_chunks;
    uint64_t degraded_chunks;
    uint64_t stranded_chunks; /* degraded, with no brick to take their shards */
    uint64_t misplaced_chunks;
    uint64_t lost_chunks;
};

static bool
fits_domains(struct planner *planner, struct sw_code code)
{
    unsigned *capacity = &planner->capacity[sw_parity(code)];

    if (*capacity == 0)
        *capacity = 1 + sw_domains_capacity(planner->topology->sites,
                                            planner->topology->membership.count, code);
    return *capacity > code.n;
}

static void
add_task(struct planner *planner, GArray *tasks, enum task_kind kind, const struct file_entry *file,
         const struct chunk *chunk, float rank)
{
    struct task task = {kind, file->gfid, chunk->number, rank};

    if (chunk->retry_ns <= planner->now_ns)
        g_array_append_val(tasks, task);
}

/* Plans the repair of a damaged chunk. Returns whether it is damaged, and so gets no other task. */
static bool
consider_damage(struct planner *planner, const struct file_entry *file, const struct chunk *chunk)
{
    if (chunk->slot_damaged || chunk->absent_shards > sw_parity(chunk->code)) {
        planner->lost_chunks++;
        if (chunk->slot_damaged)
            add_task(planner, planner->tasks, TASK_REPAIR_SLOT, file, chunk, 0);
        return true;
    }
    if (chunk->absent_shards == 0 && !chunk->misplaced && !chunk->read_failed)
        return false;

    bool can_repair =
        file->code.n == 0 || chunk->local_bytes > 0 || fits_domains(planner, file->code);
    float exposure = (float)chunk->absent_shards - (float)sw_parity(chunk->code);
    planner->degraded_chunks += chunk->absent_shards > 0;
    planner->misplaced_chunks += chunk->misplaced;
    planner->stranded_chunks += chunk->absent_shards > 0 && !can_repair;
    /*
     * Gluster reports a new brick as healed without its shards, so the admin may soon replace the
     * next. A group with no shard to spare therefore cannot wait for lazy repair.
     */
    bool at_risk = chunk->holder_gone && chunk->absent_shards == sw_parity(chunk->code);
    if (can_repair && (at_risk || chunk->read_failed || chunk->misplaced ||
                       planner->topology->settings.eager || file->code.n == 0))
        add_task(planner, planner->tasks, chunk->read_failed ? TASK_REPAIR_NOW : TASK_REPAIR, file,
                 chunk, exposure);
    else if (can_repair)
        add_task(planner, planner->lazy_repairs, TASK_REPAIR, file, chunk, exposure);
    return true;
}

static void
consider_chunk(struct planner *planner, struct file_entry *file, const struct chunk *chunk,
               float wait)
{
    unsigned replicas = planner->topology->membership.replicas;
    uint32_t length = sw_chunk_length(file->size, chunk->number);
    uint64_t user = sw_max(chunk->local_bytes, sw_min(chunk->coded_bytes, length));
    uint64_t stored =
        (uint64_t)replicas * chunk->local_bytes +
        (chunk->coded_bytes ? sw_parity_group_cost(chunk->code, chunk->coded_bytes) : 0);
    bool is_suited =
        sw_code_suits_chunk(file->code, replicas, chunk->number, length, user) &&
        (chunk->coded_bytes > 0 || sw_slot_is_worthwhile(chunk->number, planner->file_data_bytes));
    uint64_t floor = is_suited ? sw_parity_group_cost(file->code, length) : replicas * user;

    planner->user_bytes += user;
    planner->stored_bytes += stored;
    planner->floor_bytes += floor;
    planner->coded_bytes += sw_min(chunk->coded_bytes, sw_sub_sat(length, chunk->local_bytes));
    planner->coded_chunks += chunk->coded_bytes > 0;
    if (consider_damage(planner, file, chunk))
        return;
    if (!is_suited && chunk->coded_bytes > 0) {
        add_task(planner, planner->tasks, TASK_DECODE, file, chunk, 0);
    } else if (is_suited && chunk->local_bytes > 0) {
        struct sw_heat_candidate candidate = {wait, (uint32_t)sw_sub_sat(replicas * user, floor),
                                              file, chunk->number};
        g_array_append_val(planner->candidates, candidate);
    } else if (is_suited && !sw_code_equal(chunk->code, file->code) &&
               fits_domains(planner, file->code)) {
        add_task(planner, planner->tasks, TASK_ENCODE, file, chunk, 0);
    }
}

/* Heat spreads between neighbours, so each run of consecutive chunks is forecast by itself. */
static void
forecast(struct planner *planner, const struct file_entry *file)
{
    const struct chunk *chunks = (const struct chunk *)(void *)file->chunks->data;
    guint count = file->chunks->len;

    g_array_set_size(planner->waits, count);
    for (guint first = 0, end = 1; first < count; first = end++) {
        while (end < count && chunks[end].number == chunks[end - 1].number + 1)
            end++;
        sw_heat_forecast(&g_array_index(file->heats, struct sw_chunk_heat, first), end - first,
                         planner->now_ns, &g_array_index(planner->waits, float, first));
    }
}

static void
consider_file(gpointer item, gpointer unused, gpointer context)
{
    struct planner *planner = context;
    struct file_entry *file = item;
    uint64_t rest = planner->topology->membership.replicas * file->rest_bytes;

    planner->user_bytes += file->rest_bytes;
    planner->stored_bytes += rest;
    planner->floor_bytes += rest;
    planner->file_data_bytes = 0;
    SW_FOREACH_ELEMENT (const struct chunk, chunk, file->chunks)
        planner->file_data_bytes += sw_max(chunk->local_bytes, chunk->coded_bytes);
    forecast(planner, file);
    for (guint i = 0; i < file->chunks->len; i++)
        consider_chunk(planner, file, &g_array_index(file->chunks, struct chunk, i),
                       g_array_index(planner->waits, float, i));
}

static void
plan_candidates(struct planner *planner)
{
    const struct sw_coding_settings *settings = &planner->topology->settings;
    struct sw_heat_candidate *candidates =
        (struct sw_heat_candidate *)(void *)planner->candidates->data;
    size_t hot =
        sw_heat_count_hot(candidates, planner->candidates->len, planner->user_bytes,
                          planner->floor_bytes, settings->bound_percent, settings->cold_after_ns);

    for (size_t i = 0; i < planner->candidates->len; i++) {
        const struct file_entry *file = candidates[i].file;
        const struct chunk *chunk = chunk_table_chunk(file, candidates[i].chunk);
        uint64_t mixed_ns = chunk->mixed_ns;

        if (i < hot && mixed_ns != 0 && mixed_ns + MIXED_NS <= planner->now_ns)
            add_task(planner, planner->tasks, TASK_DECODE, file, chunk,
                     -candidates[i].wait_seconds);
        else if (i >= hot && chunk->touched_ns + QUIET_NS <= planner->now_ns &&
                 fits_domains(planner, file->code))
            add_task(planner, planner->tasks, TASK_ENCODE, file, chunk, candidates[i].wait_seconds);
    }
}

static void
update_window(struct repair_window *window, uint64_t degraded_chunks)
{
    if ((degraded_chunks > 0) == (window->began_ns != 0) && window->is_known) {
        window->most_chunks = sw_max(window->most_chunks, degraded_chunks);
        return;
    }
    *window = (struct repair_window){true, 0, degraded_chunks};
    if (degraded_chunks > 0)
        window->began_ns = encoder_load_time(DAMAGED_SINCE_LINK);
    if (window->began_ns == 0) {
        window->began_ns = degraded_chunks > 0 ? sw_unix_ns() : 0;
        encoder_store_time(DAMAGED_SINCE_LINK, window->began_ns);
    }
}

static int
compare_tasks(gconstpointer first, gconstpointer second)
{
    const struct task *a = first;
    const struct task *b = second;

    return a->kind != b->kind ? sw_order(a->kind, b->kind) : sw_order_real(b->rank, a->rank);
}

static void
pace_repairs(struct planner *planner, const struct repair_window *window)
{
    uint64_t due = sw_repairs_due(window->most_chunks, sw_sub_sat(sw_unix_ns(), window->began_ns),
                                  planner->topology->settings.mtbf_ns);
    uint64_t done = window->most_chunks - planner->degraded_chunks;

    g_array_sort(planner->lazy_repairs, compare_tasks);
    g_array_append_vals(planner->tasks, planner->lazy_repairs->data,
                        (guint)sw_min(planner->lazy_repairs->len, sw_sub_sat(due, done)));
}

static json_t *
stats_of(const struct planner *planner, const struct repair_window *window)
{
    uint64_t deadline_ns = window->began_ns + planner->topology->settings.mtbf_ns / 4;
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"set", (uint64_t)(planner->topology->set - planner->topology->membership.members) /
                    planner->topology->membership.replicas},
        {"bricks_up", sw_membership_up(&planner->topology->membership)},
        {"requests_per_second", sw_membership_find(&planner->topology->membership, encoder.id)
                                    ->status.requests_per_second},
        {"user_bytes", planner->user_bytes},
        {"stored_bytes", planner->stored_bytes},
        {"coded_bytes", planner->coded_bytes},
        {"coded_chunks", planner->coded_chunks},
        {"degraded_chunks", planner->degraded_chunks},
        {"stranded_chunks", planner->stranded_chunks},
        {"misplaced_chunks", planner->misplaced_chunks},
        {"lost_chunks", planner->lost_chunks},
        {"pending_chunks", planner->tasks->len},
        {"repair_within_seconds",
         window->began_ns ? sw_sub_sat(deadline_ns, sw_unix_ns()) / SW_SECOND_NS : 0},
    };
    json_t *stats = json_object();

    for (size_t i = 0; i < SW_COUNT(counts); i++)
        sw_json_set_count(stats, counts[i].key, counts[i].value);
    return stats;
}

struct plan
plan_make(const struct chunk_table *table, const struct topology *topology,
          struct repair_window *window, uint64_t now_ns)
{
    g_autoptr(GArray) lazy_repairs = g_array_new(FALSE, FALSE, sizeof(struct task));
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct sw_heat_candidate));
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(float));
    struct planner planner = {
        topology,     now_ns,     g_array_new(FALSE, FALSE, sizeof(struct task)),
        lazy_repairs, candidates, waits};

    g_hash_table_foreach(table->files, consider_file, &planner);
    plan_candidates(&planner);
    update_window(window, planner.degraded_chunks);
    pace_repairs(&planner, window);
    g_array_sort(planner.tasks, compare_tasks);
    return (struct plan){planner.tasks, stats_of(&planner, window)};
}
