/*
 * A replica that has been away does not know what it has missed, and would undo that on the PFS.
 * The other replicas would then follow the PFS. So its importer is asked. If that cannot say, the
 * brick counts as stale.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_STALE_REPLICA_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_STALE_REPLICA_H

#include "daemons/spillwayd/buffer/replay/tree.h"

bool stale_replica_has_missed_rename(const struct tree *tree, struct sw_gfid directory);
bool stale_replica_has_missed_attributes(const struct tree *tree, struct sw_gfid gfid);

/* Likewise, but it asks only if the attributes of the two descriptors differ. */
bool stale_replica_would_undo_attributes(const struct tree *tree, struct sw_gfid gfid,
                                         int source_fd, int pfs_fd);

/*
 * Whether a file may lose this name on the PFS. It may not while it has the name in the volume,
 * whose bricks would take that for a removal by a user. -ESTALE if the importer cannot say.
 */
int stale_replica_may_take_name(const struct tree *tree, const struct sw_dentry *dentry,
                                struct sw_gfid holder);

#endif
