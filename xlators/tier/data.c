/* The operations on a regular file's bytes. Each becomes a request; see request.h. */
#include "xlators/tier/changes.h"
#include "xlators/tier/fops.h"
#include "xlators/tier/inspect.h"
#include "xlators/tier/request.h"

/* The stub's own resume function is never called: requests wind themselves. */
#define SUBMIT(fop, inode, ...)                                                                    \
    ({                                                                                             \
        call_stub_t *stub = fop_##fop##_stub(frame, default_##fop##_resume, __VA_ARGS__);          \
        stub ? tier_submit(inode, stub) : default_##fop##_failure_cbk(frame, ENOMEM);              \
    })

int
tier_readv(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset, uint32_t flags,
           dict_t *xdata)
{
    return SUBMIT(readv, fd->inode, fd, size, offset, flags, xdata);
}

int
tier_writev(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
            off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    return SUBMIT(writev, fd->inode, fd, vector, count, offset, flags, iobref, xdata);
}

int
tier_fsync(call_frame_t *frame, xlator_t *this, fd_t *fd, int datasync, dict_t *xdata)
{
    return SUBMIT(fsync, fd->inode, fd, datasync, xdata);
}

int
tier_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    if (!IA_ISREG(loc->inode->ia_type))
        return default_truncate(frame, this, loc, offset, xdata);
    return SUBMIT(truncate, loc->inode, loc, offset, xdata);
}

int
tier_ftruncate(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, dict_t *xdata)
{
    return SUBMIT(ftruncate, fd->inode, fd, offset, xdata);
}

int
tier_fallocate(call_frame_t *frame, xlator_t *this, fd_t *fd, int keep_size, off_t offset,
               size_t length, dict_t *xdata)
{
    return SUBMIT(fallocate, fd->inode, fd, keep_size, offset, length, xdata);
}

int
tier_discard(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, size_t length,
             dict_t *xdata)
{
    return SUBMIT(discard, fd->inode, fd, offset, length, xdata);
}

int
tier_zerofill(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, off_t length,
              dict_t *xdata)
{
    return SUBMIT(zerofill, fd->inode, fd, offset, length, xdata);
}

int
tier_seek(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, gf_seek_what_t what,
          dict_t *xdata)
{
    if (!IA_ISREG(fd->inode->ia_type))
        return default_seek(frame, this, fd, offset, what, xdata);
    return SUBMIT(seek, fd->inode, fd, offset, what, xdata);
}

int
tier_rchecksum(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, int length,
               dict_t *xdata)
{
    return SUBMIT(rchecksum, fd->inode, fd, offset, length, xdata);
}

/* storage/posix would do these two behind the record's back. Callers fall back to read and write.
 */
int
tier_put(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, mode_t umask, uint32_t flags,
         struct iovec *vector, int count, off_t offset, struct iobref *iobref, dict_t *xattr,
         dict_t *xdata)
{
    return default_put_failure_cbk(frame, EOPNOTSUPP);
}

int
tier_copy_file_range(call_frame_t *frame, xlator_t *this, fd_t *in, off64_t in_offset, fd_t *out,
                     off64_t out_offset, size_t length, uint32_t flags, dict_t *xdata)
{
    STACK_UNWIND_STRICT(copy_file_range, frame, -1, EOPNOTSUPP, NULL, NULL, NULL, NULL);
    return 0;
}

static int
on_open(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
        dict_t *xdata)
{
    struct tier_file *file =
        result < 0 ? NULL : tier_file_of(this->private, fd->inode, fd->inode->gfid);

    if (file)
        tier_file_opened(file, fd, (int)(intptr_t)cookie, frame->root->uid);
    return default_open_cbk(frame, cookie, this, result, error, fd, xdata);
}

int
tier_open(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    if (!IA_ISREG(loc->inode->ia_type))
        return default_open(frame, this, loc, flags, fd, xdata);
    if (flags & O_TRUNC)
        return SUBMIT(open, loc->inode, loc, flags, fd, xdata);
    TIER_WIND(open, on_open, (intptr_t)flags, loc, flags, fd, xdata);
    return 0;
}

/* The answer to a create, kept while the file that it found is truncated. */
struct creation {
    fd_t *fd;
    struct iatt parent_before;
    struct iatt parent_after;
    dict_t *xdata;
};

static int
on_emptied(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    struct creation *creation = cookie;

    default_create_cbk(frame, NULL, this, result, error, creation->fd, creation->fd->inode, after,
                       &creation->parent_before, &creation->parent_after, creation->xdata);
    if (creation->xdata)
        dict_unref(creation->xdata);
    free(creation);
    return 0;
}

static int
on_create(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
          inode_t *inode, struct iatt *status, struct iatt *parent_before,
          struct iatt *parent_after, dict_t *xdata)
{
    int flags = (int)(intptr_t)cookie;

    if (result >= 0) {
        struct tier_file *file = tier_file_of(this->private, fd->inode, status->ia_gfid);
        if (!file)
            return default_create_failure_cbk(frame, ENOMEM);
        tier_file_opened(file, fd, flags, frame->root->uid);
        tier_file_created(file);
        tier_fix_blocks(this->private, status);
    }
    if (result < 0 || !(flags & O_TRUNC) || status->ia_size == 0)
        return default_create_cbk(frame, cookie, this, result, error, fd, inode, status,
                                  parent_before, parent_after, xdata);

    struct creation *creation = malloc(sizeof(*creation));
    if (!creation)
        return default_create_failure_cbk(frame, ENOMEM);
    *creation =
        (struct creation){fd, *parent_before, *parent_after, xdata ? dict_ref(xdata) : NULL};
    STACK_WIND_COOKIE(frame, on_emptied, creation, this, this->fops->ftruncate, fd, 0, NULL);
    return 0;
}

int
tier_create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
            fd_t *fd, dict_t *xdata)
{
    if (tier_is_reserved(loc))
        return default_create_failure_cbk(frame, EPERM);

    /* Another client may have made the file first, so truncating waits until its state is known. */
    TIER_WIND(create, on_create, (intptr_t)flags, loc, (flags & ~O_TRUNC) | (flags ? O_CREAT : 0),
              mode, umask, fd, tier_shield(xdata));
    return 0;
}

int
tier_flush(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    struct tier_file *file = tier_file_of(this->private, fd->inode, fd->inode->gfid);

    if (file && (fd->flags & O_ACCMODE) != O_RDONLY) {
        pthread_mutex_lock(&file->lock);
        file->written_since_close = false;
        pthread_mutex_unlock(&file->lock);
    }
    return default_flush(frame, this, fd, xdata);
}
