/* Connections to a volume's bricks, made from the volfile that glusterd keeps for its own clients.
 */
#ifndef SW_RESILIENCE_RPC_VOLFILE_H
#define SW_RESILIENCE_RPC_VOLFILE_H

#include "lib/resilience/membership.h"

#include <glusterfs/xlator.h>

struct sw_connections {
    glusterfs_graph_t *graph;
    xlator_t *clients[SW_MAX_BRICKS]; /* in the roster's order */
    struct sw_membership roster;      /* whose names the graph owns */
    struct timespec modified;         /* of the volfile */
};

/*
 * Reads the volfile if it has changed. Returns 1 if the bricks have: there are new connections
 * then, and the old ones are closed but stay valid. -EOPNOTSUPP unless the volume is replicated.
 */
int sw_connections_update(struct sw_connections *connections, glusterfs_ctx_t *ctx,
                          const char *volume);

/* Calls that are under way fail. */
void sw_connections_close(const struct sw_connections *connections);

#endif
