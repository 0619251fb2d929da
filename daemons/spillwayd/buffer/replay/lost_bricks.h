/*
 * A brick that comes back empty has lost undrained files, which may be part of the checkpoints that
 * the others' waiting changes would put in place of older ones. So what those changes would remove
 * or replace on the PFS is released instead: it stays there, as anyone's file does.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_LOST_BRICKS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_LOST_BRICKS_H

#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/reports.h"

struct lost_bricks {
    GArray *ids; /* of the volume's bricks, by position, as stored. 0 for one that was never seen */
};

/* Fails if a brick has been lost, and the PFS is not open or has an error. */
int lost_bricks_check(struct lost_bricks *state, struct tree *tree, const struct others *others,
                      int pfs_error);
void lost_bricks_clear(struct lost_bricks *state);

#endif
