/*
 * The layout translator records how files are read, and serves reads from partial replicas. Which
 * replicas there should be is for the brick's arranger, in spillwayd, to say. A replica is only
 * ever a copy: it is durably gone before any change to its file goes down.
 *
 *   reads.c, changes.c     the operations
 *   trace.c                who read what, in bounded memory
 *   store.c                the replicas, on disk and in memory
 *   draft.c                filling a new one
 *   commands.c, probe.c    the arranger's requests; timing the device for it
 */
#ifndef SW_XLATORS_LAYOUT_LAYOUT_H
#define SW_XLATORS_LAYOUT_LAYOUT_H

#include "lib/common/io.h"
#include "lib/layout/protocol.h"
#include "xlators/common/endpoint.h"

struct layout {
    xlator_t *xlator;
    char volume[SW_VOLUME_NAME_MAX + 1];
    char brick[SW_BRICK_PATH_MAX];
    uint64_t brick_id;
    int directory_fd;
    inode_table_t *_Atomic inodes; /* the server's, once a read has shown it */

    struct store *store;
    struct trace *trace;
    struct sw_queries *queries;
    struct sw_endpoint endpoint;

    _Atomic uint64_t epoch;
    _Atomic uint64_t automatic;
    _Atomic uint64_t unused_ns;
    _Atomic uint64_t budget_bytes; /* or else, if that is 0: */
    _Atomic uint64_t budget_percent;
    _Atomic uint64_t free_percent;
    _Atomic uint64_t served_bytes;
};

extern const struct sw_protocol layout_protocol;

int layout_probe(const struct layout *layout, struct sw_storage *device);

#endif
