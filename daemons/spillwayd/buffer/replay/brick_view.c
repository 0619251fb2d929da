#include "daemons/spillwayd/buffer/replay/tree.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

int
brick_view_dentry(const struct tree *tree, struct sw_gfid directory, struct sw_dentry *dentry)
{
    int rc = sw_brick_directory_dentry(tree->brick, directory, dentry);
    if (rc != -ENOENT)
        return rc;

    /* Only the translator can tell a removal from the middle of a rename. */
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    rc = sw_tier_call(tree->control_fd, (struct sw_request){.op = SW_OP_DENTRY, .gfid = directory},
                      reply);
    if (rc == 0)
        *dentry = reply->dentry;
    return rc;
}

static int
open_directory(const struct tree *tree, struct sw_gfid directory, unsigned depth)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    struct sw_dentry dentry;
    struct sw_gfid found;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return sw_check(open(tree->brick, flags));
    int rc = depth > SW_MAX_DEPTH ? -ELOOP : brick_view_dentry(tree, directory, &dentry);
    if (rc < 0)
        return rc;
    SW_AUTO_FD parent_fd = open_directory(tree, dentry.parent, depth + 1);
    if (parent_fd < 0)
        return parent_fd;

    SW_AUTO_FD fd = sw_check(openat(parent_fd, dentry.name, flags | O_NOFOLLOW));
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -EAGAIN : fd;
    if (fgetxattr(fd, "trusted.gfid", found.bytes, sizeof(found.bytes)) != sizeof(found.bytes) ||
        !sw_gfid_equal(found, directory))
        return -EAGAIN;
    return sw_steal(&fd);
}

int
brick_view_open_directory(const struct tree *tree, struct sw_gfid directory)
{
    int fd = -EAGAIN;

    for (int attempt = 0; fd == -EAGAIN && attempt < 8; attempt++)
        fd = open_directory(tree, directory, 0);
    return fd;
}

/* Compares the gfid at the name, since a crash can leave an existing file without its handle. */
int
brick_view_has_name(const struct tree *tree, struct sw_gfid file, const struct sw_dentry *dentry)
{
    struct sw_gfid named;
    struct stat status;
    int kind = sw_brick_kind(tree->brick, file, &status);

    if (kind < 0 || kind == SW_KIND_DIRECTORY || kind == SW_KIND_OTHER)
        return MIN(kind, 0);
    SW_AUTO_FD parent_fd = brick_view_open_directory(tree, dentry->parent);
    int rc =
        parent_fd < 0 ? parent_fd : sw_brick_gfid(sw_fd_path(parent_fd, dentry->name).text, &named);
    if (rc < 0)
        return rc == -ENOENT || rc == -ENODATA ? false : rc;
    return sw_gfid_equal(named, file);
}

int
brick_view_sync(const struct tree *tree)
{
    return sw_brick_sync_metadata(tree->brick);
}
