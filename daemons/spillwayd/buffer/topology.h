/* A brick's place in its volume, from glusterd's own files, so that add-brick is seen at once. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_TOPOLOGY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_TOPOLOGY_H

#include "lib/buffer/tier_protocol.h"

/* Neighbours form replica sets. The counts are 0 while nothing is known. */
struct volume_layout {
    unsigned brick_count;
    unsigned replica_count;
    unsigned position;
    unsigned local_count; /* bricks on this server */
    uint64_t read_ns;     /* the time of the file that this came from */
};

/* Leaves it as it is if glusterd's files have not changed, or cannot be read. */
void volume_layout_update(struct volume_layout *layout, const struct sw_hello *brick);

#endif
