/* The translator's fops, and the work of the tasks that they start. */
#ifndef SW_XLATORS_BUFFER_STRIPE_FOPS_H
#define SW_XLATORS_BUFFER_STRIPE_FOPS_H

#include "xlators/buffer/stripe/task.h"

/* clang-format off */
#define STRIPE_EACH_FOP(X) \
    /* attribute_fops.c */ \
    X(lookup) X(stat) X(fstat) X(setattr) X(fsetattr) X(readdir) X(readdirp) \
    /* name_fops.c */ \
    X(open) X(create) X(flush) X(link) X(rename) \
    /* xattr_fops.c */ \
    X(getxattr) X(fgetxattr) X(setxattr) X(fsetxattr) X(removexattr) X(fremovexattr) \
    /* data_fops.c */ \
    X(readv) X(writev) X(fsync) X(truncate) X(ftruncate) X(fallocate) X(discard) X(zerofill) X(seek)
/* clang-format on */

#define STRIPE_DECLARE(fop) SW_FOP(fop) stripe_##fop;
STRIPE_EACH_FOP(STRIPE_DECLARE)

/* Each does its call on a file that is known to be striped, and fills in the task's reply. */
int read_bytes(struct task *task);
int read_seek(struct task *task);
int write_bytes(struct task *task);
int write_allocate(struct task *task);
int write_zeros(struct task *task);
int write_sync(struct task *task);
int resize_file(struct task *task);

/* The first data or hole from an offset on; else the file's size. */
int64_t read_find(struct task *task, uint64_t offset, uint64_t size, bool for_data);

/* One client at a time may truncate a file, or append to it. */
int resize_lock(struct task *task);
void resize_unlock(struct task *task);

/* Waits for a truncation that is under way, or finishes it if its client has gone. */
int resize_settle(struct task *task);

#endif
