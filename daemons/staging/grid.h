/*
 * The spatial index, as keys for any ordered map. A box's level is the smallest grid of cells, with
 * sides that are powers of two, that it would fit a cell of. Its key is that level and the cell of
 * its lower corner. A search looks, in each level that is in use, at the cells in and just below
 * its box; so it costs what it finds, and not what else is there.
 */
#ifndef SW_DAEMONS_STAGING_GRID_H
#define SW_DAEMONS_STAGING_GRID_H

#include "lib/staging/box.h"

struct sw_grid_key {
    uint64_t level; /* a byte for each dimension: the side's logarithm */
    uint64_t cells[SPILLWAY_MAX_DIMENSIONS];
};

struct sw_grid_key sw_grid_key(const struct spillway_box *box);
int sw_grid_compare(const struct sw_grid_key *a, const struct sw_grid_key *b);

/* Visits ranges of keys, both ends included, that hold all the level's boxes that overlap this one.
 */
typedef void sw_grid_visitor(const struct sw_grid_key *first, const struct sw_grid_key *last,
                             void *context);
void sw_grid_each_range(uint64_t level, const struct spillway_box *box, sw_grid_visitor *visit,
                        void *context);

/* Of a fixed length, and in the same order. */
struct sw_grid_text {
    char text[16 * (SPILLWAY_MAX_DIMENSIONS + 1) + 1];
};
struct sw_grid_text sw_grid_text(const struct sw_grid_key *key, size_t dimensions);

#endif
