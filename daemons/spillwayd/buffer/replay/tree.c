#include "daemons/spillwayd/buffer/replay/tree.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/buffer/pfs/shared_copy.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_UNSYNCED 384
#define SYNC_THREADS 32

static void
close_fd(gpointer fd)
{
    close(GPOINTER_TO_INT(fd));
}

int
tree_open(struct tree *tree, const char *brick, const struct sw_pfs *pfs, int control_fd)
{
    *tree = (struct tree){.brick = brick,
                          .pfs = pfs,
                          .control_fd = control_fd,
                          .hidden_fd = sw_pfs_open(pfs),
                          .lock_fd = -1,
                          .unsynced = g_hash_table_new_full(NULL, NULL, NULL, close_fd),
                          .owner = tree->owner,
                          .backlog = tree->backlog};
    if (tree->hidden_fd < 0)
        return tree->hidden_fd;
    tree->lock_fd = sw_pfs_open_lock(tree->hidden_fd);
    return tree->lock_fd < 0 ? tree->lock_fd : 0;
}

void
tree_close(struct tree *tree)
{
    if (!tree->unsynced)
        return; /* it is not open */
    g_clear_pointer(&tree->unsynced, g_hash_table_unref);
    sw_close(&tree->lock_fd);
    sw_close(&tree->hidden_fd);
}

static void
sync_one(gpointer fd, gpointer error)
{
    if (fsync(*(int *)fd) < 0)
        g_atomic_int_set((int *)error, sw_check(-1));
}

/* A time that a user has given a directory must outlast the arrival of its files. */
static void
restore_chosen_time(const struct tree *tree, ino_t inode, int fd)
{
    struct timespec times[2];
    struct sw_gfid directory;
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISDIR(status.st_mode) ||
        sw_directory_map_gfid_of(tree->hidden_fd, inode, &directory) < 0)
        return;
    SW_AUTO_FD source_fd = brick_view_open_directory(tree, directory);
    if (source_fd >= 0 && sw_brick_chosen_times(source_fd, times))
        (void)sw_pfs_set_times(fd, times);
}

/* All at once, so that the PFS's latency is paid once. */
int
tree_sync(struct tree *tree)
{
    GThreadPool *pool = g_thread_pool_new(sync_one, &tree->sync_error, SYNC_THREADS, FALSE, NULL);
    int fds[MAX_UNSYNCED];
    size_t count = 0;
    GHashTableIter each;
    gpointer inode;
    gpointer fd;

    for (g_hash_table_iter_init(&each, tree->unsynced); g_hash_table_iter_next(&each, &inode, &fd);
         count++) {
        fds[count] = GPOINTER_TO_INT(fd);
        restore_chosen_time(tree, GPOINTER_TO_SIZE(inode), fds[count]);
        g_thread_pool_push(pool, &fds[count], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    g_hash_table_remove_all(tree->unsynced);
    return tree->sync_error;
}

int
tree_sync_later(struct tree *tree, int fd)
{
    struct stat status;

    if (fd < 0)
        return fd;
    int copy = fstat(fd, &status) < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        tree->sync_error = sw_check(-1);
        return 0;
    }
    if (g_hash_table_size(tree->unsynced) >= MAX_UNSYNCED)
        (void)tree_sync(tree);
    g_hash_table_replace(tree->unsynced, GSIZE_TO_POINTER(status.st_ino), GINT_TO_POINTER(copy));
    return 0;
}

static int
lock_bytes(const struct tree *tree, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};

    return sw_check((int)TEMP_FAILURE_RETRY(fcntl(tree->lock_fd, F_OFD_SETLKW, &range)));
}

/*
 * The lock file excludes the replayers of all servers. A step on a directory locks byte 0
 * exclusively. A step on a file shares byte 0, and locks a byte chosen by the file's directory.
 */
static int
apply_locked(struct tree *tree, const struct step *step, bool exclusive)
{
    int rc = lock_bytes(tree, exclusive ? F_WRLCK : F_RDLCK, 0, 1);

    tree->exclusive = exclusive;
    if (rc == 0 && !exclusive)
        rc =
            lock_bytes(tree, F_WRLCK, 1 + sw_gfid_hash(step->dentry.parent) % SW_PFS_NAME_LOCKS, 1);
    rc = rc < 0 ? rc : directory_map_recover(tree);
    rc = rc < 0 ? rc : (step->action > ACTION_HIDE ? directory_apply : name_apply)(tree, step);
    (void)lock_bytes(tree, F_UNLCK, 0, 0);
    return rc;
}

int
tree_apply(struct tree *tree, const struct step *step, uint64_t time_ns)
{
    tree->time_ns = time_ns;
    int rc = apply_locked(tree, step, step->action > ACTION_HIDE);
    tree->owner->replayer_active_ns = sw_now_ns();
    return rc == TREE_NEEDS_EXCLUSIVE ? apply_locked(tree, step, true) : rc;
}

int
tree_lock_shared_copy(const struct tree *tree, struct sw_gfid gfid)
{
    /* Only this thread changes the topology. */
    return tree->owner->topology.replica_count > 1 ? sw_shared_copy_lock(tree->hidden_fd, gfid)
                                                   : -ENOENT;
}
