/* One partial replica in memory, and its file in the brick's layouts directory. */
#ifndef SW_XLATORS_LAYOUT_REPLICA_H
#define SW_XLATORS_LAYOUT_REPLICA_H

#include "lib/layout/replica.h"
#include "xlators/common/gluster.h"

struct replica {
    int directory_fd; /* borrowed */
    struct sw_gfid gfid;
    uint64_t id;
    struct sw_replica stored;
    uint64_t key;
    uint64_t footprint_bytes;
    uint64_t index_entries;

    /* These belong to the store. */
    struct list_head link;
    struct sw_indexed_replica *indexed; /* NULL until it is finished */
    uint64_t generation;                /* of its file when the build began */

    _Atomic unsigned references;
    _Atomic int fd; /* -1 until the first read */
    _Atomic uint64_t read_ahead_step;
    _Atomic uint64_t used_ns;
    _Atomic uint64_t served_bytes;
    _Atomic uint64_t served_ns;
    _Atomic bool failed; /* it serves no more reads, and the layout builder will drop it */
};

/* Reads the header and patterns, and gives one reference. -ESTALE if of another activation. */
int replica_load(int directory_fd, struct sw_gfid gfid, uint64_t id, bool is_unfinished,
                 uint64_t activation, struct replica **loaded);
void replica_unref(struct replica *replica); /* accepts NULL */

/* The position counts from the first byte of data. -EIO if the replica's file is short or bad. */
int replica_read(struct replica *replica, void *buffer, size_t length, uint64_t position);
void replica_record_use(struct replica *replica, uint64_t bytes, uint64_t took_ns);

#endif
