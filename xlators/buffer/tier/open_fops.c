/* Opening and closing files. The fops on their bytes become requests; see request.h. */
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/lease/gather.h"

/* An open under way. It can be on the stack: storage/posix answers on the calling thread. */
struct opening {
    struct tier_file *file;
    int flags;
};

static int
on_open(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
        dict_t *xdata)
{
    const struct opening *opening = cookie;

    if (result >= 0)
        tier_file_opened(opening->file, fd, opening->flags, frame->root->uid);
    tier_file_end_open(opening->file);
    return default_open_cbk(frame, cookie, this, result, error, fd, xdata);
}

int
tier_open(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    if (!IA_ISREG(loc->inode->ia_type))
        return default_open(frame, this, loc, flags, fd, xdata);

    struct opening opening = {
        sw_file_of(((struct tier *)this->private)->table, loc->inode, loc->inode->gfid), flags};
    int rc = opening.file ? tier_file_begin_open(opening.file, flags) : -ENOMEM;
    if (rc < 0)
        return default_open_failure_cbk(frame, -rc);
    if (!(flags & O_TRUNC) && (rc = tier_leases_check_open(opening.file, frame)) < 0) {
        tier_file_end_open(opening.file);
        return default_open_failure_cbk(frame, -rc);
    }
    if (!(flags & O_TRUNC)) {
        SW_WIND(open, on_open, &opening, loc, flags, fd, xdata);
        return 0;
    }
    tier_file_end_open(opening.file);
    return SW_SUBMIT(open, loc->inode, loc, flags, fd, xdata);
}

static int
on_create(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
          inode_t *inode, struct iatt *status, struct iatt *parent_before,
          struct iatt *parent_after, dict_t *xdata)
{
    int flags = (int)(intptr_t)cookie;

    if (result >= 0) {
        struct tier_file *file =
            sw_file_of(((struct tier *)this->private)->table, fd->inode, status->ia_gfid);
        if (!file)
            return default_create_failure_cbk(frame, ENOMEM);
        tier_file_opened(file, fd, flags, frame->root->uid);
        tier_file_created(file, status->ia_size == 0);
    }
    return sw_create_cbk(frame, cookie, this, result, error, fd, inode, status, parent_before,
                         parent_after, xdata);
}

int
tier_create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
            fd_t *fd, dict_t *xdata)
{
    if (tier_is_reserved(loc))
        return default_create_failure_cbk(frame, EPERM);

    SW_WIND(create, on_create, (intptr_t)flags, loc, sw_create_flags(flags), mode, umask, fd,
            sw_hide_record(xdata));
    return 0;
}

int
tier_flush(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    struct tier_file *file =
        sw_file_of(((struct tier *)this->private)->table, fd->inode, fd->inode->gfid);

    if (file && file->tier->lease_count > 0) {
        call_stub_t *stub = fop_flush_stub(frame, tier_flush, fd, xdata);

        if (!stub)
            return default_flush_failure_cbk(frame, ENOMEM);
        if (tier_leases_end(file, stub) == -EINPROGRESS)
            return 0;
        call_stub_destroy(stub);
        tier_gather_write(file);
    }
    if (file && (fd->flags & O_ACCMODE) != O_RDONLY)
        tier_revision_note_close(file);
    return default_flush(frame, this, fd, xdata);
}
