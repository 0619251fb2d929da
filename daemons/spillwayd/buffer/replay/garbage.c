#include "daemons/spillwayd/buffer/replay/garbage.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/out_of_order.h"
#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/pfs/shared_copy.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_SWEPT_AT_ONCE 2000

static int
ask_use(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id, struct sw_use *use)
{
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    int rc = sw_tier_call(tree->control_fd,
                          (struct sw_request){.op = SW_OP_USES, .gfid = gfid, .copy_id = copy_id},
                          reply);

    *use = rc == 0 ? reply->use : (struct sw_use){true, true};
    return rc;
}

struct copy {
    const struct tree *tree;
    struct sw_gfid gfid;
    uint64_t copy_id;
};

static int
drop_fingerprint(const struct sw_dentry *dentry, void *context)
{
    const struct copy *copy = context;

    sw_fingerprint_drop(copy->tree->pfs, copy->tree->hidden_fd, copy->gfid, copy->copy_id, dentry);
    return 0;
}

void
garbage_forget_fingerprint(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    struct copy copy = {tree, gfid, copy_id};

    drop_fingerprint(NULL, &copy);
    if (copy_id == SW_ADOPTED_COPY_ID)
        (void)copy_each_dentry(tree, gfid, drop_fingerprint, &copy);
}

/*
 * Of a file's copies, a point can show only the one for its own time, and later points the newest.
 * The others go, or a file that keeps changing would fill the PFS while its job's point waits.
 */
static bool
may_be_shown(const struct backlog *backlog, const struct points *points, struct sw_gfid gfid,
             uint64_t copy_id)
{
    const struct change *previous = NULL;

    for (const struct change *change = backlog_first(backlog, gfid); change;
         previous = change, change = change->next) {
        if (change->kind != SW_JOURNAL_COPY && change->copy_id == copy_id)
            return true;
        if ((!previous || previous->job != change->job) &&
            backlog_copy_at(backlog, gfid, points_time(points, change->job)) == copy_id)
            return true;
    }
    return backlog_copy_at(backlog, gfid, 0) == copy_id ||
           backlog_copy_at(backlog, gfid, BACKLOG_NOW) == copy_id;
}

/* A copy that is still shown keeps its fingerprint for the change that replaces or removes it. */
static bool
is_needed(const struct tree *tree, const struct points *points, const struct change *change)
{
    struct stat status;

    return backlog_first(tree->backlog, change->gfid) &&
           (may_be_shown(tree->backlog, points, change->gfid, change->copy_id) ||
            (copy_stat(tree, change->gfid, change->copy_id, &status) == 0 && status.st_nlink > 1));
}

struct old_copy {
    const struct tree *tree;
    struct stat status;
};

static int
is_shown_at(const struct sw_dentry *dentry, void *context)
{
    const struct old_copy *old = context;
    struct occupant occupant;

    return occupant_find(old->tree, dentry, &occupant) == 0 && occupant.kind == OCCUPANT_COPY &&
           occupant.status.st_ino == old->status.st_ino;
}

/*
 * Without its fingerprint, an old copy that still has the name would count as someone's new version
 * of a drained file, and be imported in its place. So the file's own copy is shown first.
 */
static int
replace_if_shown(struct tree *tree, const struct change *change)
{
    struct sw_gfid gfid = change->gfid;
    struct old_copy old = {tree};
    struct sw_record record;

    if (change->keep || copy_stat(tree, gfid, change->copy_id, &old.status) < 0 ||
        old.status.st_nlink < 2 ||
        sw_record_read(sw_brick_handle(tree->brick, gfid).path, &record) < 0 ||
        !sw_is_drained(record.state) ||
        sw_brick_each_dentry(tree->brick, gfid, is_shown_at, &old) <= 0)
        return 0;
    return brick_view_sync(tree) ?: out_of_order_show_again(tree, gfid) ?: tree_sync(tree);
}

int
garbage_collect(struct tree *tree, const struct points *points, const struct change *change,
                bool *is_synced)
{
    struct sw_use use;
    struct stat status;

    if (is_needed(tree, points, change))
        return TREE_DEFERRED;
    int rc = ask_use(tree, change->gfid, change->copy_id, &use);
    if (rc < 0 || use.used)
        return rc < 0 ? rc : use.for_now ? TREE_DEFERRED : 0;

    if (use.journal_end > tree->backlog->next) {
        rc = backlog_refresh(tree->backlog);
        *is_synced = *is_synced && !backlog_first(tree->backlog, change->gfid);
    }
    if (rc < 0 || is_needed(tree, points, change))
        return rc < 0 ? rc : TREE_DEFERRED;
    if ((rc = replace_if_shown(tree, change)) != 0)
        return rc;
    /* A power failure must not bring back a file that uses the copy, or the PFS's name for it. */
    if (!*is_synced && ((rc = brick_view_sync(tree)) < 0 || (rc = tree_sync(tree)) < 0))
        return rc;
    *is_synced = true;

    /* A mover may be about to share the copy again, so the question is repeated with the lock. */
    SW_AUTO_FD lock_fd = tree_lock_shared_copy(tree, change->gfid);
    if (lock_fd >= 0 && ((rc = ask_use(tree, change->gfid, change->copy_id, &use)) < 0 || use.used))
        return rc < 0 ? rc : TREE_DEFERRED;
    bool is_shared = lock_fd >= 0 && sw_shared_copy_leave(tree->pfs, tree->hidden_fd, change->gfid,
                                                          change->copy_id);
    if (!change->keep && !is_shared)
        garbage_forget_fingerprint(tree, change->gfid, change->copy_id);
    /*
     * Commands retry for as long as freed_copies grows, so it must not count the empty copy that a
     * failed attempt has left.
     */
    bool frees_space = copy_stat(tree, change->gfid, change->copy_id, &status) == 0 &&
                       status.st_nlink == 1 &&
                       (status.st_blocks > 0 ||
                        (S_ISLNK(status.st_mode) && change->copy_id != SW_SYMLINK_COPY_ID));
    rc = sw_copy_remove(tree->pfs, tree->hidden_fd, change->gfid, change->copy_id);
    sw_close(&lock_fd);

    LOCK_SCOPE(&tree->owner->lock);
    tree->owner->freed_copies += rc == 0 && frees_space;
    return rc;
}

/* For a drained file this records the brick's size and mtime, so that an earlier edit shows. */
static int
add_fingerprint(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    struct tree *tree = context;
    struct sw_handle source = sw_brick_handle(tree->brick, gfid);
    struct sw_fingerprint fingerprint;
    struct sw_record record;
    struct timespec times[2];
    struct stat original;
    struct stat status;

    if (copy_id == SW_ADOPTED_COPY_ID || copy_stat(tree, gfid, copy_id, &status) < 0 ||
        status.st_nlink < 2)
        return 0;
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(tree->brick, gfid);
    int rc =
        lock_fd < 0 ? lock_fd : sw_fingerprint_get(tree->hidden_fd, status.st_ino, &fingerprint);
    if (rc != -ENOENT)
        return rc;

    fingerprint = sw_fingerprint_of(tree->pfs, gfid, copy_id, &status);
    if (copy_id != SW_SYMLINK_COPY_ID && sw_record_read(source.path, &record) == 0 &&
        sw_backing_id(&record) == copy_id && lstat(source.path, &original) == 0) {
        sw_brick_times(source.path, &original, times);
        if (sw_is_drained(record.state) && !backlog_first(tree->backlog, gfid))
            fingerprint = (struct sw_fingerprint){
                fingerprint.brick_id,
                gfid,
                copy_id,
                (uint64_t)original.st_size,
                {sw_fingerprint_time(times[1]), sw_fingerprint_time(times[1])},
                SW_ANY_NAME};
    }
    SW_AUTO_FD bucket_fd = sw_fingerprint_put(tree->hidden_fd, status.st_ino, &fingerprint);
    return tree_sync_later(tree, bucket_fd);
}

static int
sweep_one(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    const struct tree *tree = context;
    struct sw_use use;

    g_mutex_lock(&tree->owner->lock);
    bool is_catalogued =
        tree->owner->polls.finished > 0 && catalog_has_copy(tree->owner->catalog, gfid, copy_id);
    g_mutex_unlock(&tree->owner->lock);
    if (is_catalogued)
        return 0;

    int rc = ask_use(tree, gfid, copy_id, &use);
    if (rc < 0 || (use.used && !use.for_now))
        return rc;
    return sw_tier_send(tree->control_fd,
                        (struct sw_request){.op = SW_OP_COLLECT, .gfid = gfid, .copy_id = copy_id},
                        "", 0);
}

struct limited_sweep {
    struct tree *tree;
    unsigned count;
};

static int
sweep_within_limit(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    struct limited_sweep *sweep = context;

    return ++sweep->count > MAX_SWEPT_AT_ONCE ? TREE_DEFERRED
                                              : sweep_one(gfid, copy_id, sweep->tree);
}

int
garbage_sweep_part(struct tree *tree, unsigned first_byte)
{
    return sw_pfs_each_copy_in(tree->pfs, tree->hidden_fd, first_byte, sweep_one, tree);
}

int
garbage_sweep(struct tree *tree)
{
    g_autofree char *marker = g_build_filename(tree->brick, SW_BRICK_FINGERPRINTED, NULL);
    bool has_marker = sw_brick_is_fingerprinted(tree->brick);

    occupant_recover(tree);
    int rc = has_marker ? 0 : sw_pfs_each_copy(tree->pfs, tree->hidden_fd, add_fingerprint, tree);

    rc = rc < 0 ? rc : tree_sync(tree);
    if (rc == 0 && !has_marker)
        (void)sw_check(symlink("1", marker));
    return rc < 0 ? rc
                  : sw_pfs_each_copy(tree->pfs, tree->hidden_fd, sweep_within_limit,
                                     &(struct limited_sweep){tree});
}

static int
remove_one(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    const struct tree *tree = context;

    (void)sw_shared_copy_remove_entry(tree->hidden_fd, gfid);
    return sw_copy_remove(tree->pfs, tree->hidden_fd, gfid, copy_id);
}

int
garbage_remove_all(const struct sw_pfs *pfs)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);

    return hidden_fd < 0 ? hidden_fd
                         : sw_pfs_each_copy(pfs, hidden_fd, remove_one,
                                            &(struct tree){.pfs = pfs, .hidden_fd = hidden_fd});
}
