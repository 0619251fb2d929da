/*
 * The map is made of symbolic links, so that each change is atomic:
 *
 *   directories/XX/GFID -> "1 PARENT/NAME"   where it is
 *                          "1 =HEIR"         it is gone, and another took over what it left
 *   inodes/XX/INODE     -> "1 GFID"          a hint, believed only if the first agrees
 *   moving              -> "1 GFID PARENT/NAME"   a rename that the first may not know of yet
 *   exchanging          -> "1 GFID INODE PARENT/NAME"   likewise, if it changes places with another
 */
#include "lib/buffer/pfs/directory_map.h"
#include "daemons/spillwayd/buffer/replay/tree.h"
#include "lib/common/hex.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MOVING "moving"
#define EXCHANGING "exchanging"

static struct sw_pfs_path
reverse_path(ino_t inode)
{
    struct sw_pfs_path path;

    (void)sw_format(path.text, sizeof(path.text), "inodes/%02x/%jx", (unsigned)(inode % 251),
                    (uintmax_t)inode);
    return path;
}

static int
put(struct tree *tree, const char *path, const char *text)
{
    g_autofree char *stored = g_strconcat("1 ", text, NULL);
    g_autofree char *bucket = g_path_get_dirname(path);
    g_autofree char *top = g_path_get_dirname(bucket);
    int rc = sw_ensure_directory(tree->home_fd, bucket, S_IRWXU);

    if (rc == -ENOENT && (rc = sw_ensure_directory(tree->home_fd, top, S_IRWXU)) == 0)
        rc = sw_ensure_directory(tree->home_fd, bucket, S_IRWXU); /* a purge takes empty ones */
    rc = rc < 0 ? rc : sw_replace_link(tree->home_fd, path, stored);
    SW_AUTO_FD fd = rc < 0 ? rc : sw_check(openat(tree->home_fd, bucket, O_RDONLY | O_CLOEXEC));
    if (fd >= 0)
        tree_touch(tree, fd);
    return fd < 0 ? fd : 0;
}

int
map_open(const struct tree *tree, struct sw_gfid directory)
{
    return sw_directory_map_open(tree->home_fd, directory, NULL);
}

int
map_open_own(const struct tree *tree, struct sw_gfid directory, struct sw_dentry *place)
{
    return sw_directory_map_open(tree->home_fd, directory, place);
}

int
map_owner(const struct tree *tree, ino_t inode, struct sw_gfid *directory)
{
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    struct sw_dentry place;
    struct stat status;
    int rc = sw_directory_map_read(tree->home_fd, reverse_path(inode).text, text);

    if (rc < 0 || !sw_gfid_parse(text, directory))
        return rc < 0 ? rc : -ENOENT;
    SW_AUTO_FD fd = map_open_own(tree, *directory, &place);
    if (fd < 0)
        return fd;
    return fstat(fd, &status) == 0 && status.st_ino == inode ? 0 : -ENOENT;
}

static int
put_place(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *place)
{
    char text[SW_DENTRY_TEXT_SIZE];

    sw_dentry_format(place, text);
    return put(tree, sw_directory_map_path(directory).text, text);
}

int
map_record(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *place, int fd)
{
    struct stat status;
    int rc = sw_check(fstat(fd, &status));

    rc = rc < 0 ? rc : put(tree, reverse_path(status.st_ino).text, sw_gfid_text(directory).text);
    return rc < 0 ? rc : put_place(tree, directory, place);
}

int
map_alias(struct tree *tree, struct sw_gfid dead, struct sw_gfid heir)
{
    g_autofree char *text = g_strconcat("=", sw_gfid_text(heir).text, NULL);

    return put(tree, sw_directory_map_path(dead).text, text);
}

int
map_forget(struct tree *tree, struct sw_gfid directory, ino_t inode)
{
    (void)unlinkat(tree->home_fd, reverse_path(inode).text, 0);
    int rc = sw_check(unlinkat(tree->home_fd, sw_directory_map_path(directory).text, 0));
    return rc == -ENOENT ? 0 : rc;
}

/* The destination was vacant when the move began, so it exists only if the rename happened. */
static int
recover_move(struct tree *tree)
{
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    struct sw_gfid directory;
    struct sw_dentry to;
    int rc = sw_directory_map_read(tree->home_fd, MOVING, text);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    if (!tree->exclusive)
        return TREE_NEEDS_EXCLUSIVE;
    const char *rest = sw_gfid_parse(text, &directory);
    if (!rest || *rest != ' ' || sw_dentry_parse(rest + 1, &to) < 0)
        return -EBADMSG;

    SW_AUTO_FD parent_fd = map_open(tree, to.parent);
    SW_AUTO_FD fd = parent_fd < 0 ? parent_fd : sw_open_subdirectory(parent_fd, to.name);
    rc = fd >= 0 ? put_place(tree, directory, &to) : fd;
    return rc < 0 && rc != -ENOENT ? rc : sw_check(unlinkat(tree->home_fd, MOVING, 0));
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
    SW_AUTO_FD parent_fd = map_open(tree, to->parent);
    int rc = parent_fd < 0 ? parent_fd
                           : sw_check(fstatat(parent_fd, to->name, &status, AT_SYMLINK_NOFOLLOW));
    if (rc < 0 || status.st_ino != inode)
        return rc;

    rc = sw_directory_map_read(tree->home_fd, sw_directory_map_path(directory).text, text);
    if (rc == 0 && sw_dentry_parse(text, &from) == 0 && !sw_dentry_equal(&from, to) &&
        fstatat(parent_fd, from.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        sw_directory_map_read(tree->home_fd, reverse_path(status.st_ino).text, text) == 0 &&
        sw_gfid_parse(text, &other))
        rc = put_place(tree, other, &from);
    return rc < 0 ? rc : put_place(tree, directory, to);
}

static int
recover_exchange(struct tree *tree)
{
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    struct sw_gfid directory;
    struct sw_dentry to;
    uint64_t inode;
    int rc = sw_directory_map_read(tree->home_fd, EXCHANGING, text);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    if (!tree->exclusive)
        return TREE_NEEDS_EXCLUSIVE;
    const char *rest = sw_gfid_parse(text, &directory);
    rest = rest && *rest == ' ' ? sw_id_parse(rest + 1, &inode) : NULL;
    if (!rest || *rest != ' ' || sw_dentry_parse(rest + 1, &to) < 0)
        return -EBADMSG;
    rc = finish_exchange(tree, directory, inode, &to);
    return rc < 0 && rc != -ENOENT ? rc : sw_check(unlinkat(tree->home_fd, EXCHANGING, 0));
}

int
map_recover(struct tree *tree)
{
    int rc = recover_move(tree);

    return rc < 0 ? rc : recover_exchange(tree);
}

/* Both places are in one directory. -EINVAL on a PFS that cannot exchange names. */
int
map_exchange(struct tree *tree, struct sw_gfid directory, ino_t inode, const struct sw_dentry *from,
             const struct sw_dentry *to)
{
    char destination[SW_DENTRY_TEXT_SIZE];
    SW_AUTO_FD parent_fd = map_open(tree, to->parent);
    if (parent_fd < 0)
        return parent_fd;

    sw_dentry_format(to, destination);
    g_autofree char *intent =
        g_strjoin(" ", sw_gfid_text(directory).text, sw_id_text(inode).text, destination, NULL);
    int rc = put(tree, EXCHANGING, intent);
    rc = rc < 0 ? rc
                : sw_check(renameat2(parent_fd, from->name, parent_fd, to->name, RENAME_EXCHANGE));
    tree_touch(tree, parent_fd);
    int recovered = map_recover(tree);
    return rc < 0 ? rc : recovered;
}

int
map_move(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *from,
         const struct sw_dentry *to)
{
    char destination[SW_DENTRY_TEXT_SIZE];
    SW_AUTO_FD from_fd = map_open(tree, from->parent);
    SW_AUTO_FD to_fd = map_open(tree, to->parent);
    if (from_fd < 0 || to_fd < 0)
        return from_fd < 0 ? from_fd : to_fd;

    sw_dentry_format(to, destination);
    g_autofree char *intent = g_strconcat(sw_gfid_text(directory).text, " ", destination, NULL);
    int rc = put(tree, MOVING, intent);
    rc = rc < 0 ? rc : sw_check(renameat(from_fd, from->name, to_fd, to->name));
    tree_touch(tree, from_fd);
    tree_touch(tree, to_fd);
    int recovered = map_recover(tree);
    return rc < 0 ? rc : recovered;
}
