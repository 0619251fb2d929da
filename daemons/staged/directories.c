#include "daemons/staged/directories.h"

#include "lib/base/units.h"

#include <fcntl.h>
#include <inttypes.h>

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

static int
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
traits_write(int directory_fd, const struct traits *traits)
{
    g_autofree char *text =
        g_strdup_printf("1 %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu64, traits->owner,
                        traits->type, traits->dimensions, traits->keep);
    g_autofree char *draft = g_strdup_printf(TRAITS_LINK ".%016" PRIx64, sw_random_id());
    int rc = sw_check(symlinkat(text, directory_fd, draft));

    return rc < 0 ? rc : sw_check(renameat(directory_fd, draft, directory_fd, TRAITS_LINK));
}

int
traits_read(int directory_fd, struct traits *traits)
{
    char text[96];
    uint64_t fields[4] = {0};
    int rc = sw_read_link(directory_fd, TRAITS_LINK, text, sizeof(text));
    if (rc < 0)
        return rc;

    const char *rest = text[0] == '1' ? text + 1 : NULL;
    for (size_t i = 0; i < SW_COUNT(fields); i++)
        rest = sw_parse_field(rest, i < 3 ? UINT32_MAX : UINT64_MAX, &fields[i]);
    *traits =
        (struct traits){(uint32_t)fields[0], (uint32_t)fields[1], (uint32_t)fields[2], fields[3]};
    return rest && !*rest && (traits->type == 0 || sw_type_of(traits->type)) ? 0 : -EBADMSG;
}

int
directory_of(const struct key *key, const struct traits *traits)
{
    struct traits stored = {0};
    SW_AUTO_FD group_fd = directory_of_group(key_group(key), traits != NULL);
    SW_AUTO_FD fd = directory_enter(group_fd, strchr(key->text, '/') + 1, traits != NULL);
    int rc = fd < 0 || !traits ? MIN(fd, 0) : traits_read(fd, &stored);

    if (fd >= 0 && traits && (rc == -ENOENT || (rc == 0 && stored.type == 0 && traits->type != 0)))
        rc = traits_write(fd, traits);
    return rc < 0 ? rc : sw_steal(&fd);
}
