/*
 * Handles a brick that comes back empty. Its undrained files are lost, and may be part of a
 * checkpoint that the other bricks' waiting changes would put in place of an older one. So the
 * files that those changes would remove or replace are released: they stay on the PFS as foreign
 * files.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_LOST_BRICKS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_LOST_BRICKS_H

#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/reports.h"

/*
 * `ids` caches the stored ids of the volume's bricks, by position, with 0 for one that was never
 * seen. It starts as NULL. Fails if a brick has been lost while the PFS is closed or has an error.
 */
int lost_bricks_check(GArray **ids, struct tree *tree, const struct peer_list *peers,
                      int pfs_error);

#endif
