#include "daemons/spillwayd/buffer/replay/garbage.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/buffer/pfs/copy.h"

#include <fcntl.h>
#include <unistd.h>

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

void
garbage_forget_fingerprint(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    struct sw_fingerprint print;
    struct stat status;

    if (fstatat(tree->home_fd, sw_pfs_copy_path(tree->pfs, gfid, copy_id, "").text, &status,
                AT_SYMLINK_NOFOLLOW) == 0 &&
        sw_fingerprint_get(tree->home_fd, status.st_ino, &print) == 0 &&
        sw_fingerprint_is_of(&print, tree->pfs, gfid, copy_id))
        sw_fingerprint_remove(tree->home_fd, status.st_ino);
}

/* One that is shown has to be recognised by the change that replaces or removes it. */
static bool
is_needed(const struct tree *tree, const struct change *change)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, change->gfid, change->copy_id, "");
    struct stat status;

    return backlog_of(tree->backlog, change->gfid) &&
           (backlog_needs_copy(tree->backlog, change->gfid, change->copy_id) ||
            (fstatat(tree->home_fd, copy.text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
             status.st_nlink > 1));
}

int
garbage_collect(struct tree *tree, const struct change *change, bool *is_synced)
{
    struct sw_use use;
    struct stat status;

    if (is_needed(tree, change))
        return TREE_NOT_IN_PLACE;
    int rc = ask_use(tree, change->gfid, change->copy_id, &use);
    if (rc < 0 || use.used)
        return rc < 0 ? rc : use.for_now ? TREE_NOT_IN_PLACE : 0;

    if (use.journal_end > tree->backlog->next) {
        rc = backlog_refresh(tree->backlog);
        *is_synced = *is_synced && !backlog_of(tree->backlog, change->gfid);
    }
    if (rc < 0 || is_needed(tree, change))
        return rc < 0 ? rc : TREE_NOT_IN_PLACE;
    /* A power failure must not bring back a file that uses the copy, or the PFS's name for it. */
    if (!*is_synced && ((rc = source_sync(tree)) < 0 || (rc = tree_sync(tree)) < 0))
        return rc;
    *is_synced = true;
    if (!change->keep)
        garbage_forget_fingerprint(tree, change->gfid, change->copy_id);
    /* Commands try again while room is being made, so what a failed attempt left must not count. */
    bool makes_room =
        fstatat(tree->home_fd, sw_pfs_copy_path(tree->pfs, change->gfid, change->copy_id, "").text,
                &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_nlink == 1 && status.st_blocks > 0;
    rc = sw_copy_remove(tree->pfs, tree->home_fd, change->gfid, change->copy_id);

    LOCK_SCOPE(&tree->owner->lock);
    tree->owner->freed_copies += rc == 0 && makes_room;
    return rc;
}

/* A drained file's copy is expected to look like the file, so an earlier edit counts as one. */
static int
add_fingerprint(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    struct sw_handle source = sw_brick_handle(tree->brick, gfid);
    struct sw_fingerprint print;
    struct sw_record record;
    struct timespec times[2];
    struct stat original;
    struct stat status;

    if (fstatat(tree->home_fd, sw_pfs_copy_path(tree->pfs, gfid, copy_id, "").text, &status,
                AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_nlink < 2)
        return 0;
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(tree->brick, gfid);
    int rc = lock_fd < 0 ? lock_fd : sw_fingerprint_get(tree->home_fd, status.st_ino, &print);
    if (rc != -ENOENT)
        return rc;

    print = sw_fingerprint_of(tree->pfs, gfid, copy_id, &status);
    if (copy_id != SW_SYMLINK_COPY_ID && sw_record_read(source.path, &record) == 0 &&
        sw_backing_id(&record) == copy_id && lstat(source.path, &original) == 0) {
        sw_brick_times(source.path, &original, times);
        if (sw_is_drained(record.state) && !backlog_of(tree->backlog, gfid))
            print = (struct sw_fingerprint){
                print.brick_id,
                gfid,
                copy_id,
                (uint64_t)original.st_size,
                {sw_fingerprint_time(times[1]), sw_fingerprint_time(times[1])}};
    }
    SW_AUTO_FD bucket_fd = sw_fingerprint_put(tree->home_fd, status.st_ino, &print);
    if (bucket_fd >= 0)
        tree_touch(tree, bucket_fd);
    return MIN(bucket_fd, 0);
}

struct sweep {
    struct tree *tree;
    bool adds_fingerprints;
};

static int
sweep_one(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    const struct sweep *sweep = context;
    struct sw_use use;
    int rc = sweep->adds_fingerprints ? add_fingerprint(sweep->tree, gfid, copy_id) : 0;

    rc = rc < 0 ? rc : ask_use(sweep->tree, gfid, copy_id, &use);
    if (rc < 0 || (use.used && !use.for_now))
        return rc;
    return sw_tier_send(sweep->tree->control_fd,
                        (struct sw_request){.op = SW_OP_COLLECT, .gfid = gfid, .copy_id = copy_id},
                        "", 0);
}

int
garbage_sweep(struct tree *tree)
{
    g_autofree char *marker = g_build_filename(tree->brick, SW_BRICK_HOME, "fingerprinted", NULL);
    struct sweep sweep = {tree, !g_file_test(marker, G_FILE_TEST_IS_SYMLINK)};
    int rc = sw_pfs_each_copy(tree->pfs, tree->home_fd, sweep_one, &sweep);

    rc = rc < 0 ? rc : tree_sync(tree);
    if (rc == 0 && sweep.adds_fingerprints)
        (void)symlink("1", marker);
    return rc;
}

struct removal {
    const struct sw_pfs *pfs;
    int home_fd;
};

static int
remove_one(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    const struct removal *removal = context;

    return sw_copy_remove(removal->pfs, removal->home_fd, gfid, copy_id);
}

int
garbage_remove_all(const struct sw_pfs *pfs)
{
    SW_AUTO_FD home_fd = sw_pfs_open(pfs);

    return home_fd < 0
               ? home_fd
               : sw_pfs_each_copy(pfs, home_fd, remove_one, &(struct removal){pfs, home_fd});
}
