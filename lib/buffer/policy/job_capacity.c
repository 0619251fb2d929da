#include "lib/buffer/policy/job_capacity.h"

#include "lib/common/io.h"

#include <stdlib.h>

static int
newest_first(const void *first, const void *second, void *all)
{
    const struct sw_file_group *a = (struct sw_file_group *)all + *(const size_t *)first;
    const struct sw_file_group *b = (struct sw_file_group *)all + *(const size_t *)second;

    return sw_order(b->ended_ns, a->ended_ns) ?: sw_file_group_compare(a, b);
}

int
sw_job_allowance(const struct sw_file_group *groups, size_t count, size_t own_count,
                 uint64_t capacity_bytes, uint64_t gap_ns, struct sw_allowance *allowance)
{
    size_t *order = calloc(count + 1, sizeof(*order));
    uint64_t left = capacity_bytes;

    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), newest_first, (void *)groups);

    *allowance = (struct sw_allowance){0};
    for (size_t from = 0, to = 0; from < count && left > 0; from = to) {
        uint64_t all = 0;
        uint64_t own = 0;

        for (; to < count && (to == from || sw_file_groups_share_version(
                                                &groups[order[from]], &groups[order[to]], gap_ns));
             to++) {
            all += groups[order[to]].bytes;
            own += order[to] < own_count ? groups[order[to]].bytes : 0;
        }
        allowance->is_outgrown = allowance->is_outgrown || (from == 0 && all > capacity_bytes);
        allowance->bytes +=
            all <= left ? own : (uint64_t)((double)own * (double)left / (double)all);
        left = sw_sub_sat(left, all);
    }
    free(order);
    return 0;
}
