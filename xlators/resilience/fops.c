/* Fops on names and attributes. They keep a map in step with its file, and tell the encoder. */
#include "xlators/resilience/fops.h"

#include "xlators/resilience/map.h"

int
res_open(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    if (IA_ISREG(loc->inode->ia_type) && (flags & O_TRUNC))
        return SW_SUBMIT(open, loc->inode, loc, flags, fd, xdata);
    return default_open(frame, this, loc, flags, fd, xdata);
}

static int
on_create(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
          inode_t *inode, struct iatt *status, struct iatt *parent_before,
          struct iatt *parent_after, dict_t *xdata)
{
    struct resilience *res = this->private;

    if (result >= 0) {
        res_file_created(res, sw_gfid_from(status->ia_gfid));
        /* The truncate that follows finds the file by its inode, which has no gfid yet. */
        if (((intptr_t)cookie & O_TRUNC) && status->ia_size > 0 &&
            !sw_file_of(res->files, fd->inode, status->ia_gfid))
            return default_create_failure_cbk(frame, ENOMEM);
    }
    return sw_create_cbk(frame, cookie, this, result, error, fd, inode, status, parent_before,
                         parent_after, xdata);
}

int
res_create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
           fd_t *fd, dict_t *xdata)
{
    SW_WIND(create, on_create, (intptr_t)flags, loc, sw_create_flags(flags), mode, umask, fd,
            sw_hide_record(xdata));
    return 0;
}

static int
on_mknod(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
         struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    if (result == 0)
        res_file_created(this->private, sw_gfid_from(status->ia_gfid));
    return sw_entry_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                        parent_after, xdata);
}

int
res_mknod(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
          dict_t *xdata)
{
    SW_WIND(mknod, on_mknod, NULL, loc, mode, device, umask, sw_hide_record(xdata));
    return 0;
}

static void
note_metadata(struct resilience *res, ia_type_t type, const unsigned char *gfid)
{
    if (IA_ISREG(type))
        res_events_add(&res->events, SW_EVENT_METADATA, sw_gfid_from(gfid), 0);
}

static int
on_link(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
        struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    if (result == 0)
        note_metadata(this->private, status->ia_type, status->ia_gfid);
    return sw_entry_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                        parent_after, xdata);
}

int
res_link(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    SW_WIND(link, on_link, NULL, from, to, xdata);
    return 0;
}

/* Loads the map's header before the inode loses its last name, after which it cannot be read. */
static bool
load_before_unlink(xlator_t *this, inode_t *inode)
{
    const struct resilience *res = this->private;

    return !inode || !IA_ISREG(inode->ia_type) || sw_file_of(res->files, inode, inode->gfid);
}

/* A change to a directory may change the class of any file below it. */
static void
note_change(struct resilience *res, ia_type_t type, const unsigned char *gfid)
{
    res_events_add(&res->events, IA_ISDIR(type) ? SW_EVENT_CLASSES : SW_EVENT_FILE,
                   sw_gfid_from(gfid), 0);
}

static void
note_removal(struct resilience *res, const inode_t *inode)
{
    struct res_file *file = inode ? sw_file_find(res->files, sw_gfid_from(inode->gfid)) : NULL;
    if (!file)
        return;

    if (access(sw_brick_handle(res->brick, file->base.gfid).path, F_OK) < 0 && errno == ENOENT) {
        pthread_mutex_lock(&file->base.lock);
        file->unlinked = true;
        pthread_mutex_unlock(&file->base.lock);
    }
    res_file_event(file, SW_EVENT_FILE, 0);
    sw_file_put(file);
}

static int
on_unlink(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
          struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    if (result == 0)
        note_removal(this->private, cookie);
    return default_unlink_cbk(frame, cookie, this, result, error, parent_before, parent_after,
                              xdata);
}

int
res_unlink(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    if (!load_before_unlink(this, loc->inode))
        return default_unlink_failure_cbk(frame, ENOMEM);
    SW_WIND(unlink, on_unlink, loc->inode, loc, flags, xdata);
    return 0;
}

static int
on_rename(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
          struct iatt *status, struct iatt *old_before, struct iatt *old_after,
          struct iatt *new_before, struct iatt *new_after, dict_t *xdata)
{
    if (result == 0) {
        note_removal(this->private, cookie);
        if (gf_uuid_compare(old_after->ia_gfid, new_after->ia_gfid) != 0)
            note_change(this->private, status->ia_type, status->ia_gfid);
        else
            note_metadata(this->private, status->ia_type, status->ia_gfid);
    }
    return sw_rename_cbk(frame, cookie, this, result, error, status, old_before, old_after,
                         new_before, new_after, xdata);
}

int
res_rename(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    if (!load_before_unlink(this, to->inode))
        return default_rename_failure_cbk(frame, ENOMEM);
    SW_WIND(rename, on_rename, to->inode, from, to, xdata);
    return 0;
}

/* Rebalance changes the sticky bit when it turns one of DHT's link files into data, or back. */
static int
on_setattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (result == 0 && before->ia_prot.sticky != after->ia_prot.sticky)
        note_change(this->private, IA_IFREG, after->ia_gfid);
    else if (result == 0)
        note_metadata(this->private, after->ia_type, after->ia_gfid);
    return sw_setattr_cbk(frame, cookie, this, result, error, before, after, xdata);
}

int
res_setattr(call_frame_t *frame, xlator_t *this, loc_t *loc, struct iatt *status, int valid,
            dict_t *xdata)
{
    SW_WIND(setattr, on_setattr, NULL, loc, status, valid, xdata);
    return 0;
}

int
res_fsetattr(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iatt *status, int valid,
             dict_t *xdata)
{
    SW_WIND(fsetattr, on_setattr, NULL, fd, status, valid, xdata);
    return 0;
}

static int
on_xattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *xdata)
{
    const inode_t *changed = cookie;

    if (result == 0 && changed)
        note_metadata(this->private, changed->ia_type, changed->gfid);
    return sw_xattr_cbk(frame, cookie, this, result, error, xdata);
}

static int
on_class(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *xdata)
{
    const inode_t *changed = cookie;

    if (result == 0 && changed)
        note_change(this->private, changed->ia_type, changed->gfid);
    return sw_xattr_cbk(frame, cookie, this, result, error, xdata);
}

/* For a fop that changes the attribute `name`, or else those in the dictionary. */
static fop_setxattr_cbk_t
callback_for(const char *name, dict_t *dict)
{
    bool is_class = name && *name ? strcmp(name, SW_CLASS_XATTR) == 0
                                  : dict && dict_get_sizen(dict, SW_CLASS_XATTR);

    return is_class ? on_class : on_xattr;
}

int
res_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *dict, int flags,
             dict_t *xdata)
{
    if (sw_touches_record(NULL, dict))
        return default_setxattr_failure_cbk(frame, EPERM);
    SW_WIND(setxattr, callback_for(NULL, dict), loc->inode, loc, dict, flags, xdata);
    return 0;
}

int
res_fsetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *dict, int flags, dict_t *xdata)
{
    if (sw_touches_record(NULL, dict))
        return default_fsetxattr_failure_cbk(frame, EPERM);
    SW_WIND(fsetxattr, callback_for(NULL, dict), fd->inode, fd, dict, flags, xdata);
    return 0;
}

int
res_removexattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    if (sw_touches_record(name, xdata))
        return default_removexattr_failure_cbk(frame, EPERM);
    SW_WIND(removexattr, callback_for(name, xdata), loc->inode, loc, name, xdata);
    return 0;
}

int
res_fremovexattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    if (sw_touches_record(name, xdata))
        return default_fremovexattr_failure_cbk(frame, EPERM);
    SW_WIND(fremovexattr, callback_for(name, xdata), fd->inode, fd, name, xdata);
    return 0;
}
