/* The operations that set attributes. The PFS tree follows them, and none may touch the record. */
#include "lib/format/job.h"
#include "xlators/tier/changes.h"
#include "xlators/tier/fops.h"

#define OWNERSHIP (GF_SET_ATTR_MODE | GF_SET_ATTR_UID | GF_SET_ATTR_GID)

/* Takes the names lock and journals the change, if the PFS shows it. Returns an errno, or 0. */
static int
begin(struct tier *tier, const inode_t *inode, bool mirrored)
{
    struct sw_entry entry = {.kind = SW_ENTRY_FILE, .gfid = sw_gfid_from(inode->gfid)};
    struct sw_record record;

    tier_names_share(tier);
    if (IA_ISDIR(inode->ia_type))
        entry.kind = SW_ENTRY_DIRECTORY;
    else if (!IA_ISLNK(inode->ia_type))
        mirrored = mirrored && IA_ISREG(inode->ia_type) &&
                   tier_record_of(tier, entry.gfid, &record) == 0 && record.copy_id != 0;

    int rc = mirrored ? tier_journal(tier, &entry) : 0;
    if (rc < 0)
        tier_names_unlock(tier);
    return -rc;
}

static int
on_setattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    tier_names_unlock(this->private);
    /* The sticky bit is how rebalance turns a pointer into a file, and back. */
    if (result == 0 &&
        (before->ia_prot.sticky || after->ia_prot.sticky || before->ia_uid != after->ia_uid))
        tier_announce_gfid(this->private, sw_gfid_from(after->ia_gfid));
    return sw_setattr_cbk(frame, cookie, this, result, error, before, after, xdata);
}

static int
begin_setattr(xlator_t *this, const inode_t *inode, int valid)
{
    return begin(this->private, inode, !IA_ISDIR(inode->ia_type) || (valid & OWNERSHIP));
}

int
tier_setattr(call_frame_t *frame, xlator_t *this, loc_t *loc, struct iatt *status, int valid,
             dict_t *xdata)
{
    int error = begin_setattr(this, loc->inode, valid);

    if (error)
        return default_setattr_failure_cbk(frame, error);
    SW_WIND(setattr, on_setattr, NULL, loc, status, valid, xdata);
    return 0;
}

int
tier_fsetattr(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iatt *status, int valid,
              dict_t *xdata)
{
    int error = begin_setattr(this, fd->inode, valid);

    if (error)
        return default_fsetattr_failure_cbk(frame, error);
    SW_WIND(fsetattr, on_setattr, NULL, fd, status, valid, xdata);
    return 0;
}

static int
on_xattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *xdata)
{
    const inode_t *marked = cookie;

    tier_names_unlock(this->private);
    if (marked && result == 0)
        tier_announce_gfid(this->private, sw_gfid_from(marked->gfid));
    return sw_xattr_cbk(frame, cookie, this, result, error, xdata);
}

struct xattrs {
    bool mirrored;
    bool marks;
};

static int
note_xattr(dict_t *dict, char *name, data_t *value, void *context)
{
    struct xattrs *xattrs = context;

    xattrs->mirrored = xattrs->mirrored || sw_xattr_is_mirrored(name) || GF_POSIX_ACL_REQUEST(name);
    xattrs->marks = xattrs->marks || sw_is_mark(name);
    return 0;
}

/* Write permission is enough for other user.* attributes, but a job can delete files. */
static bool
may_mark(const call_frame_t *frame, const inode_t *inode)
{
    const struct tier *tier = frame->this->private;
    struct stat status;

    return frame->root->uid == 0 ||
           (stat(sw_brick_handle(tier->self.brick, sw_gfid_from(inode->gfid)).path, &status) == 0 &&
            status.st_uid == frame->root->uid);
}

/*
 * The attributes are the one with this name, or else the keys of the dictionary. *marked becomes
 * the inode if the daemon must hear of the change.
 */
static int
begin_xattr(call_frame_t *frame, inode_t *inode, const char *name, dict_t *dict, inode_t **marked)
{
    struct xattrs xattrs = {0};

    if (sw_touches_record(name, dict) || (dict && dict_get_sizen(dict, SW_STATE_XATTR)))
        return EPERM;
    if (name && *name)
        note_xattr(NULL, (char *)name, NULL, &xattrs);
    else if (dict)
        dict_foreach(dict, note_xattr, &xattrs);
    if (xattrs.marks && !may_mark(frame, inode))
        return EPERM;
    *marked = xattrs.marks ? inode : NULL;
    return begin(frame->this->private, inode, xattrs.mirrored);
}

int
tier_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *dict, int flags,
              dict_t *xdata)
{
    inode_t *marked;
    int error = begin_xattr(frame, loc->inode, NULL, dict, &marked);

    if (error)
        return default_setxattr_failure_cbk(frame, error);
    SW_WIND(setxattr, on_xattr, marked, loc, dict, flags, xdata);
    return 0;
}

int
tier_fsetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *dict, int flags,
               dict_t *xdata)
{
    inode_t *marked;
    int error = begin_xattr(frame, fd->inode, NULL, dict, &marked);

    if (error)
        return default_fsetxattr_failure_cbk(frame, error);
    SW_WIND(fsetxattr, on_xattr, marked, fd, dict, flags, xdata);
    return 0;
}

int
tier_removexattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    inode_t *marked;
    int error = begin_xattr(frame, loc->inode, name, xdata, &marked);

    if (error)
        return default_removexattr_failure_cbk(frame, error);
    SW_WIND(removexattr, on_xattr, marked, loc, name, xdata);
    return 0;
}

int
tier_fremovexattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    inode_t *marked;
    int error = begin_xattr(frame, fd->inode, name, xdata, &marked);

    if (error)
        return default_fremovexattr_failure_cbk(frame, error);
    SW_WIND(fremovexattr, on_xattr, marked, fd, name, xdata);
    return 0;
}
