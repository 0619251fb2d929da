#include "daemons/staging/volume/volume.h"

#include "lib/resilience/protocol.h"
#include "lib/staging/npy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/xattr.h>

#define GROUP_MODE (S_IRWXU | S_IRGRP | S_IXGRP)
#define OPEN_MODE (GROUP_MODE | S_IROTH | S_IXOTH)
#define DURABLE_LINK ".durable"

bool
store_fail(GError **error, int rc, const char *action)
{
    g_autofree char *shown = sw_printable(broker.mount);

    return broker_fail(error, rc == -ENOSPC || rc == -EDQUOT ? -rc : EIO,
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
store_open_child(int parent_fd, const char *name, bool create)
{
    return parent_fd < 0 ? parent_fd : enter(parent_fd, name, create ? OPEN_MODE : 0);
}

int
store_open_root(bool create)
{
    SW_AUTO_FD mount_fd = sw_check(open(broker.mount, O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat mount;
    struct stat above;
    struct stat status;

    if (mount_fd < 0 || fstat(mount_fd, &mount) < 0 || fstatat(mount_fd, "..", &above, 0) < 0 ||
        (broker.is_mount_point && mount.st_dev == above.st_dev))
        return -ENOMEDIUM;
    SW_AUTO_FD fd = store_open_child(mount_fd, STAGING_DIRECTORY, create);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    if (rc == 0 && (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH))))
        rc = -EPERM;
    return rc < 0 ? rc : sw_steal(&fd);
}

int
store_open_group(uint32_t group, bool create)
{
    g_autofree char *name = g_strdup_printf("%" PRIu32, group);
    SW_AUTO_FD all_fd = store_open_root(create);
    SW_AUTO_FD fd = all_fd < 0 ? all_fd : enter(all_fd, name, create ? GROUP_MODE : 0);
    struct stat status;
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    if (rc == 0 && status.st_gid != group)
        rc = sw_check(fchown(fd, geteuid(), group));
    return rc < 0 ? rc : sw_steal(&fd);
}

int
store_open_variable(const struct key *key, bool create)
{
    SW_AUTO_FD group_fd = store_open_group(key_group(key), create);

    return store_open_child(group_fd, strchr(key->text, '/') + 1, create);
}

/* FUSE does not pass a lock on a directory to the servers, so the lock is on a file in it. */
int
store_lock(int directory_fd)
{
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    SW_AUTO_FD fd = sw_check(openat(directory_fd, ".lock", flags, S_IRUSR | S_IWUSR));

    if (fd == -EEXIST || fd == -ESTALE) /* another node made it at the same time */
        fd = sw_check(openat(directory_fd, ".lock", flags, S_IRUSR | S_IWUSR));
    int rc = fd < 0 ? fd : sw_check(TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)));
    return rc < 0 ? rc : sw_steal(&fd);
}

bool
store_parse_version(const char *name, const char *suffix, uint64_t *version)
{
    char *end;

    *version = strtoull(name, &end, 10);
    return g_ascii_isdigit(*name) && strcmp(end, suffix) == 0;
}

char *
store_path(const struct version_ref *ref)
{
    return g_strdup_printf("%s/" STAGING_DIRECTORY "/%s/%" PRIu64, broker.mount, ref->key.text,
                           ref->version);
}

int
store_open_version(const struct version_ref *ref, GError **error)
{
    g_autofree char *name = g_strdup_printf("%" PRIu64, ref->version);
    struct metadata metadata;
    int rc = metadata_claim(&ref->key, &ref->metadata, false, &metadata);

    if (rc == 0 && !metadata_match(&metadata, &ref->metadata)) {
        broker_fail(error, EAGAIN, "the variable was deleted and created again during the put");
        return -EAGAIN;
    }
    SW_AUTO_FD variable_fd = rc < 0 ? rc : store_open_variable(&ref->key, false);
    int fd = store_open_child(variable_fd, name, true);
    if (fd < 0)
        store_fail(error, fd, "make a directory");
    return fd;
}

uint64_t
store_offset(uint32_t type, const struct spillway_box *box)
{
    return sw_npy_header(type, box).length;
}

static char *
path_in(const struct version_ref *ref, const char *name)
{
    g_autofree char *directory = store_path(ref);

    return g_build_filename(directory, name, NULL);
}

char *
store_piece_path(const struct version_ref *ref, const struct piece_record *record)
{
    return path_in(ref, sw_piece_name(record->timestamp, &record->box).text);
}

int
store_remove_unfinished(int directory_fd, const char *name)
{
    SW_AUTO_FD fd = sw_check(openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));

    if (fd >= 0 && fchmod(fd, 0) == 0)
        (void)fsync(fd);
    sw_close(&fd);
    return ignore_missing(sw_check(unlinkat(directory_fd, name, 0)));
}

bool
store_mark_durable(const struct version_ref *ref, GError **error)
{
    g_autofree char *path = path_in(ref, DURABLE_LINK);
    int rc = ignore_missing(sw_check(symlink("1", path)));

    return rc == 0 || rc == -EEXIST || store_fail(error, rc, "mark a version as durable");
}

bool
store_is_durable(const struct version_ref *ref)
{
    g_autofree char *path = path_in(ref, DURABLE_LINK);
    struct stat status;
    int rc = sw_check(lstat(path, &status));

    return rc == 0 || ignore_missing(rc) < 0; /* in doubt, spare it */
}

/* Asks the volume's encoders whether it has enough bricks for the code. */
static bool
check_class(struct sw_code code, GError **error)
{
    g_autofree char *question =
        g_strconcat(SW_PROTECT_PREFIX "check.", sw_code_text(code).text, NULL);
    char text[2048] = "";
    int rc = sw_check((int)getxattr(broker.mount, question, text, sizeof(text) - 1));
    g_autoptr(json_t) answer = rc < 0 ? NULL : json_loads(text, 0, NULL);

    if (rc == -ENODATA || rc == -EOPNOTSUPP)
        return broker_fail(error, EINVAL, "the volume has no resilience, and so no classes");
    if (!answer)
        return broker_fail(error, EIO, "spillwayd does not answer on the volume's servers");
    return !json_object_get(answer, "error") ||
           broker_fail(error, EINVAL, "%s", sw_json_text(answer, "error"));
}

bool
store_set_class(const struct key *key, const char *text, GError **error)
{
    bool inherits = g_ascii_strcasecmp(text, "inherit") == 0;
    struct sw_code code = {0};

    if (!inherits && sw_code_parse(text, &code) < 0)
        return broker_fail(error, EINVAL, "a class is inherit, " SW_CODE_EXPECTED);
    if (!check_class(code, error))
        return false;

    struct sw_class_text class = sw_class_text(code);
    SW_AUTO_FD fd = store_open_variable(key, false);
    int rc =
        fd < 0
            ? fd
            : sw_check(inherits ? fremovexattr(fd, SW_CLASS_XATTR)
                                : fsetxattr(fd, SW_CLASS_XATTR, class.text, strlen(class.text), 0));
    return rc == 0 || rc == -ENODATA || store_fail(error, rc, "set a class");
}
