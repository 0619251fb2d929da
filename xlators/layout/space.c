/* How much of the brick partial replicas may take, and evicting them when writes need the space. */
#include "xlators/layout/layout.h"

#include "lib/common/units.h"

#include <stdatomic.h>
#include <sys/statvfs.h>

#define IS_PERCENT (UINT64_C(1) << 63) /* set in a budget that is not in bytes */
#define CHECK_INTERVAL_BYTES SW_MIB
#define MIN_FREE_PERCENT 5
#define MIN_FREE_BYTES (32 * SW_MIB)

struct space {
    uint64_t total_bytes;
    uint64_t free_bytes;
};

static struct space
measure(const struct layout *layout)
{
    struct statvfs fs = {0};

    (void)fstatvfs(layout->directory_fd, &fs);
    return (struct space){(uint64_t)fs.f_blocks * fs.f_frsize, (uint64_t)fs.f_bavail * fs.f_frsize};
}

/* What should stay free: that percentage of the brick, but never less than the two minimums. */
static uint64_t
reserve_bytes(struct space space, uint64_t percent)
{
    return sw_max(space.total_bytes / 100 * sw_max(percent, MIN_FREE_PERCENT),
                  sw_min(MIN_FREE_BYTES, space.total_bytes / 4));
}

int
space_parse_budget(const char *text, uint64_t *budget)
{
    if (!strchr(text, '%'))
        return sw_parse_size(text, budget) == 0 && *budget > 0 && *budget < IS_PERCENT ? 0
                                                                                       : -EINVAL;
    if (sw_parse_percent(text, budget) != 0 || *budget > 100)
        return -EINVAL;
    *budget |= IS_PERCENT;
    return 0;
}

struct store_limits
space_limits(const struct layout *layout)
{
    struct space space = measure(layout);
    uint64_t budget = layout->budget;

    if (budget & IS_PERCENT)
        budget = space.total_bytes / 100 * (budget & ~IS_PERCENT);
    return (struct store_limits){budget, sw_sub_sat(space.free_bytes, reserve_bytes(space, 0))};
}

static int
by_last_use(const void *a, const void *b)
{
    return sw_order(((const struct sw_replica_state *)a)->used_ns,
                    ((const struct sw_replica_state *)b)->used_ns);
}

void
space_evict_for_write(struct layout *layout, uint64_t bytes)
{
    size_t count = 0;

    if (atomic_fetch_add(&layout->unchecked_bytes, bytes) + bytes < CHECK_INTERVAL_BYTES)
        return;
    bytes = atomic_exchange(&layout->unchecked_bytes, 0);
    struct space space = measure(layout);
    uint64_t lacking =
        sw_sub_sat(reserve_bytes(space, layout->free_percent) + bytes, space.free_bytes);
    if (lacking == 0)
        return;

    layout->shortages++;
    struct sw_replica_state *states = store_totals(layout->store)->replicas
                                          ? store_list(layout->store, (struct sw_gfid){0}, &count)
                                          : NULL;
    if (states)
        qsort(states, count, sizeof(*states), by_last_use);
    /* A burst buffer is nearly full by design, so only as much is evicted as the writes take. */
    lacking = sw_min(lacking, bytes);
    for (size_t i = 0; states && i < count && lacking > 0; i++) {
        /* Parts are files of the volume. The layout builder removes those, on seeing a shortage. */
        if (states[i].header.parts == 0 &&
            store_drop(layout->store, states[i].gfid, states[i].id) == 0)
            lacking = sw_sub_sat(lacking, states[i].footprint_bytes);
    }
    free(states);
}
