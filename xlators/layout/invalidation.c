/*
 * The fops that change a file's bytes, or may remove the file, first drop its replicas. Replicas
 * are kept by gfid, so renaming a file leaves them valid.
 */
#include "xlators/layout/layout.h"

static int
begin_change(xlator_t *this, const inode_t *inode, struct store_bucket **change)
{
    const struct layout *layout = this->private;
    int rc = store_begin_change(layout->store, sw_gfid_from(inode->gfid), change);

    read_leases_await_end(layout->leases, sw_gfid_from(inode->gfid));
    return rc;
}

/* Until the descriptor is released, which also happens if it could not be opened. */
static bool
count_writer(xlator_t *this, fd_t *fd, int flags, const unsigned char *gfid)
{
    const struct layout *layout = this->private;

    if ((flags & O_ACCMODE) == O_RDONLY)
        return true;
    uint64_t token = read_leases_add_writer(layout->leases, sw_gfid_from(gfid));
    if (fd_ctx_set(fd, this, token) == 0)
        return true;
    read_leases_remove_writer(layout->leases, token);
    return false;
}

int
layout_release(xlator_t *this, fd_t *fd)
{
    const struct layout *layout = this->private;
    uint64_t token = SW_FD_CONTEXT(fd_ctx_del, fd, this);

    if (layout && token != 0)
        read_leases_remove_writer(layout->leases, token);
    return 0;
}

/* The callbacks of all these fops have the same arguments as that of writev. */
static int
on_changed(call_frame_t *frame, void *change, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    store_end_change(change);
    return default_writev_cbk(frame, NULL, this, result, error, before, after, xdata);
}

static int
on_opened(call_frame_t *frame, void *change, xlator_t *this, int result, int error, fd_t *fd,
          dict_t *xdata)
{
    store_end_change(change);
    return default_open_cbk(frame, NULL, this, result, error, fd, xdata);
}

#define WIND_CHANGE(fop, callback, inode, ...)                                                     \
    ({                                                                                             \
        struct store_bucket *change;                                                               \
        if (begin_change(this, inode, &change) < 0)                                                \
            default_##fop##_failure_cbk(frame, EIO);                                               \
        else                                                                                       \
            SW_WIND(fop, callback, change, __VA_ARGS__);                                           \
        0;                                                                                         \
    })

int
layout_writev(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
              off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    space_evict_for_write(this->private, (uint64_t)iov_length(vector, count));
    return WIND_CHANGE(writev, on_changed, fd->inode, fd, vector, count, offset, flags, iobref,
                       xdata);
}

int
layout_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    return WIND_CHANGE(truncate, on_changed, loc->inode, loc, offset, xdata);
}

int
layout_ftruncate(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, dict_t *xdata)
{
    return WIND_CHANGE(ftruncate, on_changed, fd->inode, fd, offset, xdata);
}

int
layout_fallocate(call_frame_t *frame, xlator_t *this, fd_t *fd, int keep_size, off_t offset,
                 size_t length, dict_t *xdata)
{
    space_evict_for_write(this->private, length);
    return WIND_CHANGE(fallocate, on_changed, fd->inode, fd, keep_size, offset, length, xdata);
}

int
layout_discard(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, size_t length,
               dict_t *xdata)
{
    return WIND_CHANGE(discard, on_changed, fd->inode, fd, offset, length, xdata);
}

int
layout_zerofill(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, off_t length,
                dict_t *xdata)
{
    space_evict_for_write(this->private, (uint64_t)length);
    return WIND_CHANGE(zerofill, on_changed, fd->inode, fd, offset, length, xdata);
}

int
layout_open(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    if (!count_writer(this, fd, flags, loc->inode->gfid))
        return default_open_failure_cbk(frame, ENOMEM);
    if (!(flags & O_TRUNC))
        return default_open(frame, this, loc, flags, fd, xdata);
    return WIND_CHANGE(open, on_opened, loc->inode, loc, flags, fd, xdata);
}

static int
on_created(call_frame_t *frame, void *flags, xlator_t *this, int result, int error, fd_t *fd,
           inode_t *inode, struct iatt *status, struct iatt *parent_before,
           struct iatt *parent_after, dict_t *xdata)
{
    if (result >= 0 && !count_writer(this, fd, (int)(intptr_t)flags, status->ia_gfid))
        return default_create_failure_cbk(frame, ENOMEM);
    return sw_truncate_created(frame, flags, this, result, error, fd, inode, status, parent_before,
                               parent_after, xdata);
}

int
layout_create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
              fd_t *fd, dict_t *xdata)
{
    SW_WIND(create, on_created, (void *)(intptr_t)flags, loc, sw_create_flags(flags), mode, umask,
            fd, xdata);
    return 0;
}

static void
drop_replicas(xlator_t *this, const inode_t *inode)
{
    struct store_bucket *change;

    if (inode && begin_change(this, inode, &change) == 0)
        store_end_change(change);
}

int
layout_unlink(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    drop_replicas(this, loc->inode);
    return default_unlink(frame, this, loc, flags, xdata);
}

int
layout_rename(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    drop_replicas(this, to->inode);
    return default_rename(frame, this, from, to, xdata);
}
