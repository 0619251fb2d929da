#include "lib/buffer/policy/placement.h"

#include "lib/common/io.h"

struct sw_rank
sw_rank(enum sw_placement_policy policy, const struct sw_heat *heat)
{
    struct sw_rank rank = {heat->eviction_class, 0,
                           policy == SW_BY_AGE ? heat->written_ns : heat->used_ns};

    if (rank.eviction_class == SW_CACHED)
        rank.ns = heat->used_ns;
    if (policy != SW_BY_RISK && rank.eviction_class != SW_PREFETCHED &&
        rank.eviction_class != SW_CACHED)
        rank.eviction_class = SW_CURRENT;
    if ((policy == SW_BY_RISK || policy == SW_BY_FAILURE) && rank.eviction_class == SW_CURRENT)
        rank.failures_per_second = heat->failures_per_second;
    return rank;
}

int
sw_rank_compare(const struct sw_rank *a, const struct sw_rank *b)
{
    int order = sw_order(a->eviction_class, b->eviction_class);

    order = order ? order : sw_order_real(a->failures_per_second, b->failures_per_second);
    return order ? order : sw_order(a->ns, b->ns);
}

const struct sw_rank *
sw_rank_colder(const struct sw_rank *a, const struct sw_rank *b)
{
    return !b || (a && sw_rank_compare(a, b) < 0) ? a : b;
}

double
sw_failure_rate(uint64_t nodes, uint64_t node_mtbf_ns, uint64_t failures, uint64_t observed_ns)
{
    double lifetime = sw_seconds(sw_max(node_mtbf_ns, 1)) / (double)sw_max(nodes, 1);

    /* A site that reports no failures must not see its old jobs turn cold for that. */
    if (failures == 0)
        return 1 / lifetime;
    return (1 + (double)failures) / (lifetime + sw_seconds(observed_ns));
}

static uint64_t
unlent_bytes(const struct sw_tiering *tiering, const struct sw_buffer *buffer)
{
    return sw_max(sw_headroom_bytes(tiering, buffer) / 2, buffer->due_bytes);
}

/* It stops short of what is lent, or the blocks that map its data would have it evicted. */
uint64_t
sw_cache_floor_bytes(const struct sw_tiering *tiering, const struct sw_buffer *buffer)
{
    return unlent_bytes(tiering, buffer) + sw_headroom_bytes(tiering, buffer) / 5;
}

bool
sw_should_evict(const struct sw_tiering *tiering, const struct sw_buffer *buffer,
                const struct sw_rank *coldest)
{
    if (coldest->eviction_class == SW_PREFETCHED)
        return sw_max(buffer->held_bytes, buffer->due_bytes) > buffer->available_bytes;

    /* The only cached file would make room for itself. */
    bool yields_to_cache = coldest->eviction_class < SW_CACHED ||
                           (coldest->eviction_class == SW_CACHED && buffer->cached_files > 1);
    uint64_t lent_bytes =
        yields_to_cache || buffer->held_bytes > 0
            ? 0
            : sw_min(buffer->cached_bytes,
                     sw_sub_sat(sw_headroom_bytes(tiering, buffer), unlent_bytes(tiering, buffer)));

    return sw_bytes_to_evict(tiering, buffer) > lent_bytes;
}

bool
sw_is_too_cold(const struct sw_tiering *tiering, const struct sw_buffer *buffer,
               const struct sw_rank *arrival, const struct sw_rank *coldest_held)
{
    return sw_bytes_to_evict(tiering, buffer) > 0 && coldest_held &&
           coldest_held->eviction_class == SW_CURRENT &&
           arrival->failures_per_second < coldest_held->failures_per_second;
}

uint64_t
sw_job_share(enum sw_demotion_policy policy, uint64_t capacity_bytes, uint64_t jobs)
{
    return policy == SW_DEDICATED ? capacity_bytes / sw_max(jobs, 1) : UINT64_MAX;
}
