/*
 * lookup REPLICAS
 *
 * Indexes so many columns of one file, and prints the nanoseconds of a lookup: for a reader that
 * follows its column, for ten readers in turn, and for blocks drawn at random from all of them.
 */
#include "lib/layout/replica_index.h"

#include "lib/common/io.h"
#include "lib/common/units.h"

#include <stdio.h>
#include <stdlib.h>

#define BLOCKS 256
#define BLOCK_BYTES (4 * SW_KIB)
#define READERS 10
#define LOOKUPS 2000000

static double
time_lookups(struct sw_replica_index *lookup, uint64_t columns, uint64_t readers)
{
    unsigned short seed[3] = {1};
    uint64_t start_ns = sw_now_ns();

    for (uint64_t i = 0; i < LOOKUPS; i++) {
        uint64_t random = (uint64_t)nrand48(seed);
        uint64_t column = readers ? i % readers * (columns / readers) : random % columns;
        uint64_t block = (readers ? i / readers : random / columns) % BLOCKS;

        if (!sw_replica_index_find(lookup, (block * columns + column) * BLOCK_BYTES, BLOCK_BYTES)
                 .owner)
            abort();
    }
    return (double)(sw_now_ns() - start_ns) / LOOKUPS;
}

int
main(int argc, char **argv)
{
    static struct sw_replica_index lookup;
    uint64_t columns;

    if (argc != 2 || sw_parse_count(argv[1], &columns) < 0 || columns < READERS)
        return 2;
    for (uint64_t i = 0; i < columns; i++) {
        struct sw_pattern column = {
            i * BLOCK_BYTES, BLOCK_BYTES, {{BLOCKS, (int64_t)(columns * BLOCK_BYTES)}}};

        if (!sw_replica_index_add(&lookup, &(struct sw_replica){{.patterns = 1}, &column}, &lookup))
            return 1;
    }
    printf("%.1f ", time_lookups(&lookup, columns, 1));
    printf("%.1f ", time_lookups(&lookup, columns, READERS));
    printf("%.1f\n", time_lookups(&lookup, columns, 0));
    return 0;
}
