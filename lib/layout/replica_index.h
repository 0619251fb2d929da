/*
 * Finding a read in one file's replicas: an inverted index from each small bin of the file to the
 * blocks in it. Indexing whole replicas by their spans would not do, as every column spans the
 * file. Searches may run together; a change needs the index to itself.
 */
#ifndef SW_LAYOUT_REPLICA_INDEX_H
#define SW_LAYOUT_REPLICA_INDEX_H

#include "lib/layout/replica.h"

#define SW_BIN_BYTES UINT64_C(16384)

/* All zeros is an empty one, and it needs no freeing once it is empty again. */
struct sw_lookup {
    struct sw_posting **buckets;
    size_t bucket_count;
    size_t count;
    const struct sw_posting *_Atomic last;
};

struct sw_hit {
    void *owner;       /* NULL for a miss */
    uint64_t position; /* in the replica's bytes */
};

/* The entries that it would take, of about 32 bytes each. */
uint64_t sw_lookup_entries(const struct sw_replica *replica);

/* Copies the patterns. The result is for removing them again, or NULL for want of memory. */
struct sw_indexed *sw_lookup_add(struct sw_lookup *lookup, const struct sw_replica *replica,
                                 void *owner);
void sw_lookup_remove(struct sw_lookup *lookup, struct sw_indexed *indexed);

/* The block of the last hit or the one after it, or else the smallest that has all of the range. */
struct sw_hit sw_lookup_range(struct sw_lookup *lookup, uint64_t offset, uint64_t length);

/* A replica in parts is found only by its very pattern. Returns its owner, or NULL. */
void *sw_lookup_pattern(const struct sw_lookup *lookup, const struct sw_pattern *pattern);

#endif
