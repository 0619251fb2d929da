#include "cli/copy/pfs_files.h"

#include "cli/buffer/tiering.h"
#include "cli/copy/attributes.h"
#include "cli/mount.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define MAX_NAMED_SOURCES 1000 /* beyond this, their whole directory is drained */

struct pfs_files {
    char *mount;  /* the volume's directory that has all the sources */
    char *on_pfs; /* and its path on the PFS */
    bool may_link;
};

static char *
common_directory(char **paths)
{
    char *common = g_path_get_dirname(paths[0]);

    for (char **path = paths; *path; path++) {
        while (strcmp(common, "/") != 0 && !sw_is_within(*path, common)) {
            g_autofree char *below = common;
            common = g_path_get_dirname(below);
        }
    }
    return common;
}

struct pfs_files *
pfs_files_find(struct invocation *call, char **sources, const char *directory, bool may_link)
{
    g_autofree char *common = !sources[1] && g_file_test(sources[0], G_FILE_TEST_IS_DIR)
                                  ? g_strdup(sources[0])
                                  : common_directory(sources);
    g_autoptr(mounted_path_t) path = mount_resolve(common, true, NULL);
    g_autofree char *pfs = path ? mount_pfs(path->absolute) : NULL;
    g_autoptr(GPtrArray) drained = g_ptr_array_new();
    struct stat on_pfs;
    struct stat wanted;

    if (!pfs || stat(pfs, &on_pfs) < 0 || stat(directory, &wanted) < 0 ||
        on_pfs.st_dev != wanted.st_dev)
        return NULL;
    for (char **source = sources; *source; source++) {
        struct stat status;

        if (lstat(*source, &status) == 0 && (!S_ISLNK(status.st_mode) || !sources[1]))
            g_ptr_array_add(drained, *source);
    }
    if (drained->len > MAX_NAMED_SOURCES || drained->len == 0) {
        g_ptr_array_set_size(drained, 0);
        g_ptr_array_add(drained, common);
    }
    g_ptr_array_add(drained, NULL);
    if (!tiering_drain(call, (char **)drained->pdata, NULL))
        return NULL;
    return g_memdup2(&(struct pfs_files){g_steal_pointer(&common),
                                         g_build_filename(pfs, path->inside, NULL), may_link},
                     sizeof(struct pfs_files));
}

void
pfs_files_free(struct pfs_files *files)
{
    g_free(files->mount);
    g_free(files->on_pfs);
    g_free(files);
}

/* The PFS may have an older version, or someone else's file. */
static int
open_drained(const struct pfs_files *files, const struct item *item, struct stat *status)
{
    g_autofree char *path =
        files ? g_build_filename(files->on_pfs, item->source + strlen(files->mount), NULL) : NULL;
    SW_AUTO_FD fd = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;

    return fd >= 0 && fstat(fd, status) == 0 && status->st_mode == item->status.st_mode &&
                   status->st_uid == item->status.st_uid &&
                   status->st_size == item->status.st_size &&
                   attributes_have_same_time(&item->status, status) &&
                   mount_is_drained(item->source)
               ? sw_steal(&fd)
               : -1;
}

bool
pfs_files_is_destination(const struct pfs_files *files, const struct item *item)
{
    struct stat destination;
    struct stat drained;

    if (!files || lstat(item->destination, &destination) < 0)
        return false;
    SW_AUTO_FD fd = open_drained(files, item, &drained);
    return fd >= 0 && drained.st_dev == destination.st_dev && drained.st_ino == destination.st_ino;
}

bool
pfs_files_clone(const struct pfs_files *files, const struct item *item, int fd)
{
    struct stat status;
    SW_AUTO_FD drained_fd = open_drained(files, item, &status);

    return drained_fd >= 0 && ioctl(fd, FICLONE, drained_fd) == 0;
}

bool
pfs_files_link(const struct pfs_files *files, const struct item *item)
{
    struct stat status;
    SW_AUTO_FD fd = files && files->may_link ? open_drained(files, item, &status) : -1;

    return fd >= 0 && linkat(AT_FDCWD, sw_fd_path(fd, NULL).text, AT_FDCWD, item->path,
                             AT_SYMLINK_FOLLOW) == 0;
}
