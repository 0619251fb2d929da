/* The fops on a regular file's bytes. Each is submitted to the translator in a call stub. */
#include "xlators/offload/offload_ops.h"

int
sw_fop_readv(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
             uint32_t flags, dict_t *xdata)
{
    return SW_SUBMIT(readv, fd->inode, fd, size, offset, flags, xdata);
}

int
sw_fop_writev(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
              off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    return SW_SUBMIT(writev, fd->inode, fd, vector, count, offset, flags, iobref, xdata);
}

int
sw_fop_fsync(call_frame_t *frame, xlator_t *this, fd_t *fd, int datasync, dict_t *xdata)
{
    return SW_SUBMIT(fsync, fd->inode, fd, datasync, xdata);
}

int
sw_fop_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    if (!IA_ISREG(loc->inode->ia_type))
        return default_truncate(frame, this, loc, offset, xdata);
    return SW_SUBMIT(truncate, loc->inode, loc, offset, xdata);
}

int
sw_fop_ftruncate(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, dict_t *xdata)
{
    return SW_SUBMIT(ftruncate, fd->inode, fd, offset, xdata);
}

int
sw_fop_discard(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, size_t length,
               dict_t *xdata)
{
    return SW_SUBMIT(discard, fd->inode, fd, offset, length, xdata);
}

int
sw_fop_zerofill(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, off_t length,
                dict_t *xdata)
{
    return SW_SUBMIT(zerofill, fd->inode, fd, offset, length, xdata);
}

int
sw_fop_seek(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, gf_seek_what_t what,
            dict_t *xdata)
{
    if (!IA_ISREG(fd->inode->ia_type))
        return default_seek(frame, this, fd, offset, what, xdata);
    return SW_SUBMIT(seek, fd->inode, fd, offset, what, xdata);
}

int
sw_fop_rchecksum(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, int length,
                 dict_t *xdata)
{
    return SW_SUBMIT(rchecksum, fd->inode, fd, offset, length, xdata);
}

int
sw_create_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
              inode_t *inode, struct iatt *status, struct iatt *parent_before,
              struct iatt *parent_after, dict_t *xdata)
{
    if (result >= 0)
        sw_offload_add_blocks(this, status);
    return sw_truncate_created(frame, cookie, this, result, error, fd, inode, status, parent_before,
                               parent_after, xdata);
}
