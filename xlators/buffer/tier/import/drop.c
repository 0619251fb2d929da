#include "xlators/buffer/tier/import/drop.h"

#include "lib/buffer/job.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/common/gluster_objects.h"
#include "xlators/buffer/tier/import/adopt.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/import/revalidate.h"
#include "xlators/buffer/tier/journal.h"

/* Names the files whose fingerprints may be gone, although they are still in the volume. */
#define LEAVING SW_BRICK_STATE "/leaving"

static enum sw_drop_reason
reason_of(dict_t *xdata)
{
    uint32_t reason;

    return xdata && dict_get_uint32(xdata, SW_IMPORT_REASON_KEY, &reason) == 0 ? reason
                                                                               : SW_DROP_CHANGED;
}

static bool
is_link_file(const struct tier *tier, const inode_t *inode)
{
    struct stat status;

    return sw_brick_kind(tier->self.brick, sw_gfid_from(inode->gfid), &status) == SW_KIND_OTHER &&
           S_ISREG(status.st_mode);
}

static bool
is_open_directory(struct tier *tier, inode_t *inode)
{
    const struct tier_inode *state = IA_ISDIR(inode->ia_type) ? tier_inode_of(tier, inode) : NULL;

    return state && state->opens > 0;
}

static bool
is_in_use(struct tier *tier, inode_t *inode, inode_t *parent, enum sw_drop_reason reason)
{
    struct sw_gfid gfid = sw_gfid_from(inode->gfid);

    if (reason == SW_DROP_CHANGED)
        return false;
    if (is_open_directory(tier, inode) ||
        (reason == SW_DROP_COLD && is_open_directory(tier, parent)))
        return true;

    struct tier_file *file = reason == SW_DROP_COLD ? sw_file_find(tier->table, gfid) : NULL;
    bool is_open = file && file->opens > 0;
    sw_file_put(file);
    return is_open || (reason == SW_DROP_COLD &&
                       sw_is_pinned(sw_brick_handle(tier->self.brick, gfid).path, gfid));
}

static int
open_marks(const struct tier *tier)
{
    char path[PATH_MAX];
    int rc = sw_format(path, sizeof(path), "%s/" LEAVING, tier->self.brick);

    return rc < 0 ? rc : sw_open_subdirectory(AT_FDCWD, path);
}

static int
mark_leaving(const struct tier *tier, struct sw_gfid gfid)
{
    SW_AUTO_FD fd = open_marks(tier);
    int rc = fd < 0 ? fd : sw_check(symlinkat("1", fd, sw_gfid_text(gfid).text));

    /* A brick that is out of inodes must still let files go. */
    return rc == -ENOSPC ? 0 : rc < 0 && rc != -EEXIST ? rc : sw_check(fsync(fd));
}

/* If the file has stayed, the replayer gives it its fingerprint again. */
static int
end_leaving(int directory_fd, const char *name, void *context)
{
    struct tier *tier = context;
    struct sw_gfid gfid;
    struct stat status;
    int rc = 0;

    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        sw_gfid_parse(name, &gfid) &&
        sw_brick_kind(tier->self.brick, gfid, &status) != SW_KIND_GONE)
        rc = tier_journal_ask_replayer(tier, SW_JOURNAL_SHOW, gfid, 0);
    if (rc == 0)
        (void)unlinkat(directory_fd, name, 0);
    return 0;
}

static void
end_leaving_of(struct tier *tier, struct sw_gfid gfid)
{
    SW_AUTO_FD fd = open_marks(tier);

    (void)end_leaving(fd, sw_gfid_text(gfid).text, tier);
}

int
tier_drop_clean_up(struct tier *tier)
{
    SW_AUTO_FD fd = sw_brick_open_directory(tier->self.brick, LEAVING);

    return fd < 0 ? fd : sw_each_name(fd, ".", end_leaving, tier);
}

/* A forgotten file loses its fingerprint first, so that its name can be imported again at once. */
static int
drop_fingerprint(struct tier_check *check)
{
    struct tier *tier = check->tier;
    struct sw_volume_object object;
    struct sw_record record;
    SW_AUTO_FD hidden_fd = sw_pfs_open(&tier->pfs);
    int rc = hidden_fd < 0 ? hidden_fd : tier_describe_object(tier, check->gfid, &object);

    rc = rc < 0 ? rc : tier_file_record_of(tier, check->gfid, &record);
    if (rc < 0 || !object.is_settled || is_in_use(tier, check->inode, check->other, check->flags))
        return rc < 0 ? rc : -EBUSY;

    rc = tier_compare_file(tier, hidden_fd, &check->dentry, &object);
    if (rc < 0 || (rc != SW_OTHER_OBJECT && (check->flags == SW_DROP_CHANGED ||
                                             tier_was_never_shown(tier, hidden_fd, check->gfid))))
        return rc < 0 ? rc : -EBUSY;
    if (rc != SW_OTHER_OBJECT && (rc = mark_leaving(tier, check->gfid)) < 0)
        return rc;
    if (check->flags != SW_DROP_CHANGED || object.status.st_nlink <= 2) /* the handle is one link */
        sw_fingerprint_drop(&tier->pfs, hidden_fd, check->gfid, record.copy_id, &check->dentry);
    return 0;
}

static int
check_drop(struct tier_check *check)
{
    int rc = drop_fingerprint(check);

    if (rc < 0) /* it may have lost another name already */
        end_leaving_of(check->tier, check->gfid);
    return rc;
}

static nlink_t
link_count(const struct tier *tier, struct sw_gfid gfid)
{
    struct stat status;

    return lstat(sw_brick_handle(tier->self.brick, gfid).path, &status) == 0 ? status.st_nlink : 0;
}

/* storage/posix answers on this thread. The mark stays while the file's other names follow. */
static int
unlink_checked(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    struct sw_gfid gfid = sw_gfid_from(loc->inode->gfid);
    nlink_t before = link_count(this->private, gfid);

    tier_unlink(frame, this, loc, flags, xdata);
    nlink_t after = link_count(this->private, gfid);
    if (after == 0 || after >= before)
        end_leaving_of(this->private, gfid);
    return 0;
}

int
tier_drop_file(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    struct tier_check check = {check_drop,
                               -EIO,
                               loc->inode,
                               loc->parent,
                               sw_gfid_from(loc->inode->gfid),
                               .flags = (int)reason_of(xdata)};

    if (tier_is_imported(this->private, loc->inode) || is_link_file(this->private, loc->inode) ||
        sw_dentry_set(&check.dentry, sw_gfid_from(loc->parent->gfid), loc->name) < 0)
        return tier_unlink(frame, this, loc, flags, xdata);
    return TIER_HOLD(check, unlink, unlink_checked, loc, flags, xdata);
}

/*
 * A call that holds the file lock may be about to change the file. A mover never does, and one that
 * recalls it must not keep an outdated version in the volume for that long.
 */
static int
stop_changes(struct tier *tier, inode_t *inode, enum sw_drop_reason reason)
{
    struct tier_file *file = sw_file_of(tier->table, inode, inode->gfid);
    if (!file)
        return -ENOMEM;

    SW_LOCK_SCOPE(&file->base.lock);
    bool is_locked = file->base.exclusive && !(file->base.locked_for && reason == SW_DROP_CHANGED);
    if (file->unlinked || !sw_is_drained(file->record.state) || is_locked ||
        (file->writers > 0 && !sw_is_imported(&file->record)))
        return -EBUSY;
    file->is_dropped = true;
    return 0;
}

int
tier_drop_begin(struct tier *tier, const loc_t *loc, dict_t *xdata)
{
    enum sw_drop_reason reason = reason_of(xdata);
    struct sw_gfid gfid = sw_gfid_from(loc->inode->gfid);
    struct sw_gfid expected = gfid;

    /* DHT passes no xdata on with an rmdir, which cannot remove anything but an empty directory. */
    if (xdata && sw_dict_has(xdata, SW_IMPORT_GFID_KEY) &&
        dict_get_gfuuid(xdata, SW_IMPORT_GFID_KEY, &expected.bytes) != 0)
        return -EINVAL;
    if (!sw_gfid_equal(gfid, expected))
        return -EBUSY;
    if (is_link_file(tier, loc->inode))
        return 0;
    if (!tier_is_settled(tier, gfid, loc->inode->ia_type) ||
        is_in_use(tier, loc->inode, loc->parent, reason))
        return -EBUSY;

    int rc = IA_ISREG(loc->inode->ia_type) ? stop_changes(tier, loc->inode, reason) : 0;
    if (rc == 0 && (reason != SW_DROP_CHANGED || IA_ISDIR(loc->inode->ia_type)))
        tier_directory_set_listed(tier, loc->parent, 0);
    return rc;
}
