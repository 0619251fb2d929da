/* Changing the bytes of a striped file, and syncing them. */
#include "xlators/buffer/stripe/confirm.h"
#include "xlators/buffer/stripe/fops.h"
#include "xlators/buffer/stripe/notes.h"
#include "xlators/buffer/stripe/stripe_files.h"

#define MAX_ATTEMPTS 64 /* of a change that truncations keep overtaking */

/* A change to [offset, end) of the whole file. */
struct change {
    uint64_t offset;
    uint64_t end;
    uint64_t size; /* that the file has at least, afterwards */
    int (*apply)(struct task *task, struct change *change);
};

static uint32_t
flags_of(const struct task *task)
{
    uint32_t flags = task->stub->fop == GF_FOP_WRITE ? task->args->flags : 0;

    return (flags | (uint32_t)task->args->fd->flags) & (O_SYNC | O_DSYNC | O_DIRECT);
}

static int
mark_unsynced(struct file *file, uint64_t stripe)
{
    return stripe > 0 ? file_add_stripe(file, &file->unsynced, stripe) : 0;
}

/* The part of the change that is in the stripe, as offsets in the whole file. */
static struct change
clip(const struct task *task, const struct change *change, uint64_t stripe)
{
    uint64_t origin = stripe * task->file->stripe_bytes;

    return (struct change){sw_max(change->offset, origin),
                           sw_min(change->end, origin + task->file->stripe_bytes)};
}

static int
write_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *context)
{
    const struct change *change = context;
    const default_args_t *args = task->args;
    struct change part = clip(task, change, stripe);
    struct iovec *vector = calloc((size_t)args->count, sizeof(*vector));
    AUTO_REPLY reply = {0};
    SW_AUTO_DICT *xdata = fd->flags & O_APPEND ? dict_new() : NULL;
    uint64_t at = change->offset;
    int count = 0;

    for (int i = 0; vector && i < args->count; at += args->vector[i++].iov_len) {
        uint64_t from = sw_max(at, part.offset);
        uint64_t to = sw_min(at + args->vector[i].iov_len, part.end);

        if (from < to)
            vector[count++] =
                (struct iovec){(char *)args->vector[i].iov_base + (from - at), to - from};
    }
    int rc = !vector                ? -ENOMEM
             : fd->flags & O_APPEND ? sw_dict_set(xdata, SW_STRIPE_BASE_ONLY_KEY, "1", 1)
                                    : 0;
    rc = rc < 0 ? rc
                : CALL(task, &reply, writev, fd, vector, count,
                       (off_t)(part.offset % task->file->stripe_bytes), flags_of(task),
                       args->iobref, xdata);
    free(vector);
    if (rc >= 0 && (uint64_t)rc < part.end - part.offset)
        rc = -ENOSPC;
    return rc < 0 ? rc : mark_unsynced(task->file, stripe);
}

static int
write_stripes(struct task *task, struct change *change)
{
    uint64_t stripe_bytes = task->file->stripe_bytes;
    int rc = 0;

    for (uint64_t stripe = change->offset / stripe_bytes;
         rc == 0 && stripe * stripe_bytes < change->end; stripe++)
        rc = stripe_files_act(task, stripe, STRIPE_WRITE, write_stripe, change);
    return rc;
}

/* The change is made again if a truncation may have cut a part of it. It then comes after that. */
static int
make_change(struct task *task, struct change change)
{
    int rc = change.size > SW_MAX_STRIPES * task->file->stripe_bytes ? -EFBIG : -EINPROGRESS;

    file_note_writer(task->striper->xlator, task->args->fd);
    for (int attempt = 0; rc == -EINPROGRESS && attempt < MAX_ATTEMPTS; attempt++) {
        struct sw_stripe_note note = {
            .from = change.offset, .to = change.size, .is_sync = (flags_of(task) & O_DSYNC) != 0};

        rc = attempt == 0 ? 0 : resize_settle(task);
        rc = rc < 0 ? rc : notes_begin(task, change.offset, &note.truncations);
        if (rc < 0)
            continue;

        int failure = change.apply ? change.apply(task, &change) : 0;
        /* A change that has failed may still have been made in part. */
        if (failure == 0 && note.is_sync)
            failure = confirm_await(task->file);
        note.to = failure < 0 ? 0 : note.to;
        rc = notes_end(task, note);
        rc = failure < 0 ? failure : rc;
    }
    return rc == -EINPROGRESS ? -EIO : rc;
}

/* The brick refuses an append to the first stripe if a write without the lock has moved its end. */
static int
append(struct task *task, uint64_t length)
{
    int rc = resize_lock(task) ?: -SW_IS_STRIPED;

    for (int attempt = 0; rc == -SW_IS_STRIPED && attempt < MAX_ATTEMPTS; attempt++) {
        struct iatt status = {0};

        rc = task_refresh(task, &status);
        uint64_t end = status.ia_size + length;
        rc = rc < 0 ? rc
                    : make_change(task, (struct change){status.ia_size, end, end, write_stripes});
    }
    resize_unlock(task);
    return rc;
}

int
write_bytes(struct task *task)
{
    uint64_t offset = (uint64_t)task->args->offset;
    uint64_t length = (uint64_t)iov_length(task->args->vector, task->args->count);
    int rc = length == 0 ? 0
             : task->args->fd->flags & O_APPEND
                 ? append(task, length)
                 : make_change(task, (struct change){offset, offset + length, offset + length,
                                                     write_stripes});

    return rc < 0 ? rc : (int)length;
}

/*
 * No space is set aside, since the file may be larger than the buffer. As on a brick, a call that
 * may have been meant to zero some data is refused: see xlators/offload/fallocate.c.
 */
int
write_allocate(struct task *task)
{
    uint64_t offset = (uint64_t)task->args->offset;
    uint64_t end = offset + task->args->size;
    struct iatt status;
    int rc = task_refresh(task, &status);

    if (rc < 0)
        return rc;

    uint64_t limit = sw_min(end, status.ia_size);
    int64_t data = offset == 0 && end >= status.ia_size ? (int64_t)limit
                                                        : read_find(task, offset, limit, true);
    if (data < 0 || (uint64_t)data < limit)
        return data < 0 ? (int)data : -EOPNOTSUPP;
    task->reply.before = task->reply.after = status;
    return task->args->flags || end <= status.ia_size
               ? 0
               : make_change(task, (struct change){end, end, end});
}

static int
punch_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *context)
{
    struct change part = clip(task, context, stripe);
    AUTO_REPLY reply = {0};
    int rc = CALL(task, &reply, discard, fd, (off_t)(part.offset % task->file->stripe_bytes),
                  part.end - part.offset, NULL);

    return rc < 0 ? rc : mark_unsynced(task->file, stripe);
}

static int
punch_if_present(struct task *task, uint64_t stripe, void *context)
{
    struct change part = clip(task, context, stripe);

    return stripe_files_act(task, stripe,
                            stripe == 0                                          ? STRIPE_WRITE
                            : part.end - part.offset == task->file->stripe_bytes ? STRIPE_EMPTY
                                                                                 : STRIPE_READ,
                            punch_stripe, context);
}

static int
punch_stripes(struct task *task, struct change *change)
{
    uint64_t stripe_bytes = task->file->stripe_bytes;
    int rc = change->offset < stripe_bytes ? punch_if_present(task, 0, change) : 0;

    return rc < 0 ? rc
                  : stripe_files_each(task, sw_max(change->offset / stripe_bytes, 1),
                                      sw_round_up(change->end, stripe_bytes) / stripe_bytes,
                                      punch_if_present, change);
}

int
write_zeros(struct task *task)
{
    uint64_t offset = (uint64_t)task->args->offset;
    uint64_t end = offset + task->args->size;

    return make_change(task,
                       (struct change){offset, end, task->stub->fop == GF_FOP_ZEROFILL ? end : 0,
                                       end > offset ? punch_stripes : NULL});
}

static int
sync_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *unused)
{
    AUTO_REPLY reply = {0};

    return CALL(task, &reply, fsync, fd, task->args->datasync, NULL);
}

static int
sync_if_needed(struct task *task, uint64_t stripe, void *syncs_all)
{
    bool is_own = file_take_stripe(task->file, &task->file->unsynced, stripe);
    int rc = is_own || *(bool *)syncs_all
                 ? stripe_files_act(task, stripe, STRIPE_READ, sync_stripe, NULL)
                 : 0;

    if (rc < 0 && is_own)
        (void)mark_unsynced(task->file, stripe);
    return rc;
}

/*
 * A writer syncs the stripes that its own client has changed, or each of a job's ranks would sync
 * them all. Any other descriptor, such as that of `sync FILE`, stands for every client.
 */
int
write_sync(struct task *task)
{
    bool syncs_all = !file_is_writer(task->striper->xlator, task->args->fd);
    uint64_t from = 1;
    uint64_t to = UINT64_MAX;

    SW_LOCK_SCOPE(&task->file->sync_lock);
    pthread_mutex_lock(&task->file->lock);
    if (!syncs_all)
        __file_find_stripes(&task->file->unsynced, &from, &to);
    pthread_mutex_unlock(&task->file->lock);

    int rc = stripe_files_each(task, from, to, sync_if_needed, &syncs_all);
    rc = rc < 0 ? rc : confirm_await(task->file);
    rc = rc < 0 ? rc : CALL(task, &task->reply, fsync, task->args->fd, 0, NULL);
    file_correct(task->striper->xlator, task->inode, &task->reply.before);
    file_correct(task->striper->xlator, task->inode, &task->reply.after);
    return rc;
}
