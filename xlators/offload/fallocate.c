/*
 * Gluster's FUSE client drops FALLOC_FL_ZERO_RANGE, so a brick cannot tell a call that is to zero a
 * range from one that is to allocate it. Unless the range reads as zeros, the results would differ,
 * so the call is refused.
 *
 * The bytes decide, and not the holes. Replicas have holes in different places, and one that alone
 * refused would count as outdated.
 *
 * A call for the whole file is taken for an allocation. That is how the ranks of a job preallocate
 * a shared file, and posix_fallocate's fallback for a refusal would race with the others' writes.
 */
#include "xlators/offload/offload_ops.h"

#define READ_BYTES (128 * SW_KIB)

/* The search for a byte in the range that is not zero. */
struct search {
    call_stub_t *stub;
    fd_t *read_fd;
    uint64_t offset;
    uint64_t end;
    bool is_at_data;
    int error;
    _Atomic unsigned steps_due;
};

static void proceed(struct search *search);

static int
end_step(call_frame_t *frame, struct search *search)
{
    STACK_DESTROY(frame->root);
    proceed(search);
    return 0;
}

static int
on_seek(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, off_t data,
        dict_t *xdata)
{
    struct search *search = cookie;

    search->error = result < 0 && error != ENXIO ? error : 0;
    search->offset = result < 0 ? search->end : (uint64_t)data;
    search->is_at_data = true;
    return end_step(frame, search);
}

static int
on_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    struct search *search = cookie;
    bool is_zero = result <= 0 || iov_0filled(vector, count) == 0;

    if (result < 0)
        search->error = error == ENOENT || error == ESTALE ? EOPNOTSUPP : error;
    else
        search->error = is_zero ? 0 : EOPNOTSUPP;
    search->offset = result > 0 ? search->offset + (uint64_t)result : search->end;
    search->is_at_data = false;
    return end_step(frame, search);
}

/* A step may be answered on this thread, so one loop takes them all, and the stack stays flat. */
static void
proceed(struct search *search)
{
    call_stub_t *stub = search->stub;
    xlator_t *this = stub->frame->this;

    if (search->steps_due++ > 0)
        return;
    while (search->error == 0 && search->offset < search->end) {
        call_frame_t *frame = copy_frame(stub->frame);

        if (!frame) {
            search->error = ENOMEM;
            break;
        }
        if (search->is_at_data)
            STACK_WIND_COOKIE(frame, on_read, search, this, this->fops->readv, search->read_fd,
                              sw_min(READ_BYTES, search->end - search->offset),
                              (off_t)search->offset, 0, NULL);
        else
            STACK_WIND_COOKIE(frame, on_seek, search, this, this->fops->seek, stub->args.fd,
                              (off_t)search->offset, GF_SEEK_DATA, NULL);
        if (--search->steps_due == 0)
            return;
    }

    int error = search->error;
    fd_unref(search->read_fd);
    GF_FREE(search);
    if (error)
        call_unwind_error(stub, -1, error);
    else
        (void)sw_offload_ops.submit(stub->args.fd->inode, stub);
}

/* An anonymous one cannot reach a file that a rename has replaced. */
static fd_t *
descriptor_for_reading(fd_t *given)
{
    return (given->flags & O_ACCMODE) == O_RDWR && !(given->flags & O_DIRECT)
               ? fd_ref(given)
               : fd_anonymous(given->inode);
}

static void
submit_if_zeros(call_stub_t *stub, uint64_t size)
{
    const default_args_t *a = &stub->args;
    struct search *search = sw_allocate(stub->frame->this, sw_mt_call, sizeof(*search));
    fd_t *fd = search ? descriptor_for_reading(a->fd) : NULL;

    if (!fd) {
        GF_FREE(search);
        call_unwind_error(stub, -1, ENOMEM);
        return;
    }
    *search =
        (struct search){stub, fd, (uint64_t)a->offset, sw_min((uint64_t)a->offset + a->size, size)};
    proceed(search);
}

static int
on_stat(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iatt *status, dict_t *xdata)
{
    call_stub_t *stub = cookie;
    const default_args_t *a = &stub->args;

    if (result < 0)
        call_unwind_error(stub, -1, error);
    else if ((uint64_t)a->offset >= status->ia_size ||
             (a->offset == 0 && a->size >= status->ia_size))
        return sw_offload_ops.submit(a->fd->inode, stub);
    else
        submit_if_zeros(stub, status->ia_size);
    return 0;
}

int
sw_fop_fallocate(call_frame_t *frame, xlator_t *this, fd_t *fd, int keep_size, off_t offset,
                 size_t length, dict_t *xdata)
{
    call_stub_t *stub =
        fop_fallocate_stub(frame, default_fallocate_resume, fd, keep_size, offset, length, xdata);

    if (!stub)
        return default_fallocate_failure_cbk(frame, ENOMEM);
    SW_WIND(fstat, on_stat, stub, fd, NULL);
    return 0;
}
