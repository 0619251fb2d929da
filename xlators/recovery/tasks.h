/* The work of the tasks. recovery.h says which file has what. */
#ifndef SW_XLATORS_RECOVERY_TASKS_H
#define SW_XLATORS_RECOVERY_TASKS_H

#include "xlators/recovery/inode_state.h"

extern struct xlator_fops recovery_fops;
extern struct xlator_cbks recovery_cbks;

#define SW_AUTO_JSON __attribute__((cleanup(json_decrefp))) json_t

/* Requests to spillway-recoverd. */
json_t *coordinator_request(const char *op, struct sw_gfid file);

enum if_down {
    FAIL_IF_DOWN, /* at once, with -ESRCH, as also if it has never run */
    WAIT_IF_DOWN, /* for the label's patience, and then fail with -EIO */
};

/* Takes the request's reference. `reply` may be NULL. */
int coordinator_call(struct task *task, json_t *request, enum if_down if_down, json_t **reply);

void lost_files_lookup(struct task *task);
void lost_files_read(struct task *task);

/* Reads from the inode's patched range, and starts a task only if that fails or lacks the bytes. */
int lost_files_read_cached(call_stub_t *stub);

/* stat, open, getxattr and the other calls that read only a stripe file's attributes. */
void lost_files_inspect(struct task *task);

void silence_tick(void *context);

/* Returns whether the event was one of the watchdogs'. */
bool silence_handle_event(struct recovery *recovery, int event, void *data);

/* The frame on which to send a call down for the first time. Its callback must take the attempt. */
call_frame_t *silence_begin_attempt(call_frame_t *frame, bool fails_fast);

struct attempt {
    call_frame_t *caller;
    call_frame_t *copy;
    bool may_have_failed_fast;
};

#define AUTO_ATTEMPT __attribute__((cleanup(silence_end_attempt))) struct attempt
struct attempt silence_take_attempt(call_frame_t *frame);
void silence_end_attempt(struct attempt *attempt);

/*
 * After a lookup that gave up on a brick, distribute cannot place the names that hash to it. So a
 * change to such a directory is a task, which first looks it up again and waits for the brick.
 */
bool silence_has_partial_layout(const struct recovery *recovery, inode_t *directory);
void silence_complete_layouts(struct task *task);

/* Answers a getxattr of SW_RECOVERY_ASK_PREFIX. */
void queries_answer(struct task *task);

/* Whether a directory can be listed by the bricks alone. */
bool listing_needs_no_task(struct recovery *recovery, fd_t *fd);
void listing_read(struct task *task);
int listing_release(xlator_t *this, fd_t *fd);

/* Whether a create or mknod may go down without a task. If so, it adds the epoch to `xdata`. */
bool hole_check_allows_create(struct recovery *recovery, const loc_t *loc, dict_t *xdata);
void hole_check_create(struct task *task);

/* Whether none of the file's other stripe files is lost. */
bool hole_check_file_is_whole(struct task *task, const struct sw_lookup_result *base);

/* Whether the inode is known not to belong to an input, so that a change needs no task. */
bool changes_need_no_report(inode_t *inode);
bool changes_touch_record(const char *name, dict_t *values);
void changes_before_data(struct task *task);

/* The call's reply must become a task for changes_after_metadata, with frame->local intact. */
void changes_before_metadata(struct task *task);
void changes_after_metadata(struct task *task);

#endif
