/* Connections to a volume's bricks, made from glusterd's volfile for trusted clients. */
#ifndef SW_RESILIENCE_RPC_VOLFILE_H
#define SW_RESILIENCE_RPC_VOLFILE_H

#include "lib/resilience/membership.h"

#include <glusterfs/xlator.h>

struct sw_connections {
    glusterfs_graph_t *graph;
    xlator_t *clients[SW_MAX_BRICKS]; /* in the members' order */
    struct sw_membership membership;  /* its strings belong to the graph */
    struct timespec modified;         /* of the volfile */
};

/*
 * Reads the volfile if it has changed. Returns 1 if the bricks have changed too: there are then new
 * connections, and the old ones are closed but not freed. -EOPNOTSUPP unless the volume is
 * replicated.
 */
int sw_volfile_connect(struct sw_connections *connections, glusterfs_ctx_t *ctx,
                       const char *volume);

/* Calls that are under way fail. */
void sw_volfile_disconnect(const struct sw_connections *connections);

#endif
