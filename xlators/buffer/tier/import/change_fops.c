/* The fops that change names and attributes first adopt an imported object. */
#include "lib/buffer/pfs/directory_map.h"
#include "xlators/buffer/tier/import/adopt.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/drop.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/import/inode.h"

/* Self-heal only makes a replica like the others, and what it changes is compared again later. */
static bool
needs_adoption(call_frame_t *frame, const inode_t *inode)
{
    return tier_is_imported(frame->this->private, inode) && !tier_is_importer(frame) &&
           !tier_is_self_heal(frame);
}

/*
 * `other` is what a rename replaces. By now DHT has done too much of the rename to give it up. If
 * that file cannot be adopted, the PFS keeps it, and the two are in conflict.
 */
static int
adopt(struct tier_check *check)
{
    int rc = tier_adopt(check, check->inode);

    if (rc == 0)
        (void)tier_adopt(check, check->other);
    return rc;
}

/* Runs the tier's own fop, at once or after the adoption. */
#define ADOPT_FIRST(is_needed, subject, fop, ...)                                                  \
    ((is_needed) && needs_adoption(frame, subject)                                                 \
         ? TIER_HOLD(                                                                              \
               ((struct tier_check){adopt, -EIO, subject, .gfid = sw_gfid_from((subject)->gfid)}), \
               fop, tier_##fop, __VA_ARGS__)                                                       \
         : tier_##fop(frame, this, __VA_ARGS__))

/* On a PFS too full for a fingerprint, the name is removed there at once, as the replayer would. */
static int
adopt_or_remove(struct tier_check *check)
{
    int rc = tier_adopt_for_removal(check, check->inode);
    if (rc != -ENOSPC && rc != -EDQUOT)
        return rc;

    SW_AUTO_FD hidden_fd = sw_pfs_open(&check->tier->pfs);
    SW_AUTO_FD fd =
        hidden_fd < 0 ? hidden_fd : sw_directory_map_find(hidden_fd, check->dentry.parent, NULL);
    rc = fd < 0 ? fd : sw_pfs_unlink(fd, check->dentry.name, 0);
    return rc == -ENOENT ? 0 : rc;
}

int
tier_import_unlink(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    struct tier_check check = {.gfid = sw_gfid_from(loc->inode->gfid)};

    if (frame->root->pid == SW_IMPORTER_PID)
        return tier_drop_file(frame, this, loc, flags, xdata);
    tier_names_remove(this->private, loc->parent, loc->name);
    if (!needs_adoption(frame, loc->inode) || frame->root->pid == GF_CLIENT_PID_DEFRAG)
        return tier_unlink(frame, this, loc, flags, xdata);

    /* This is how DHT removes what a rename has replaced on another brick. */
    if (xdata && dict_get_sizen(xdata, GLUSTERFS_INTERNAL_FOP_KEY)) {
        check.run = adopt;
        check.other = loc->inode;
    } else {
        check.run = adopt_or_remove;
        check.fallback = -EIO;
        check.inode = loc->inode;
        (void)sw_dentry_set(&check.dentry, sw_gfid_from(loc->parent->gfid), loc->name);
    }
    return TIER_HOLD(check, unlink, tier_unlink, loc, flags, xdata);
}

int
tier_import_rename(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    bool moves_import = needs_adoption(frame, from->inode);
    struct tier_check check = {adopt, moves_import ? -EIO : 0, from->inode, to->inode,
                               sw_gfid_from(from->inode->gfid)};

    tier_names_remove(this->private, from->parent, from->name);
    return moves_import || needs_adoption(frame, to->inode)
               ? TIER_HOLD(check, rename, tier_rename, from, to, xdata)
               : tier_rename(frame, this, from, to, xdata);
}

int
tier_import_link(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    return ADOPT_FIRST(true, from->inode, link, from, to, xdata);
}

static int
tier_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    return sw_fop_truncate(frame, this, loc, offset, xdata);
}

int
tier_import_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    return ADOPT_FIRST(true, loc->inode, truncate, loc, offset, xdata);
}

int
tier_import_setattr(call_frame_t *frame, xlator_t *this, loc_t *loc, struct iatt *status, int valid,
                    dict_t *xdata)
{
    return ADOPT_FIRST(true, loc->inode, setattr, loc, status, valid, xdata);
}

int
tier_import_fsetattr(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iatt *status, int valid,
                     dict_t *xdata)
{
    return ADOPT_FIRST(true, fd->inode, fsetattr, fd, status, valid, xdata);
}

static int
stop_if_mirrored(dict_t *dict, char *name, data_t *value, void *unused)
{
    return sw_xattr_is_mirrored(name) || GF_POSIX_ACL_REQUEST(name) ? -1 : 0;
}

/* The attributes are the one with this name, or else the keys of the dictionary. */
static bool
is_mirrored(const char *name, dict_t *dict)
{
    return name && *name ? stop_if_mirrored(NULL, (char *)name, NULL, NULL)
                         : dict && dict_foreach(dict, stop_if_mirrored, NULL) < 0;
}

int
tier_import_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *dict, int flags,
                     dict_t *xdata)
{
    uint64_t stamp;

    if (frame->root->pid == SW_IMPORTER_PID &&
        dict_get_uint64(dict, SW_IMPORT_LISTED_KEY, &stamp) == 0) {
        tier_directory_set_listed(this->private, loc->inode, stamp);
        return default_setxattr_cbk(frame, NULL, this, 0, 0, NULL);
    }
    return ADOPT_FIRST(is_mirrored(NULL, dict), loc->inode, setxattr, loc, dict, flags, xdata);
}

int
tier_import_fsetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *dict, int flags,
                      dict_t *xdata)
{
    return ADOPT_FIRST(is_mirrored(NULL, dict), fd->inode, fsetxattr, fd, dict, flags, xdata);
}

int
tier_import_removexattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name,
                        dict_t *xdata)
{
    return ADOPT_FIRST(is_mirrored(name, xdata), loc->inode, removexattr, loc, name, xdata);
}

int
tier_import_fremovexattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name,
                         dict_t *xdata)
{
    return ADOPT_FIRST(is_mirrored(name, xdata), fd->inode, fremovexattr, fd, name, xdata);
}
