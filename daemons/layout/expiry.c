#include "daemons/layout/builder.h"

#define MIN_GAIN 1.05
#define PART_MAX_AGE_NS (30 * SW_DAY_NS) /* so that the parts of a wiped brick are removed too */
#define SWEEP_NS (3600 * SW_SECOND_NS)

double
expiry_measured_gain(const struct sw_replica_state *state)
{
    const struct sw_replica_header *header = &state->header;

    if (header->baseline_bytes == 0 || state->served_ns == 0 ||
        2 * state->served_bytes < header->baseline_bytes)
        return 0;
    return (double)header->baseline_ns / (double)header->baseline_bytes *
           (double)state->served_bytes / (double)state->served_ns;
}

/* If so, remembers the replica, so that it is not built again. */
static bool
does_not_pay(const struct sw_replica_state *state)
{
    double gain = expiry_measured_gain(state);

    if (gain == 0 || gain >= MIN_GAIN || state->used_ns + SW_LAYOUT_QUIET_NS > sw_unix_ns())
        return false;
    double ns_per_byte = (double)state->served_ns / (double)state->served_bytes;
    LOCK_SCOPE(&builder.lock);
    g_hash_table_insert(builder_file(state->gfid)->unpaid,
                        g_memdup2(&state->key, sizeof(state->key)),
                        g_memdup2(&ns_per_byte, sizeof(ns_per_byte)));
    return true;
}

/* Its file has been removed or resized without the translator's knowledge. */
static bool
is_orphan(const struct sw_replica_state *state)
{
    struct stat status;
    int kind = sw_brick_kind(builder.brick, state->gfid, &status);

    return kind >= 0 &&
           (kind != SW_KIND_FILE || (uint64_t)status.st_size != state->header.file_bytes);
}

static int
latest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct sw_replica_state *)b)->used_ns,
                    ((const struct sw_replica_state *)a)->used_ns);
}

void
expiry_run(void)
{
    static uint64_t swept_drops;
    static uint64_t handled_shortages;
    static uint64_t next_sweep_ns;
    uint64_t kept_bytes = 0;
    guint kept = 0;

    g_mutex_lock(&builder.lock);
    g_autofree struct sw_layout_report *report = g_memdup2(&builder.report, sizeof(builder.report));
    bool clearing = builder.clearing;
    g_mutex_unlock(&builder.lock);
    g_autoptr(GArray) all = translator_list_replicas((struct sw_gfid){0});
    if (!all)
        return;

    bool is_sweep_due = sw_now_ns() >= next_sweep_ns;
    g_array_sort(all, latest_first);
    for (guint i = 0; i < all->len; i++) {
        struct sw_replica_state state = g_array_index(all, struct sw_replica_state, i);
        bool expired = clearing || state.failed ||
                       sw_sub_sat(sw_unix_ns(), state.used_ns) > report->unused_ns ||
                       kept_bytes + state.footprint_bytes > report->budget_bytes ||
                       does_not_pay(&state) || (is_sweep_due && is_orphan(&state));

        if (!expired || translator_call(SW_LAYOUT_DROP, state.gfid, state.id, NULL) < 0) {
            kept_bytes += state.footprint_bytes;
            g_array_index(all, struct sw_replica_state, kept++) = state;
        }
    }
    g_array_set_size(all, kept);

    if (is_sweep_due || report->shortages != handled_shortages)
        parts_evict(report->shortages != handled_shortages
                        ? UINT64_MAX
                        : sw_sub_sat(sw_unix_ns(), PART_MAX_AGE_NS));
    handled_shortages = report->shortages;
    bool swept =
        (is_sweep_due || clearing || report->drops != swept_drops) && parts_remove_unused(all) == 0;
    if (swept) {
        swept_drops = report->drops;
        next_sweep_ns = is_sweep_due ? sw_now_ns() + SWEEP_NS : next_sweep_ns;
    }
    LOCK_SCOPE(&builder.lock);
    builder.replicas = kept;
    builder.is_clear = clearing && swept && kept == 0;
}
