/* Reading one replica's parts, under a read lease from its file's brick. */
#ifndef SW_CLIENT_PRELOAD_PARTS_H
#define SW_CLIENT_PRELOAD_PARTS_H

#include "client/preload/own_fd.h"
#include "lib/layout/hint.h"
#include "lib/layout/replica.h"

/* All zeros has no replica. */
struct parts {
    struct sw_pattern pattern;
    unsigned count;
    struct sw_replica_name names[SW_MAX_PARTS];
    uint64_t lease_end_ns;
    struct sw_replica_name open_name; /* empty while none is open */
    struct own_fd open;
};

/*
 * Asks for a replica whose pattern begins with this one. -ENOENT if there is none to be had; any
 * other error if the file system has no partial replicas.
 */
int parts_lease(struct parts *parts, int fd, struct sw_pattern beginning);

/* Renews the lease if need be. Returns false if the block must be read from the file. */
bool parts_read(struct parts *parts, const struct transfer *transfer, uint64_t block);

void parts_close(struct parts *parts);

#endif
