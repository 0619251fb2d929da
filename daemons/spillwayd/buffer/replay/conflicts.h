/*
 * Names that the volume has given to one file, and someone else on the PFS to another. Theirs
 * stays, and the volume's is shown beside it. The brick remembers each such name until one of the
 * two goes.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_CONFLICTS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_CONFLICTS_H

#include "daemons/spillwayd/buffer/replay/tree.h"

#define CONFLICT_NAMES 8 /* that are tried, should others' files have those too */

/* The name under which the volume's version is shown. Number 0 is the plain one. */
struct sw_dentry conflict_place(const struct sw_dentry *place, struct sw_gfid gfid,
                                unsigned number);

void conflicts_load(struct brick *brick);
void conflict_note(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *place);

/* Returns whether the object had a conflict at that place. */
bool conflict_forget(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *place);

/* Looks at some, in turns, and gives the volume's version its name where that has become free. */
void conflicts_review(struct tree *tree);

#endif
