/*
 * Writes the directory map. It is made of symbolic links, so that each change is atomic:
 *
 *   directories/XX/GFID -> "1 PARENT/NAME"   where the directory is
 *                          "1 =SUCCESSOR"    it is gone, and that one has its remaining files
 *   inodes/XX/INODE     -> "1 GFID"          a reverse index, valid only if directories/ agrees
 *   moving              -> "1 GFID PARENT/NAME"         the intent of a rename that is under way
 *   exchanging          -> "1 GFID INODE PARENT/NAME"   the intent of an exchange
 */
#include "daemons/spillwayd/buffer/replay/tree.h"
#include "lib/common/hex.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Takes over the result of a function that has written a link. */
static int
sync_later(struct tree *tree, int taken_fd)
{
    SW_AUTO_FD bucket_fd = taken_fd;

    return tree_sync_later(tree, bucket_fd);
}

int
directory_map_open(const struct tree *tree, struct sw_gfid directory)
{
    return sw_directory_map_open(tree->hidden_fd, directory, NULL);
}

static int
put_dentry(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *dentry)
{
    return sync_later(tree, sw_directory_map_put_dentry(tree->hidden_fd, directory, dentry));
}

int
directory_map_record(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *dentry,
                     int fd)
{
    struct stat status;
    int rc = sw_check(fstat(fd, &status));

    rc = rc < 0 ? rc
                : sync_later(tree,
                             sw_directory_map_put_inode(tree->hidden_fd, directory, status.st_ino));
    return rc < 0 ? rc : put_dentry(tree, directory, dentry);
}

int
directory_map_alias(struct tree *tree, struct sw_gfid removed, struct sw_gfid successor)
{
    return sync_later(tree, sw_directory_map_put_alias(tree->hidden_fd, removed, successor));
}

/* The destination was vacant when the move began, so it exists only if the rename happened. */
static int
finish_move(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *to)
{
    SW_AUTO_FD parent_fd = directory_map_open(tree, to->parent);
    SW_AUTO_FD fd = parent_fd < 0 ? parent_fd : sw_pfs_open_directory(parent_fd, to->name);

    return fd < 0 ? fd : put_dentry(tree, directory, to);
}

/* If the exchange has happened, the other directory is where the map still has this one. */
static int
finish_exchange(struct tree *tree, struct sw_gfid directory, uint64_t inode,
                const struct sw_dentry *to)
{
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    struct sw_dentry from;
    struct sw_gfid other;
    struct stat status;
    SW_AUTO_FD parent_fd = directory_map_open(tree, to->parent);
    int rc = parent_fd < 0 ? parent_fd : sw_pfs_stat(parent_fd, to->name, &status);
    if (rc < 0 || status.st_ino != inode)
        return rc;

    rc = sw_directory_map_read(tree->hidden_fd, sw_directory_map_path(directory).text, text);
    if (rc == 0 && sw_dentry_parse(text, &from) == 0 && !sw_dentry_equal(&from, to) &&
        sw_pfs_stat(parent_fd, from.name, &status) == 0 &&
        sw_directory_map_read(tree->hidden_fd,
                              sw_pfs_inode_path(SW_DIRECTORY_MAP_INODES, status.st_ino).text,
                              text) == 0 &&
        sw_gfid_parse(text, &other))
        rc = put_dentry(tree, other, &from);
    return rc < 0 ? rc : put_dentry(tree, directory, to);
}

/* Brings the map up to date with the rename that an intent describes, and removes the intent. */
static int
recover(struct tree *tree, bool is_exchange)
{
    const char *intent = is_exchange ? SW_DIRECTORY_MAP_EXCHANGING : SW_DIRECTORY_MAP_MOVING;
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    struct sw_gfid directory;
    struct sw_dentry to;
    uint64_t inode = 0;
    int rc = sw_directory_map_read(tree->hidden_fd, intent, text);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    if (!tree->exclusive)
        return TREE_NEEDS_EXCLUSIVE;
    const char *rest = sw_gfid_parse(text, &directory);
    if (is_exchange)
        rest = rest && *rest == ' ' ? sw_id_parse(rest + 1, &inode) : NULL;
    if (!rest || *rest != ' ' || sw_dentry_parse(rest + 1, &to) < 0)
        return -EBADMSG;
    rc = is_exchange ? finish_exchange(tree, directory, inode, &to)
                     : finish_move(tree, directory, &to);
    return rc < 0 && rc != -ENOENT ? rc : sw_pfs_unlink(tree->hidden_fd, intent, 0);
}

int
directory_map_recover(struct tree *tree)
{
    int rc = recover(tree, false);

    return rc < 0 ? rc : recover(tree, true);
}

int
directory_map_rename(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *from,
                     const struct sw_dentry *to, const ino_t *inode)
{
    char destination[SW_DENTRY_TEXT_SIZE];
    SW_AUTO_FD from_fd = directory_map_open(tree, from->parent);
    SW_AUTO_FD to_fd = directory_map_open(tree, to->parent);
    if (from_fd < 0 || to_fd < 0)
        return from_fd < 0 ? from_fd : to_fd;

    sw_dentry_format(to, destination);
    g_autofree char *intent =
        inode ? g_strjoin(" ", "1", sw_gfid_text(directory).text, sw_id_text(*inode).text,
                          destination, NULL)
              : g_strjoin(" ", "1", sw_gfid_text(directory).text, destination, NULL);
    int rc = sync_later(
        tree,
        sw_pfs_put_link(tree->hidden_fd,
                        inode ? SW_DIRECTORY_MAP_EXCHANGING : SW_DIRECTORY_MAP_MOVING, intent));
    rc = rc < 0 ? rc
                : sw_pfs_rename(from_fd, from->name, to_fd, to->name, inode ? RENAME_EXCHANGE : 0);
    tree_sync_later(tree, from_fd);
    tree_sync_later(tree, to_fd);
    int recovered = directory_map_recover(tree);
    return rc < 0 ? rc : recovered;
}
