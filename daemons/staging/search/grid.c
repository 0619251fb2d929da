#include "daemons/staging/search/search.h"

#include <inttypes.h>

#define MAX_RANGES 1024 /* beyond that, a range takes whole rows, which the caller filters */

static unsigned
shift_of(uint64_t level, size_t dimension)
{
    return (unsigned)(level >> 8 * dimension) & 63;
}

struct grid_key
grid_key(const struct spillway_box *box)
{
    struct grid_key key = {0};

    for (size_t d = 0; d < box->dimensions; d++) {
        uint64_t extent = sw_box_extent(box, d);
        uint64_t shift = extent > 1 ? 64 - (unsigned)__builtin_clzll(extent - 1) : 0;

        key.level |= shift << 8 * d;
        key.cells[d] = box->lower[d] >> shift;
    }
    return key;
}

int
grid_compare(const struct grid_key *a, const struct grid_key *b)
{
    int order = sw_order(a->level, b->level);

    for (size_t d = 0; order == 0 && d < SPILLWAY_MAX_DIMENSIONS; d++)
        order = sw_order(a->cells[d], b->cells[d]);
    return order;
}

void
grid_each_range(uint64_t level, const struct spillway_box *box, grid_visitor *visit, void *context)
{
    struct grid_key low = {level};
    struct grid_key high = {level};
    size_t fixed = 0; /* the dimensions that have one cell in each range */

    for (size_t d = 0; d < box->dimensions; d++) {
        low.cells[d] =
            sw_sub_sat(box->lower[d] + 1, UINT64_C(1) << shift_of(level, d)) >> shift_of(level, d);
        high.cells[d] = (box->upper[d] - 1) >> shift_of(level, d);
    }
    for (uint64_t ranges_left = MAX_RANGES;
         fixed + 1 < box->dimensions && high.cells[fixed] - low.cells[fixed] < ranges_left; fixed++)
        ranges_left /= high.cells[fixed] - low.cells[fixed] + 1;

    for (struct grid_key first = low;;) {
        struct grid_key last = high;
        size_t d = fixed;

        for (size_t i = 0; i < fixed; i++)
            last.cells[i] = first.cells[i];
        visit(&first, &last, context);
        for (; d > 0 && first.cells[d - 1] == high.cells[d - 1]; d--)
            first.cells[d - 1] = low.cells[d - 1];
        if (d == 0)
            return;
        first.cells[d - 1]++;
    }
}

struct grid_text
grid_text(const struct grid_key *key, size_t dimensions)
{
    struct grid_text result;

    for (size_t i = 0; i <= dimensions; i++)
        (void)sw_format(result.text + 16 * i, 17, "%016" PRIx64,
                        i ? key->cells[i - 1] : key->level);
    return result;
}
