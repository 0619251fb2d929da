#include "daemons/layout/builder.h"

#define LEAST_GAIN 1.05
#define PART_LIFE_NS (30 * SW_DAY_NS) /* so that a wiped brick's parts go in the end */
#define SWEEP_NS (3600 * SW_SECOND_NS)

static bool
does_not_pay(const struct sw_replica_state *state)
{
    double gain = measured_gain(state);

    if (gain == 0 || gain >= LEAST_GAIN || state->used_ns + SW_LAYOUT_QUIET_NS > sw_unix_ns())
        return false;
    double ns_per_byte = (double)state->served_ns / (double)state->served_bytes;
    LOCK_SCOPE(&arranger.lock);
    g_hash_table_insert(arranger_dossier(state->gfid)->failures,
                        g_memdup2(&state->key, sizeof(state->key)),
                        g_memdup2(&ns_per_byte, sizeof(ns_per_byte)));
    return true;
}

static bool
is_orphan(const struct sw_replica_state *state)
{
    struct stat status;
    int kind = sw_brick_kind(arranger.brick, state->gfid, &status);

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
upkeep(void)
{
    static uint64_t swept_drops;
    static uint64_t met_shortages;
    static uint64_t next_sweep_ns;
    uint64_t kept_bytes = 0;
    guint kept = 0;

    g_mutex_lock(&arranger.lock);
    g_autofree struct sw_layout_news *news = g_memdup2(&arranger.news, sizeof(arranger.news));
    bool clearing = arranger.clearing;
    g_mutex_unlock(&arranger.lock);
    g_autoptr(GArray) all = layout_replicas((struct sw_gfid){0});
    if (!all)
        return;

    bool is_time = sw_now_ns() >= next_sweep_ns;
    g_array_sort(all, latest_first);
    for (guint i = 0; i < all->len; i++) {
        struct sw_replica_state state = g_array_index(all, struct sw_replica_state, i);
        bool goes = clearing || state.failed ||
                    sw_sub_sat(sw_unix_ns(), state.used_ns) > news->unused_ns ||
                    kept_bytes + state.footprint_bytes > news->budget_bytes ||
                    does_not_pay(&state) || (is_time && is_orphan(&state));

        if (!goes || layout_call(SW_LAYOUT_DROP, state.gfid, state.id, NULL) < 0) {
            kept_bytes += state.footprint_bytes;
            g_array_index(all, struct sw_replica_state, kept++) = state;
        }
    }
    g_array_set_size(all, kept);

    if (is_time || news->shortages != met_shortages)
        parts_evict(news->shortages != met_shortages ? UINT64_MAX
                                                     : sw_sub_sat(sw_unix_ns(), PART_LIFE_NS));
    met_shortages = news->shortages;
    bool swept = (is_time || clearing || news->drops != swept_drops) && parts_sweep(all) == 0;
    if (swept) {
        swept_drops = news->drops;
        next_sweep_ns = is_time ? sw_now_ns() + SWEEP_NS : next_sweep_ns;
    }
    LOCK_SCOPE(&arranger.lock);
    arranger.replicas = kept;
    arranger.is_clear = clearing && swept && kept == 0;
}
