#include "lib/buffer/pfs/projects.h"

#include "lib/buffer/pfs/hidden_directory.h"

#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

struct sw_project
sw_project_of(int fd)
{
    struct fsxattr found = {0};
    bool is_supported = ioctl(fd, FS_IOC_FSGETXATTR, &found) == 0;

    return (struct sw_project){is_supported, found.fsx_xflags & FS_XFLAG_PROJINHERIT,
                               found.fsx_projid};
}

int
sw_project_set(int fd, struct sw_project project)
{
    struct fsxattr found = {0};

    if (ioctl(fd, FS_IOC_FSGETXATTR, &found) < 0)
        return -EXDEV; /* as over NFS, where only the server knows of projects */

    struct fsxattr wanted = found;
    wanted.fsx_projid = project.id;
    wanted.fsx_xflags &= ~(uint32_t)FS_XFLAG_PROJINHERIT;
    wanted.fsx_xflags |= project.is_inherited ? FS_XFLAG_PROJINHERIT : 0;
    int rc = wanted.fsx_projid == found.fsx_projid && wanted.fsx_xflags == found.fsx_xflags
                 ? 0
                 : sw_check(ioctl(fd, FS_IOC_FSSETXATTR, &wanted));
    return rc == -ENOSPC ? -EDQUOT : rc;
}

static int
stop_inheritance(int hidden_fd, const char *path)
{
    SW_AUTO_FD fd = sw_pfs_open_directory(hidden_fd, sw_pfs_parent_path(path).text);

    return fd < 0 ? fd : sw_project_set(fd, (struct sw_project){.id = sw_project_of(fd).id});
}

struct change {
    uint32_t old_id;
    uint32_t new_id;
    unsigned depth;
};

static int join(int directory_fd, const char *path, struct change change);

static int
join_below(int directory_fd, const char *name, void *change)
{
    int rc = join(directory_fd, name, *(struct change *)change);

    return rc == -ENOENT || rc == -EXDEV ? 0 : rc;
}

/* A directory comes after its contents, so that a move which is interrupted is refused again. */
static int
join(int directory_fd, const char *path, struct change change)
{
    struct stat status;
    int rc = change.depth > SW_MAX_DEPTH ? -ELOOP : sw_pfs_stat(directory_fd, path, &status);
    if (rc < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return rc < 0 ? rc : -EXDEV;

    SW_AUTO_FD fd = sw_pfs_open_name(directory_fd, path, O_RDONLY | O_NONBLOCK);
    uint32_t id = sw_project_of(fd).id;
    if (fd < 0 || (change.depth > 0 && id != change.old_id))
        return fd < 0 ? fd : 0;
    if (S_ISDIR(status.st_mode))
        rc = sw_pfs_each_name(fd, ".", join_below,
                              &(struct change){id, change.new_id, change.depth + 1});
    return rc < 0 ? rc
                  : sw_project_set(fd, (struct sw_project){.is_inherited = S_ISDIR(status.st_mode),
                                                           .id = change.new_id});
}

int
sw_project_prepare_move(int from_fd, const char *from, int to_fd, const char *to)
{
    if (strchr(to, '/'))
        return stop_inheritance(to_fd, to);

    struct sw_project project = sw_project_of(to_fd);
    int rc = strchr(from, '/') ? stop_inheritance(from_fd, from) : 0; /* for an exchange */
    return rc < 0 || !project.is_inherited
               ? rc
               : join(from_fd, from, (struct change){.new_id = project.id});
}
