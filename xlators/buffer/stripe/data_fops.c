/*
 * Which calls on a file's bytes go straight to the base file, and which become tasks. The client
 * may not know that another has made the file striped; the brick then refuses what it would get
 * wrong.
 */
#include "xlators/buffer/stripe/fops.h"
#include "xlators/buffer/stripe/leases.h"
#include "xlators/buffer/stripe/notes.h"
#include "xlators/buffer/stripe/stripe_files.h"
#include "xlators/offload/held_call.h"

#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error

/* Marks a call that a task has found to be on a plain file. None of these fops has a command. */
#define WAS_FOUND_PLAIN(stub) ((stub)->args.cmd)

/*
 * Marks a read that came while a write was a task. Write-behind has acknowledged that write, and
 * may let a read of the hole before it pass, since its idea of the file's size can be out of date.
 */
#define MAY_OVERTAKE(stub) ((stub)->args.mask)

static inode_t *
inode_of(const call_stub_t *stub)
{
    return stub->args.fd ? stub->args.fd->inode : stub->args.loc.inode;
}

/* One past the last byte that the call concerns. */
static uint64_t
end_of(const call_stub_t *stub)
{
    const default_args_t *args = &stub->args;

    return (uint64_t)args->offset +
           (stub->fop == GF_FOP_WRITE ? (size_t)iov_length(args->vector, args->count) : args->size);
}

static bool
appends(const call_stub_t *stub)
{
    return stub->fop == GF_FOP_WRITE && (stub->args.fd->flags & O_APPEND);
}

/* Appends keep a file plain: only one brick can order them without a lock. */
static bool
outgrows_base(const struct striper *striper, const call_stub_t *stub, uint64_t base_bytes)
{
    bool extends = stub->fop != GF_FOP_READ && stub->fop != GF_FOP_SEEK &&
                   stub->fop != GF_FOP_FSYNC && stub->fop != GF_FOP_DISCARD && !appends(stub);

    return extends && base_bytes <= striper->stripe_bytes && end_of(stub) > striper->stripe_bytes;
}

static bool
stays_in_base(const call_stub_t *stub, const struct file *file)
{
    return stub->fop != GF_FOP_SEEK && stub->fop != GF_FOP_FSYNC && stub->fop != GF_FOP_TRUNCATE &&
           stub->fop != GF_FOP_FTRUNCATE && !appends(stub) && end_of(stub) <= file->stripe_bytes;
}

static int run_call(struct task *task);

static int
run_after_writes(struct task *task)
{
    MAY_OVERTAKE(task->stub) = WAS_FOUND_PLAIN(task->stub) = false;
    task_await_writes(task);
    return run_call(task);
}

static bool
may_end_too_soon(const call_stub_t *stub, int result)
{
    return MAY_OVERTAKE(stub) && result >= 0 && (size_t)result < stub->args.size;
}

static int
on_changed(REPLY, struct iatt *before, struct iatt *after, dict_t *xdata)
{
    call_stub_t *stub = cookie;

    if (result < 0 && error == SW_IS_STRIPED)
        return task_start(stub, run_call);
    /* Another client has striped the file, so this descriptor stands for every writer. */
    if (result >= 0 && stub->fop == GF_FOP_FSYNC && !WAS_FOUND_PLAIN(stub) &&
        file_may_have_stripes(this, inode_of(stub), after))
        return task_start(stub, run_call);
    /* A truncation that the brick has let through was of a plain file, so its reply is right. */
    if (result >= 0 && (stub->fop == GF_FOP_TRUNCATE || stub->fop == GF_FOP_FTRUNCATE)) {
        file_learn(this, inode_of(stub), after, NULL);
    } else if (result >= 0) {
        file_correct(this, inode_of(stub), before);
        file_correct(this, inode_of(stub), after);
    }
    default_writev_cbk(frame, NULL, this, result, error, before, after, xdata);
    call_stub_destroy(stub);
    return 0;
}

static int
on_read(REPLY, struct iovec *vector, int count, struct iatt *status, struct iobref *buffers,
        dict_t *xdata)
{
    call_stub_t *stub = cookie;
    const struct file *file = file_find(this, inode_of(stub));
    bool is_short = result >= 0 && (size_t)result < stub->args.size && file &&
                    file->stripe_bytes > 0 && file->size > file->stripe_bytes;

    if (may_end_too_soon(stub, result))
        return task_start(stub, run_after_writes);
    if (is_short || (result < 0 && error == SW_IS_STRIPED))
        return task_start(stub, run_call);
    if (result >= 0 && file_may_have_stripes(this, inode_of(stub), status))
        error = 0; /* it says that the base file ends here */
    if (result >= 0)
        file_correct(this, inode_of(stub), status);
    default_readv_cbk(frame, NULL, this, result, error, vector, count, status, buffers, xdata);
    call_stub_destroy(stub);
    return 0;
}

static int
on_seek(REPLY, off_t offset, dict_t *xdata)
{
    if (result < 0 && error == SW_IS_STRIPED)
        return task_start(cookie, run_call);
    default_seek_cbk(frame, NULL, this, result, error, offset, xdata);
    call_stub_destroy(cookie);
    return 0;
}

static int
send_to_base(call_stub_t *stub)
{
    call_frame_t *frame = stub->frame;
    xlator_t *this = frame->this;
    default_args_t *a = &stub->args;

    switch (stub->fop) {
    case GF_FOP_READ:
        SW_WIND(readv, on_read, stub, a->fd, a->size, a->offset, a->flags, a->xdata);
        break;
    case GF_FOP_SEEK:
        SW_WIND(seek, on_seek, stub, a->fd, a->offset, a->what, a->xdata);
        break;
    case GF_FOP_WRITE:
        SW_WIND(writev, on_changed, stub, a->fd, a->vector, a->count, a->offset, a->flags,
                a->iobref, a->xdata);
        break;
    case GF_FOP_FSYNC:
        SW_WIND(fsync, on_changed, stub, a->fd, a->datasync, a->xdata);
        break;
    case GF_FOP_TRUNCATE:
        SW_WIND(truncate, on_changed, stub, &a->loc, a->offset, a->xdata);
        break;
    case GF_FOP_FTRUNCATE:
        SW_WIND(ftruncate, on_changed, stub, a->fd, a->offset, a->xdata);
        break;
    case GF_FOP_FALLOCATE:
        SW_WIND(fallocate, on_changed, stub, a->fd, a->flags, a->offset, a->size, a->xdata);
        break;
    case GF_FOP_DISCARD:
        SW_WIND(discard, on_changed, stub, a->fd, a->offset, a->size, a->xdata);
        break;
    default:
        SW_WIND(zerofill, on_changed, stub, a->fd, a->offset, (off_t)a->size, a->xdata);
    }
    return 0;
}

/* Finds out whether the file is striped, and makes it so if the call calls for that. */
static int
decide(struct task *task)
{
    struct sw_stripe_note note = {
        .kind = SW_NOTE_BEGIN, .stripe_bytes = task->striper->stripe_bytes, .from = UINT64_MAX};
    struct note_result result;
    struct iatt status = {0};

    SW_LOCK_SCOPE(&task->file->begin_lock);
    int rc = task->file->stripe_bytes > 0 ? 0 : task_refresh(task, &status);
    if (rc < 0 || task->file->stripe_bytes > 0 ||
        !outgrows_base(task->striper, task->stub, status.ia_size))
        return rc;
    rc = notes_send(task, note, &result);
    return rc == -SW_IS_STRIPED ? task_refresh(task, &status) : rc;
}

static int
check_change(const struct task *task)
{
    const default_args_t *args = task->args;

    if (args->fd && (args->fd->flags & O_ACCMODE) == O_RDONLY)
        return task->stub->fop == GF_FOP_FTRUNCATE ? -EINVAL : -EBADF;
    return args->offset < 0 ? -EINVAL : end_of(task->stub) > INT64_MAX ? -EFBIG : 0;
}

static int
run_on_stripes(struct task *task)
{
    switch (task->stub->fop) {
    case GF_FOP_READ:
        return task->args->offset < 0 ? -EINVAL : read_bytes(task);
    case GF_FOP_SEEK:
        return read_seek(task);
    case GF_FOP_FSYNC:
        return write_sync(task);
    case GF_FOP_WRITE:
        return check_change(task) ?: write_bytes(task);
    case GF_FOP_FALLOCATE:
        return check_change(task) ?: write_allocate(task);
    case GF_FOP_DISCARD:
    case GF_FOP_ZEROFILL:
        return check_change(task) ?: write_zeros(task);
    default:
        return check_change(task) ?: resize_file(task);
    }
}

static int
run_call(struct task *task)
{
    int rc = task->file->stripe_bytes > 0 ? 0 : decide(task);

    if (rc == 0 && task->file->stripe_bytes == 0) {
        bool is_second = WAS_FOUND_PLAIN(task->stub);

        WAS_FOUND_PLAIN(task->stub) = true;
        task->pass_on = send_to_base;
        return is_second ? -EIO : TASK_PASSED_ON;
    }
    rc = rc < 0 ? rc : run_on_stripes(task);
    if (may_end_too_soon(task->stub, rc))
        return run_after_writes(task);
    return rc == STRIPE_IS_LOST || rc == -SW_IS_STRIPED || rc == -EEXIST ? -EIO : rc;
}

static int
route(call_stub_t *stub)
{
    xlator_t *this = stub->frame->this;
    struct file *file = file_find(this, inode_of(stub));

    /* Such a seek is about a lease. */
    if (stub->fop == GF_FOP_SEEK && (uint64_t)stub->args.offset > SW_MAX_FILE_BYTES)
        return file && leases_has_secret(file, (uint64_t)stub->args.offset)
                   ? task_start(stub, leases_seek)
                   : send_to_base(stub);
    if (stub->fop == GF_FOP_SEEK && task_is_writing(this->private, inode_of(stub)))
        return task_start(stub, run_after_writes);
    MAY_OVERTAKE(stub) = stub->fop == GF_FOP_READ && task_is_writing(this->private, inode_of(stub));
    if (!file || file->stripe_bytes == 0)
        return outgrows_base(this->private, stub, file ? file->size : 0)
                   ? task_start(stub, run_call)
                   : send_to_base(stub);
    return stays_in_base(stub, file) ? send_to_base(stub) : task_start(stub, run_call);
}

/* The stub's own resume function is never called. */
#define ROUTE(fop, inode, ...)                                                                     \
    ({                                                                                             \
        bool is_file = IA_ISREG((inode)->ia_type);                                                 \
        call_stub_t *stub =                                                                        \
            is_file ? fop_##fop##_stub(frame, default_##fop##_resume, __VA_ARGS__) : NULL;         \
        !is_file ? default_##fop(frame, this, __VA_ARGS__)                                         \
        : stub   ? route(stub)                                                                     \
                 : default_##fop##_failure_cbk(frame, ENOMEM);                                       \
    })

int
stripe_readv(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
             uint32_t flags, dict_t *xdata)
{
    return ROUTE(readv, fd->inode, fd, size, offset, flags, xdata);
}

int
stripe_writev(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
              off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    return ROUTE(writev, fd->inode, fd, vector, count, offset, flags, iobref, xdata);
}

int
stripe_fsync(call_frame_t *frame, xlator_t *this, fd_t *fd, int datasync, dict_t *xdata)
{
    return ROUTE(fsync, fd->inode, fd, datasync, xdata);
}

int
stripe_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    return ROUTE(truncate, loc->inode, loc, offset, xdata);
}

int
stripe_ftruncate(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, dict_t *xdata)
{
    return ROUTE(ftruncate, fd->inode, fd, offset, xdata);
}

int
stripe_fallocate(call_frame_t *frame, xlator_t *this, fd_t *fd, int keep_size, off_t offset,
                 size_t length, dict_t *xdata)
{
    return ROUTE(fallocate, fd->inode, fd, keep_size, offset, length, xdata);
}

int
stripe_discard(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, size_t length,
               dict_t *xdata)
{
    return ROUTE(discard, fd->inode, fd, offset, length, xdata);
}

int
stripe_zerofill(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, off_t length,
                dict_t *xdata)
{
    return ROUTE(zerofill, fd->inode, fd, offset, length, xdata);
}

int
stripe_seek(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, gf_seek_what_t what,
            dict_t *xdata)
{
    return ROUTE(seek, fd->inode, fd, offset, what, xdata);
}
