#include "lib/program/mount_table.h"

#include <libmount.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MOUNT_TABLE "/proc/self/mountinfo"
#define GLUSTER_TYPE "fuse.glusterfs"

typedef struct libmnt_table libmnt_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(libmnt_table, mnt_unref_table)

/*
 * The mount that holds the path, or NULL. mnt_table_find_mountpoint would stat the path, which
 * fails for a dangling link and can hang on a dead mount.
 */
static struct libmnt_fs *
find_mount(libmnt_table *table, const char *absolute)
{
    struct libmnt_fs *mount = mnt_table_find_target(table, absolute, MNT_ITER_BACKWARD);
    g_autofree char *parent = g_path_get_dirname(absolute);

    return mount || strcmp(parent, absolute) == 0 ? mount : find_mount(table, parent);
}

static bool
is_gluster(struct libmnt_fs *mount)
{
    return mount && mnt_fs_match_fstype(mount, GLUSTER_TYPE);
}

char *
mount_type_of(const char *absolute)
{
    g_autoptr(libmnt_table) table = mnt_new_table_from_file(MOUNT_TABLE);

    return g_strdup(mnt_fs_get_fstype(find_mount(table, absolute)));
}

char *
mount_option_of(const char *absolute, const char *option)
{
    g_autoptr(libmnt_table) table = mnt_new_table_from_file(MOUNT_TABLE);
    char *value = NULL;
    size_t length = 0;

    return mnt_fs_get_option(find_mount(table, absolute), option, &value, &length) == 0
               ? g_strndup(value ?: "", length)
               : NULL;
}

/* A source is HOST:VOLUME or HOST:/VOLUME, perhaps with /SUBDIRECTORY. Returns the subdirectory. */
static const char *
split_source(const char *source, char **volume)
{
    const char *start = source;

    for (const char *at = source; *at && *at != '/'; at++) {
        if (*at == ':')
            start = at + 1;
    }
    start += strspn(start, "/");
    *volume = g_strndup(start, strcspn(start, "/"));
    return start + strlen(*volume);
}

char *
mount_volume_of(const char *absolute)
{
    g_autoptr(libmnt_table) table = mnt_new_table_from_file(MOUNT_TABLE);
    struct libmnt_fs *mount = find_mount(table, absolute);
    char *volume = NULL;

    if (is_gluster(mount))
        split_source(mnt_fs_get_source(mount), &volume);
    return volume;
}

static char *
make_absolute(const char *path, bool follow)
{
    struct stat status;

    if (follow || lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
        return realpath(path, NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *parent = realpath(directory, NULL);
    return parent ? g_build_filename(parent, name, NULL) : NULL;
}

struct mounted_path *
mount_resolve(const char *path, bool follow, GError **error)
{
    g_autofree char *shown = sw_printable(path);
    g_autofree char *absolute = make_absolute(path, follow);
    if (!absolute) {
        sw_fail(error, "%s: %s", shown, g_strerror(errno));
        return NULL;
    }
    g_autoptr(libmnt_table) table = mnt_new_table_from_file(MOUNT_TABLE);
    struct libmnt_fs *mount = find_mount(table, absolute);
    if (!is_gluster(mount)) {
        sw_fail(error, "%s is not under a Gluster mount: give its path in the mounted volume",
                shown);
        return NULL;
    }

    struct mounted_path *result = g_new0(struct mounted_path, 1);
    const char *below = absolute + strlen(mnt_fs_get_target(mount));
    /* The mount's root is not "/" if it is a bind mount of a directory in the volume. */
    g_autofree char *joined =
        g_build_filename("/", split_source(mnt_fs_get_source(mount), &result->volume),
                         mnt_fs_get_root(mount), below, NULL);
    g_autofree char *inside = g_canonicalize_filename(joined, NULL);
    result->inside = g_strdup(inside + strspn(inside, "/"));
    result->is_mount_point = !*below;
    result->absolute = g_steal_pointer(&absolute);
    return result;
}

GPtrArray *
mount_list_points(void)
{
    GPtrArray *points = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(libmnt_table) table = mnt_new_table_from_file(MOUNT_TABLE);
    struct libmnt_iter *iterator = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *mount;

    while (mnt_table_next_fs(table, iterator, &mount) == 0) {
        if (is_gluster(mount))
            g_ptr_array_add(points, g_strdup(mnt_fs_get_target(mount)));
    }
    mnt_free_iter(iterator);
    return points;
}

void
mounted_path_free(gpointer argument)
{
    struct mounted_path *path = argument;

    g_free(path->absolute);
    g_free(path->volume);
    g_free(path->inside);
    g_free(path);
}
