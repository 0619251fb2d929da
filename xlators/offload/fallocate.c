/*
 * Gluster's FUSE client drops FALLOC_FL_ZERO_RANGE, so a brick cannot tell a call that is to zero a
 * range from one that is to allocate it. Where the range has data, the results would differ, so the
 * call is refused.
 *
 * A call for the whole file is taken for an allocation. That is how the ranks of a job preallocate
 * a shared file, and posix_fallocate's fallback for a refusal would race with the others' writes.
 */
#include "xlators/offload/offload_ops.h"

static int
on_seek(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, off_t data,
        dict_t *xdata)
{
    call_stub_t *stub = cookie;

    if (result < 0 ? error == ENXIO : (uint64_t)(data - stub->args.offset) >= stub->args.size)
        return sw_offload_ops.submit(stub->args.fd->inode, stub);
    call_unwind_error(stub, -1, result < 0 ? error : EOPNOTSUPP);
    return 0;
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
        STACK_WIND_COOKIE(frame, on_seek, stub, this, this->fops->seek, a->fd, a->offset,
                          GF_SEEK_DATA, NULL);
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
