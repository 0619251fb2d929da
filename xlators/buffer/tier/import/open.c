/*
 * Opening a file that the PFS has always compares it, and the rights of the directories above it.
 * If the volume has to change, the open fails with ESTALE, and the kernel looks the path up again.
 */
#include "lib/buffer/pfs/foreign_file.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/import/adopt.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/import/revalidate.h"
#include "xlators/offload/file_lock.h"

static int
revalidate(struct tier_check *check, int hidden_fd, struct sw_gfid gfid)
{
    int rc = tier_revalidate(check, hidden_fd, gfid, NULL, SW_OTHER_RIGHTS);

    if (rc == TIER_CHECK_CHANGED)
        tier_check_invalidate(check, gfid);
    return rc;
}

static int
revalidate_path(struct tier_check *check)
{
    const char *brick = check->tier->self.brick;
    SW_AUTO_FD hidden_fd = sw_pfs_open(&check->tier->pfs);
    struct sw_dentry dentry;
    int found = sw_brick_first_dentry(brick, check->gfid, &dentry);
    int rc = revalidate(check, hidden_fd, check->gfid);
    bool has_changed = rc > 0;

    for (unsigned depth = 0; rc >= 0 && found == 0 && depth <= SW_MAX_DEPTH; depth++) {
        struct sw_gfid directory = dentry.parent;

        found = sw_gfid_equal(directory, sw_root_gfid)
                    ? -ENOENT
                    : sw_brick_directory_dentry(brick, directory, &dentry);
        rc = revalidate(check, hidden_fd, directory);
        has_changed = has_changed || rc > 0;
    }
    return has_changed ? -ESTALE : rc < 0 ? rc : 0;
}

/* The PFS file stays open from now on, so the reader keeps its version if others replace it. */
static int
open_on_pfs(struct tier_file *file)
{
    struct sw_overlay *backing = NULL;
    int rc = file->backing ? 1 : sw_file_lock(&file->base);
    if (rc != 0)
        return rc < 0 ? -EIO : 0;

    if (tier_file_record(file).state == SW_STUB)
        rc = tier_backing_acquire(file, &backing);
    tier_backing_release(backing);
    sw_file_unlock(&file->base);
    return rc;
}

static int
check_open(struct tier_check *check)
{
    struct tier_file *file = sw_file_of(check->tier->table, check->inode, check->gfid.bytes);
    int rc = file ? revalidate_path(check) : -ENOMEM;

    if (rc < 0 || tier_file_record(file).copy_id != SW_IMPORTED_COPY_ID)
        return rc;
    rc = (check->flags & O_ACCMODE) == O_RDONLY ? open_on_pfs(file)
                                                : tier_adopt(check, check->inode);
    if (rc == -ESTALE)
        tier_check_invalidate(check, check->gfid);
    return rc;
}

int
tier_import_open(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd,
                 dict_t *xdata)
{
    struct tier_check check = {check_open, .inode = loc->inode,
                               .gfid = sw_gfid_from(loc->inode->gfid), .flags = flags};

    if (!tier_is_user(frame) || !IA_ISREG(loc->inode->ia_type) ||
        !tier_is_settled(this->private, check.gfid, IA_IFREG))
        return tier_open(frame, this, loc, flags, fd, xdata);
    check.fallback = tier_is_imported(this->private, loc->inode) ? -EIO : 0;
    return TIER_HOLD(check, open, tier_open, loc, flags, fd, xdata);
}
