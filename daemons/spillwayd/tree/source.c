#include "daemons/spillwayd/tree/tree.h"

#include <fcntl.h>
#include <sys/xattr.h>

int
source_place(const struct tree *tree, struct sw_gfid directory, struct sw_place *place)
{
    int rc = sw_brick_directory_place(tree->brick, directory, place);
    if (rc != -ENOENT)
        return rc;

    /* Only the translator can tell a removal from the middle of a rename. */
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    rc = sw_control_call(tree->control_fd,
                         (struct sw_request){.op = SW_OP_PLACE, .gfid = directory}, reply);
    if (rc == 0)
        *place = reply->place;
    return rc;
}

static int
open_directory(const struct tree *tree, struct sw_gfid directory, unsigned depth)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    struct sw_place place;
    struct sw_gfid found;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return sw_check(open(tree->brick, flags));
    int rc = depth > TREE_MAX_DEPTH ? -ELOOP : source_place(tree, directory, &place);
    if (rc < 0)
        return rc;
    SW_AUTO_FD parent_fd = open_directory(tree, place.parent, depth + 1);
    if (parent_fd < 0)
        return parent_fd;

    SW_AUTO_FD fd = sw_check(openat(parent_fd, place.name, flags | O_NOFOLLOW));
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -EAGAIN : fd;
    if (fgetxattr(fd, "trusted.gfid", found.bytes, sizeof(found.bytes)) != sizeof(found.bytes) ||
        !sw_gfid_equal(found, directory))
        return -EAGAIN;
    return sw_steal(&fd);
}

int
source_open_directory(const struct tree *tree, struct sw_gfid directory)
{
    int fd = -EAGAIN;

    for (int attempt = 0; fd == -EAGAIN && attempt < 8; attempt++)
        fd = open_directory(tree, directory, 0);
    return fd;
}

int
source_holds(const struct tree *tree, struct sw_gfid file, const struct sw_place *place)
{
    struct stat own;
    struct stat named;
    int kind = sw_brick_kind(tree->brick, file, &own);

    if (kind != SW_KIND_FILE && kind != SW_KIND_SYMLINK)
        return kind < 0 ? kind : false;
    SW_AUTO_FD parent_fd = source_open_directory(tree, place->parent);
    int rc = parent_fd < 0 ? parent_fd
                           : sw_check(fstatat(parent_fd, place->name, &named, AT_SYMLINK_NOFOLLOW));
    if (rc < 0)
        return rc == -ENOENT ? false : rc;
    return named.st_ino == own.st_ino;
}
