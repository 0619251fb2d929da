/*
 * Conflicts: the volume and someone on the PFS have different files under one name. Their file
 * keeps the name, and the volume's is shown under a conflict name. The brick stores each conflict
 * until one of the two files is removed.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_CONFLICTS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_CONFLICTS_H

#include "daemons/spillwayd/buffer/replay/tree.h"

#define CONFLICT_MAX_NAMES 8 /* tried in turn, in case other files have those too */

/* The conflict name with that number. Number 0 is the original name. */
struct sw_dentry conflict_dentry(const struct sw_dentry *dentry, struct sw_gfid gfid,
                                 unsigned number);

void conflicts_load(struct brick *brick);
void conflict_record(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *dentry);

/* Returns whether the object had a conflict at that dentry. */
bool conflict_forget(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *dentry);

/* Checks a batch of conflicts, and shows the volume's file under its name if that is free now. */
void conflicts_review(struct tree *tree);

#endif
