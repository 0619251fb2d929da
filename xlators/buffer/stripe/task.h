/* A call that is held on a thread of its own, and the blocking calls that it makes from there. */
#ifndef SW_XLATORS_BUFFER_STRIPE_TASK_H
#define SW_XLATORS_BUFFER_STRIPE_TASK_H

#include "xlators/buffer/stripe/file.h"

#include <semaphore.h>

/* What any fop answers. It owns its references. */
struct reply {
    int result; /* or the negative errno */
    struct iatt before;
    struct iatt after; /* or the only one */
    dict_t *xdata;
    dict_t *xattrs;
    struct iovec *vector;
    int count;
    struct iobref *buffers;
    off_t offset;
    sem_t done;
};

#define AUTO_REPLY __attribute__((cleanup(reply_clear))) struct reply
void reply_clear(struct reply *reply);

struct task {
    struct sw_work work;
    struct striper *striper;
    call_stub_t *stub;
    default_args_t *args;
    int (*run)(struct task *task); /* returns the call's result, or a negative errno */
    struct reply reply;            /* the rest of its answer */
    int (*pass_on)(call_stub_t *stub);
    bool acts_as_caller; /* in its next calls */

    inode_t *inode; /* of the base file, or of the call's other object */
    struct file *file;
    fd_t *fd; /* on the base file: the caller's, if that can write */

    bool has_lock; /* belongs to resize.c */

    bool has_page; /* the part of the map that this task has read last */
    uint64_t page_number;
    struct sw_stripe_page page;

    struct list_head link; /* for statedumps */
    uint64_t since_ns;
};

/* A result of `run`: the call is not answered, but given to `pass_on`. */
#define TASK_PASSED_ON INT_MIN

/* Takes the stub, and always answers in the end. */
int task_start(call_stub_t *stub, int (*run)(struct task *task));

/* With the mutex of the other task's file: starts one on that file, for a call that has no caller.
 */
int __task_start_beside(const struct task *other, call_stub_t *stub, int (*run)(struct task *task));

/* Whether a write to the file is a task. The second waits for those that began before the task. */
bool task_is_writing(struct striper *striper, const inode_t *inode);
void task_await_writes(const struct task *task);

void task_dump_all(struct striper *striper);

/* A frame for a call as root: the caller's rights were checked on the base file. */
call_frame_t *task_frame(const struct task *task);
int task_wait(call_frame_t *frame, struct reply *reply);

SW_CALLBACK(lookup) task_on_lookup;
SW_CALLBACK(mknod) task_on_mknod;
SW_CALLBACK(open) task_on_open;
SW_CALLBACK(fstat) task_on_fstat;
SW_CALLBACK(statfs) task_on_statfs;
SW_CALLBACK(readv) task_on_readv;
SW_CALLBACK(writev) task_on_writev;
SW_CALLBACK(seek) task_on_seek;
SW_CALLBACK(getxattr) task_on_getxattr;
SW_CALLBACK(inodelk) task_on_inodelk;
#define task_on_mkdir task_on_mknod
#define task_on_fgetxattr task_on_getxattr
#define task_on_fsync task_on_writev
#define task_on_ftruncate task_on_writev
#define task_on_discard task_on_writev
#define task_on_flush task_on_inodelk
#define task_on_fsetxattr task_on_inodelk

/* Makes a call on a translator, and waits. Replaces what `reply` held, and gives its result. */
#define CALL_ON(xlator, task, reply, fop, ...)                                                     \
    ({                                                                                             \
        call_frame_t *own_frame = task_frame(task);                                                \
                                                                                                   \
        reply_clear(reply);                                                                        \
        sem_init(&(reply)->done, 0, 0);                                                            \
        if (own_frame)                                                                             \
            STACK_WIND_COOKIE(own_frame, task_on_##fop, reply, xlator, (xlator)->fops->fop,        \
                              __VA_ARGS__);                                                        \
        task_wait(own_frame, reply);                                                               \
    })

#define CALL(task, ...) CALL_ON(FIRST_CHILD((task)->striper->xlator), task, __VA_ARGS__)

#define AUTO_FD __attribute__((cleanup(task_put_fd))) fd_t
void task_put_fd(fd_t **fd);

/* Asks the base file's brick for the whole file's attributes, and forgets the task's page. */
int task_refresh(struct task *task, struct iatt *status);

const xlator_list_t *task_replica_sets(const struct task *task);

/* -ENOTCONN unless a brick of each replica set answers. */
int task_check_bricks(struct task *task);

#endif
