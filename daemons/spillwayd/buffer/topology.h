/* A brick's position in its volume, from glusterd's files, so that add-brick is seen at once. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_TOPOLOGY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_TOPOLOGY_H

#include "lib/buffer/tier_protocol.h"

/* Consecutive bricks form a replica set. The counts are 0 while nothing is known. */
struct volume_topology {
    unsigned brick_count;
    unsigned replica_count;
    unsigned position;
    unsigned local_count; /* bricks on this server */
    uint64_t read_ns;     /* the ctime of glusterd's file when it was read */
};

static inline bool
topology_has_other_servers(const struct volume_topology *topology)
{
    return topology->local_count < topology->brick_count;
}

/* Changes nothing if glusterd's files are unchanged or unreadable. */
void topology_update(struct volume_topology *topology, const struct sw_hello *brick);

#endif
