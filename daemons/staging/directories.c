#include "daemons/staging/directories.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#define GROUP_MODE (S_IRWXU | S_IRGRP | S_IXGRP)
#define OPEN_MODE (GROUP_MODE | S_IROTH | S_IXOTH)

bool
refuse_store(GError **error, int rc, const char *action)
{
    g_autofree char *shown = sw_printable(staged.mount);

    return refuse(error, rc == -ENOSPC || rc == -EDQUOT ? -rc : EIO,
                  "cannot %s in %s/" STAGING_DIRECTORY ": %s", action, shown,
                  rc == -ENOMEDIUM ? "the volume is not mounted"
                  : rc == -EPERM   ? "it must be root's, and root must not be squashed"
                                   : g_strerror(-rc));
}

static int
enter(int parent_fd, const char *name, mode_t mode)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = sw_check(openat(parent_fd, name, flags));

    if (fd != -ENOENT || mode == 0)
        return fd;
    int rc = sw_ensure_directory(parent_fd, name, mode);
    return rc < 0 ? rc : sw_check(openat(parent_fd, name, flags));
}

int
directory_enter(int parent_fd, const char *name, bool create)
{
    return parent_fd < 0 ? parent_fd : enter(parent_fd, name, create ? OPEN_MODE : 0);
}

int
directory_of_all(bool create)
{
    SW_AUTO_FD mount_fd = sw_check(open(staged.mount, O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat mount;
    struct stat above;
    struct stat status;

    if (mount_fd < 0 || fstat(mount_fd, &mount) < 0 || fstatat(mount_fd, "..", &above, 0) < 0 ||
        mount.st_dev == above.st_dev)
        return -ENOMEDIUM;
    SW_AUTO_FD fd = directory_enter(mount_fd, STAGING_DIRECTORY, create);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    if (rc == 0 && (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH))))
        rc = -EPERM;
    return rc < 0 ? rc : sw_steal(&fd);
}

int
directory_of_group(uint32_t group, bool create)
{
    g_autofree char *name = g_strdup_printf("%" PRIu32, group);
    SW_AUTO_FD all_fd = directory_of_all(create);
    SW_AUTO_FD fd = all_fd < 0 ? all_fd : enter(all_fd, name, create ? GROUP_MODE : 0);
    struct stat status;
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    if (rc == 0 && status.st_gid != group)
        rc = sw_check(fchown(fd, 0, group));
    return rc < 0 ? rc : sw_steal(&fd);
}

int
directory_of(const struct key *key, bool create)
{
    SW_AUTO_FD group_fd = directory_of_group(key_group(key), create);

    return directory_enter(group_fd, strchr(key->text, '/') + 1, create);
}

/* FUSE keeps a lock on a directory to one node, so the lock is on a file in it. */
int
directory_lock(int directory_fd)
{
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    SW_AUTO_FD fd = sw_check(openat(directory_fd, ".lock", flags, S_IRUSR | S_IWUSR));

    if (fd == -EEXIST || fd == -ESTALE) /* another node made it at the same time */
        fd = sw_check(openat(directory_fd, ".lock", flags, S_IRUSR | S_IWUSR));
    int rc = fd < 0 ? fd : sw_check(TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)));
    return rc < 0 ? rc : sw_steal(&fd);
}

char *
version_name(uint64_t version)
{
    return g_strdup_printf("%" PRIu64, version);
}

bool
version_parse(const char *name, const char *suffix, uint64_t *version)
{
    char *end;

    *version = strtoull(name, &end, 10);
    return g_ascii_isdigit(*name) && strcmp(end, suffix) == 0;
}

int
unless_gone(int rc)
{
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}
