/* What a task can do. recovery.h says which file has what. */
#ifndef SW_XLATORS_RECOVERY_TASKS_H
#define SW_XLATORS_RECOVERY_TASKS_H

#include "xlators/recovery/coordinator.h"
#include "xlators/recovery/inode_state.h"

void lost_look_up(struct task *task);
void lost_read(struct task *task);

/* No task, unless the piece's window fails or lacks the bytes. */
int lost_read_quickly(call_stub_t *stub);

/* stat, open, getxattr and the other calls that only look at a piece. */
void lost_inspect(struct task *task);

/* A user's question, in a getxattr. */
void questions_answer(struct task *task);

/* Whether a directory can be listed by the bricks alone. */
bool listing_is_plain(struct recovery *recovery, fd_t *fd);
void listing_read(struct task *task);
int listing_release(xlator_t *this, fd_t *fd);

/* Whether a create or mknod may go down at once. It then has the epoch in its attributes. */
bool guard_admits(struct recovery *recovery, const loc_t *loc, dict_t *xdata);
void guard_create(struct task *task);

/* Whether none of the file's later pieces is lost. */
bool guard_is_whole(const struct task *task, const struct sw_found *first);

/* Whether a change to the inode is known to be of no concern. */
bool changes_are_free(inode_t *inode);
bool changes_record(const char *name, dict_t *values);
void changes_before_data(struct task *task);

/* The stub's reply must come back as a task for changes_after_names, with frame->local as it is. */
void changes_before_names(struct task *task);
void changes_after_names(struct task *task);

#endif
