/*
 * Finding a read in one file's replicas: an inverted index from each small bin of the file to the
 * blocks in it. Indexing whole replicas by their spans would not do, as every column spans the
 * file. Searches may run together; a change needs the index to itself.
 */
#ifndef SW_LAYOUT_REPLICA_INDEX_H
#define SW_LAYOUT_REPLICA_INDEX_H

#include "lib/layout/replica.h"

#define SW_BIN_BYTES UINT64_C(16384)

/* All zeros is an empty index. It holds no memory once its last replica has been removed. */
struct sw_replica_index {
    struct sw_index_entry **buckets;
    size_t bucket_count;
    size_t count;
    const struct sw_index_entry *_Atomic last; /* the last hit */
};

struct sw_index_hit {
    void *owner;       /* NULL for a miss */
    uint64_t position; /* in the replica's bytes */
};

/* The number of entries that the replica would take, of about 32 bytes each. */
uint64_t sw_replica_index_entries(const struct sw_replica *replica);

/* Copies the patterns. The result is for removing them again, or NULL if memory runs out. */
struct sw_indexed_replica *sw_replica_index_add(struct sw_replica_index *index,
                                                const struct sw_replica *replica, void *owner);
void sw_replica_index_remove(struct sw_replica_index *index, struct sw_indexed_replica *indexed);

/* Finds a block that has the whole range: that of the last hit or the next, else the smallest. */
struct sw_index_hit sw_replica_index_find(struct sw_replica_index *index, uint64_t offset,
                                          uint64_t length);

/* A replica in parts is found only by its exact pattern. Returns its owner, or NULL. */
void *sw_replica_index_find_parts(const struct sw_replica_index *index,
                                  const struct sw_pattern *pattern);

#endif
