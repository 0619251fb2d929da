#include "lib/program/brick_paths.h"

#include "lib/buffer/stripe/stripe_file.h"
#include "lib/common/brick.h"
#include "lib/common/io.h"
#include "lib/program/error.h"
#include "lib/program/gfid_set.h"

#include <fcntl.h>
#include <sys/xattr.h>

struct walk {
    bool everything;
    GQueue *gfids;
    unsigned depth; /* 0 in the brick's root */
};

static int
visit(int directory_fd, const char *name, void *context)
{
    struct walk *walk = context;
    struct sw_fd_path path = sw_fd_path(directory_fd, name);
    struct sw_gfid gfid;
    struct stat status;

    if (walk->depth == 0 && strcmp(name, ".glusterfs") == 0)
        return 0;
    int rc = sw_check(lstat(path.text, &status));
    if (rc == 0 && (walk->everything || S_ISREG(status.st_mode)) &&
        (rc = sw_brick_gfid(path.text, &gfid)) == 0)
        g_queue_push_tail(walk->gfids, g_memdup2(&gfid, sizeof(gfid)));
    if (rc == 0 && S_ISDIR(status.st_mode)) {
        rc = ++walk->depth > SW_MAX_DEPTH ? -ELOOP : sw_each_name(directory_fd, name, visit, walk);
        walk->depth--;
    }
    /* Just removed, or not finished being created. */
    return rc == -ENOENT || rc == -ENODATA || rc == -ENOTDIR ? 0 : rc;
}

int
sw_brick_list_files(const char *brick, const char *path, bool everything, GQueue *gfids)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    struct walk walk = {everything, gfids, 0};
    struct sw_dentry checked;
    SW_AUTO_FD fd = sw_check(open(brick, O_PATH | O_DIRECTORY | O_CLOEXEC));

    if (fd >= 0 && !names[0])
        return sw_each_name(fd, ".", visit, &walk);
    for (char **name = names; fd >= 0; name++, walk.depth++) {
        if (sw_dentry_set(&checked, sw_root_gfid, *name) < 0 ||
            (walk.depth == 0 && strcmp(*name, ".glusterfs") == 0))
            return -EINVAL;
        if (!name[1])
            return visit(fd, *name, &walk);
        SW_AUTO_FD parent_fd = sw_steal(&fd);
        fd = sw_check(openat(parent_fd, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    }
    return fd == -ENOENT || fd == -ENOTDIR ? 0 : fd;
}

void
sw_brick_list_ancestors(const char *brick, const char *path, GHashTable *directories)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    SW_AUTO_FD fd = open(brick, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct sw_gfid gfid;

    for (char **name = names; fd >= 0 && name[0] && name[1]; name++) {
        SW_AUTO_FD parent_fd = sw_steal(&fd);

        fd = openat(parent_fd, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fgetxattr(fd, "trusted.gfid", gfid.bytes, sizeof(gfid.bytes)) == sizeof(gfid.bytes))
            gfid_set_add(directories, gfid);
    }
}

int
sw_brick_list_files_below(const char *brick, struct sw_gfid directory, GQueue *gfids)
{
    struct walk walk = {false, gfids, !sw_gfid_equal(directory, sw_root_gfid)};
    g_autofree char *path = g_strconcat(sw_brick_handle(brick, directory).path, "/.", NULL);

    return sw_each_name(AT_FDCWD, path, visit, &walk);
}

char *
sw_brick_path_of(const char *brick, struct sw_gfid gfid)
{
    g_autoptr(GString) path = g_string_new(NULL);
    struct sw_dentry dentry;

    if (sw_gfid_equal(gfid, sw_root_gfid))
        return g_strdup("/");
    bool known = sw_brick_first_dentry(brick, gfid, &dentry) == 0 ||
                 sw_brick_directory_dentry(brick, gfid, &dentry) == 0;
    struct sw_stripe_label label;

    if (known && sw_is_shard_directory(dentry.parent) &&
        sw_stripe_file_label(brick, gfid, &label) == 0)
        dentry = label.dentry;
    for (unsigned depth = 0; known && depth <= SW_MAX_DEPTH; depth++) {
        g_string_prepend_c(g_string_prepend(path, dentry.name), '/');
        if (sw_gfid_equal(dentry.parent, sw_root_gfid))
            return g_strdup(path->str);
        known = sw_brick_directory_dentry(brick, dentry.parent, &dentry) == 0;
    }
    return NULL;
}

char *
sw_brick_printable_path(const char *brick, struct sw_gfid gfid)
{
    g_autofree char *path = sw_brick_path_of(brick, gfid);

    return path ? sw_printable(path) : g_strconcat("gfid ", sw_gfid_text(gfid).text, NULL);
}
