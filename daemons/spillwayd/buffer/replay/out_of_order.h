/* The changes that the PFS tree shows without waiting for their job's next consistency point. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_OUT_OF_ORDER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_OUT_OF_ORDER_H

#include "daemons/spillwayd/buffer/replay/backlog.h"

/*
 * Shows an object as it is now, if its only changes are new copies or its creation as a directory.
 * Returns TREE_DEFERRED for one that has been renamed, or that may refer to other files.
 */
int out_of_order_show(struct tree *tree, struct sw_gfid gfid, enum action how);

/* Shows the job's large new files that were read from the journal before a monotonic time. */
void out_of_order_show_overdue(struct tree *tree, uint64_t job, uint64_t before_ns);

/* Shows an object that has no changes in the backlog, under all its names. */
int out_of_order_show_again(struct tree *tree, struct sw_gfid gfid);

/*
 * Frees PFS space after a point has failed. It drops the job's deleted files that the PFS never
 * showed. If there are none, it removes up to `count` deleted files that are shown, oldest first.
 */
void out_of_order_free_space(struct tree *tree, uint64_t job, uint64_t count);

#endif
