#include "lib/program/mount_table.h"

#include <mntent.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MOUNT_TABLE "/proc/self/mounts"
#define MOUNT_TYPE "fuse.glusterfs"

/* The type and source of the mount that holds the path, and the length of its prefix. */
static char *
find_mount(const char *absolute, char **source, size_t *prefix)
{
    FILE *table = setmntent(MOUNT_TABLE, "re");
    const struct mntent *entry;
    char *type = NULL;

    *prefix = 0;
    while (table && (entry = getmntent(table))) {
        size_t length = strcmp(entry->mnt_dir, "/") == 0 ? 0 : strlen(entry->mnt_dir);

        if (length < *prefix || strncmp(absolute, entry->mnt_dir, length) != 0 ||
            (absolute[length] && absolute[length] != '/'))
            continue;
        *prefix = length;
        g_free(type);
        g_free(*source);
        type = g_strdup(entry->mnt_type);
        *source = g_strdup(entry->mnt_fsname);
    }
    if (table)
        endmntent(table);
    return type;
}

/* NULL unless the mount is Gluster's. */
static char *
find_source(const char *absolute, size_t *prefix)
{
    g_autofree char *source = NULL;
    g_autofree char *type = find_mount(absolute, &source, prefix);

    return g_strcmp0(type, MOUNT_TYPE) == 0 ? g_steal_pointer(&source) : NULL;
}

char *
mount_type_of(const char *absolute)
{
    g_autofree char *source = NULL;
    size_t prefix;

    return find_mount(absolute, &source, &prefix);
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
    size_t prefix;
    g_autofree char *source = find_source(absolute, &prefix);
    char *volume = NULL;

    if (source)
        split_source(source, &volume);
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
    size_t prefix;
    g_autofree char *source = find_source(absolute, &prefix);
    if (!source) {
        sw_fail(error, "%s is not under a Gluster mount: give its path in the mounted volume",
                shown);
        return NULL;
    }

    struct mounted_path *result = g_new0(struct mounted_path, 1);
    g_autofree char *joined =
        g_strconcat("/", split_source(source, &result->volume), absolute + prefix, NULL);
    g_autofree char *inside = g_canonicalize_filename(joined, NULL);
    result->inside = g_strdup(inside + strspn(inside, "/"));
    result->is_mount_point = !absolute[prefix];
    result->absolute = g_steal_pointer(&absolute);
    return result;
}

GPtrArray *
mount_list_points(void)
{
    GPtrArray *points = g_ptr_array_new_with_free_func(g_free);
    FILE *table = setmntent(MOUNT_TABLE, "re");
    const struct mntent *entry;

    while (table && (entry = getmntent(table))) {
        if (strcmp(entry->mnt_type, MOUNT_TYPE) == 0)
            g_ptr_array_add(points, g_strdup(entry->mnt_dir));
    }
    if (table)
        endmntent(table);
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
