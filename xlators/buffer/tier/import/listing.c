/*
 * Opening a directory waits until the volume has all the names that the PFS has in it.
 *
 * Every brick gets the call, and DHT fails it only if all of them do. So each one checks, and a
 * lock on the PFS lets the first do the work. A directory whose names were all imported once can be
 * listed without the PFS.
 */
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/import/revalidate.h"

/* A listing that ended during the call will do, or bricks would take turns on a busy directory. */
static bool
is_current(const struct tier_check *check, int pfs_fd)
{
    const struct tier_inode *state = tier_inode_of(check->tier, check->inode);
    struct stat status;

    return state && (state->listed_ns > check->since_ns ||
                     (tier_is_fresh(check->tier, state->listed_ns) && pfs_fd >= 0 &&
                      sw_pfs_stat(pfs_fd, "", &status) == 0 &&
                      state->listed_stamp == sw_directory_stamp(&status)));
}

struct search {
    const struct tier_check *check;
    int hidden_fd;
};

static int
is_foreign(int directory_fd, const char *name, void *context)
{
    const struct search *search = context;
    struct sw_dentry dentry;
    struct stat status;

    return sw_dentry_set(&dentry, search->check->gfid, name) == 0 &&
           sw_pfs_stat(directory_fd, name, &status) == 0 &&
           tier_is_foreign(search->check->tier, search->hidden_fd, &dentry, &status) > 0;
}

/* Until the replayer has given a release's copies their fingerprints, they all look foreign. */
static bool
lacks_names(const struct tier_check *check, int hidden_fd, int fd)
{
    return !tier_directory_was_listed(check->tier, check->inode) &&
           sw_brick_is_fingerprinted(check->tier->self.brick) &&
           sw_pfs_each_name(fd, ".", is_foreign, &(struct search){check, hidden_fd}) > 0;
}

static int
check_listing(struct tier_check *check)
{
    struct tier *tier = check->tier;
    struct sw_import_request request = {.op = SW_IMPORT_LIST, .gfid = check->gfid};
    SW_AUTO_FD hidden_fd = sw_pfs_open(&tier->pfs);
    SW_AUTO_FD fd = hidden_fd < 0 ? hidden_fd : sw_directory_map_find(hidden_fd, check->gfid, NULL);

    if (fd == -ENODATA ? !tier_is_settled(tier, check->gfid, IA_IFDIR) : is_current(check, fd))
        return 0;
    if (fd < 0 && fd != -ENOENT && fd != -ENODATA)
        return -EIO;
    if (!check->may_ask) {
        tier_check_wait_longer(check);
        return -EINPROGRESS;
    }

    SW_AUTO_FD lock_fd = sw_import_lock(hidden_fd, sw_gfid_hash(check->gfid));
    int rc = is_current(check, fd) ? 0 : tier_check_ask(check, request);
    if (rc >= 0)
        return 0;

    /* What the bricks have is shown, unless that is known to be only a part. */
    if (check->fallback == 0 && !lacks_names(check, hidden_fd, fd))
        return rc == -ENOSPC ? rc : 0;
    bool may_start = check->fallback == 0;
    tier_check_insist(check);
    rc = may_start ? tier_check_ask(check, request) : rc;
    return rc < 0 ? rc : 0;
}

static int
forget_if_imported(int directory_fd, const char *name, void *context)
{
    struct sw_fd_path path = sw_fd_path(directory_fd, name);
    struct sw_import_request request = {.op = SW_IMPORT_FORGET, .reason = SW_DROP_COLD};
    struct sw_record record;

    if (sw_record_read(path.text, &record) < 0 || !sw_is_imported(&record) ||
        sw_brick_gfid(path.text, &request.gfid) < 0)
        return 0;
    int rc = tier_check_ask(context, request);
    return rc == -EINPROGRESS || rc == -ESRCH || rc == -ETIMEDOUT ? rc : 0;
}

/* Rebalance and self-heal would copy the bytes of files that can simply be imported again. */
static int
forget_imported_files(struct tier_check *check)
{
    SW_AUTO_FD fd = sw_brick_open_gfid(check->tier->self.brick, check->gfid);

    tier_check_wait_longer(check);
    return sw_each_name(fd, ".", forget_if_imported, check) == -EINPROGRESS ? -EINPROGRESS : 0;
}

int
tier_import_opendir(call_frame_t *frame, xlator_t *this, loc_t *loc, fd_t *fd, dict_t *xdata)
{
    struct tier *tier = this->private;
    struct tier_check check = {.inode = loc->inode, .gfid = sw_gfid_from(loc->inode->gfid)};
    struct tier_inode *state = tier_is_user(frame) ? tier_inode_of(tier, loc->inode) : NULL;

    if (state && fd_ctx_set(fd, this, (uintptr_t)state) == 0) {
        state->opens++;
        check.run = check_listing;
        check.fallback = tier_directory_is_shared(tier, loc->inode) && !state->listed_ns &&
                                 !tier_directory_was_listed(tier, loc->inode)
                             ? -EIO
                             : 0;
    } else if (frame->root->pid == GF_CLIENT_PID_DEFRAG || tier_is_self_heal(frame)) {
        check.run = forget_imported_files;
    } else {
        return default_opendir(frame, this, loc, fd, xdata);
    }
    return TIER_HOLD(check, opendir, default_opendir_resume, loc, fd, xdata);
}

int
tier_import_releasedir(xlator_t *this, fd_t *fd)
{
    uint64_t value = SW_FD_CONTEXT(fd_ctx_del, fd, this);

    if (value)
        ((struct tier_inode *)(uintptr_t)value)->opens--;
    return 0;
}

static int
on_readdirp(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
            gf_dirent_t *entries, dict_t *xdata)
{
    gf_dirent_t *entry;

    if (result > 0 && frame->root->pid == SW_IMPORTER_PID) {
        list_for_each_entry (entry, &entries->list, list)
            tier_describe_to_importer(this->private, &entry->d_stat, entry->dict);
    }
    return sw_readdirp_cbk(frame, cookie, this, result, error, entries, xdata);
}

int
tier_import_readdirp(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
                     dict_t *xdata)
{
    SW_WIND(readdirp, on_readdirp, NULL, fd, size, offset, sw_without_content(xdata));
    return 0;
}
