#include "daemons/spillwayd/tree/tree.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_TOUCHED 128

static void
close_touched(gpointer fd)
{
    close(GPOINTER_TO_INT(fd));
}

int
tree_open(struct tree *tree, const char *brick, const struct sw_pfs *pfs, int control_fd)
{
    *tree = (struct tree){.brick = brick,
                          .pfs = pfs,
                          .control_fd = control_fd,
                          .home_fd = sw_pfs_open(pfs),
                          .root_fd = -1,
                          .lock_fd = -1,
                          .touched = g_hash_table_new_full(NULL, NULL, NULL, close_touched)};
    if (tree->home_fd < 0)
        return tree->home_fd;
    tree->root_fd = sw_check(openat(tree->home_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (tree->root_fd < 0)
        return tree->root_fd;
    tree->lock_fd = sw_pfs_open_lock(tree->home_fd);
    return tree->lock_fd < 0 ? tree->lock_fd : 0;
}

void
tree_close(struct tree *tree)
{
    g_clear_pointer(&tree->touched, g_hash_table_unref);
    sw_close(&tree->lock_fd);
    sw_close(&tree->root_fd);
    sw_close(&tree->home_fd);
}

static gboolean
sync_one(gpointer inode, gpointer fd, gpointer tree)
{
    if (fsync(GPOINTER_TO_INT(fd)) < 0)
        ((struct tree *)tree)->sync_error = sw_check(-1);
    return TRUE;
}

int
tree_sync(struct tree *tree)
{
    g_hash_table_foreach_remove(tree->touched, sync_one, tree);
    return tree->sync_error;
}

void
tree_touch(struct tree *tree, int fd)
{
    struct stat status;
    int copy = fstat(fd, &status) < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0) {
        tree->sync_error = sw_check(-1);
        return;
    }
    g_hash_table_replace(tree->touched, GSIZE_TO_POINTER(status.st_ino), GINT_TO_POINTER(copy));
}

static int
lock_bytes(const struct tree *tree, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};

    return sw_check((int)TEMP_FAILURE_RETRY(fcntl(tree->lock_fd, F_OFD_SETLKW, &range)));
}

/*
 * Across all servers. Byte 0 is held exclusively to change directories. Work on a name shares it,
 * and holds a byte that stands for the name's directory.
 */
static int
follow_locked(struct tree *tree, const struct sw_entry *entry, bool exclusive)
{
    int rc = lock_bytes(tree, exclusive ? F_WRLCK : F_RDLCK, 0, 1);

    tree->exclusive = exclusive;
    if (rc == 0 && !exclusive)
        rc =
            lock_bytes(tree, F_WRLCK, 1 + sw_gfid_hash(entry->place.parent) % SW_PFS_NAME_LOCKS, 1);
    rc = rc < 0 ? rc : map_recover(tree);
    if (rc == 0)
        rc = entry->kind == SW_ENTRY_DIRECTORY ? directory_follow(tree, entry)
                                               : name_follow(tree, entry);
    (void)lock_bytes(tree, F_UNLCK, 0, 0);
    return rc;
}

struct each_name {
    struct tree *tree;
    struct sw_entry entry;
};

static int
follow_place(const struct sw_place *place, void *context)
{
    struct each_name *each = context;

    each->entry.place = *place;
    int rc = follow_locked(each->tree, &each->entry, false);
    return rc == TREE_NEEDS_EXCLUSIVE ? follow_locked(each->tree, &each->entry, true) : rc;
}

int
tree_apply(struct tree *tree, const struct sw_entry *entry)
{
    struct each_name each = {tree, *entry};

    if (g_hash_table_size(tree->touched) >= MAX_TOUCHED)
        (void)tree_sync(tree);
    if (entry->kind == SW_ENTRY_DIRECTORY)
        return follow_locked(tree, entry, true);
    if (entry->kind == SW_ENTRY_NAME)
        return follow_place(&entry->place, &each);

    each.entry.keep = true;
    int rc = sw_brick_each_place(tree->brick, entry->gfid, follow_place, &each);
    return rc == -ENOENT ? 0 : rc;
}
