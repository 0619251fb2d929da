#include "cli/copy/attributes.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

static void
limit_to_caller(const struct item *item, struct stat *status)
{
    if (geteuid() == 0)
        return;
    if (status->st_uid != geteuid()) {
        status->st_uid = geteuid();
        status->st_mode &= ~(mode_t)S_ISUID;
    }
    if (status->st_gid != getegid() && !group_member(status->st_gid)) {
        status->st_gid = item->parent ? item->parent->group : getegid();
        status->st_mode &= ~(mode_t)(S_ISGID | (S_IRWXG & ~(status->st_mode << 3)));
    }
}

int
attributes_wanted(const struct item *item, struct sw_attributes *wanted)
{
    *wanted = (struct sw_attributes){item->status};
    if (!item->source)
        return 0;

    /* A link that the user has named stands for its target. */
    SW_AUTO_FD fd = sw_check(
        open(item->source, O_PATH | O_CLOEXEC | (S_ISLNK(item->status.st_mode) ? O_NOFOLLOW : 0)));
    int rc = fd < 0 ? fd : sw_attributes_read(fd, wanted);

    if (rc == 0 && (wanted->status.st_mode & S_IFMT) != (item->status.st_mode & S_IFMT))
        rc = -ESTALE;
    limit_to_caller(item, &wanted->status);
    return rc;
}

bool
attributes_come_with_creation(const struct item *item, const struct sw_attributes *wanted)
{
    const struct stat *status = &wanted->status;

    return !item->source || (wanted->length == 0 && !item->parent->has_default_acl &&
                             status->st_uid == geteuid() && status->st_gid == item->parent->group &&
                             (status->st_mode & (S_ISUID | S_ISGID | S_ISVTX | S_IRUSR |
                                                 S_IWUSR)) == (S_IRUSR | S_IWUSR));
}

bool
attributes_have_same_time(const struct stat *source, const struct stat *copy)
{
    return source->st_mtim.tv_sec == copy->st_mtim.tv_sec &&
           (source->st_mtim.tv_nsec == copy->st_mtim.tv_nsec || copy->st_mtim.tv_nsec == 0);
}

static bool
have_same_rights(const struct sw_attributes *a, const struct sw_attributes *b)
{
    struct sw_xattr_digest first = sw_attributes_digest(a);
    struct sw_xattr_digest second = sw_attributes_digest(b);

    return a->status.st_mode == b->status.st_mode && a->status.st_uid == b->status.st_uid &&
           a->status.st_gid == b->status.st_gid && first.acls == second.acls &&
           first.others == second.others;
}

bool
attributes_are_present(const struct sw_attributes *wanted, const char *path)
{
    SW_AUTO_FD fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    SW_AUTO_ATTRIBUTES present = {0};

    return fd >= 0 && sw_attributes_read(fd, &present) == 0 && have_same_rights(wanted, &present) &&
           attributes_have_same_time(&wanted->status, &present.status);
}

int
attributes_apply_times(const struct stat *wanted, int fd)
{
    return sw_check(futimens(fd, (struct timespec[]){wanted->st_atim, wanted->st_mtim}));
}

int
attributes_apply(const struct sw_attributes *wanted, int fd)
{
    SW_AUTO_ATTRIBUTES present;
    int rc = sw_attributes_read(fd, &present);

    if (rc == 0 && !have_same_rights(wanted, &present)) {
        /* Changing a user attribute takes write permission. */
        if (!(present.status.st_mode & S_IWUSR))
            rc = sw_check(fchmod(fd, (present.status.st_mode & ALLPERMS) | S_IWUSR));
        rc = rc < 0 ? rc : sw_attributes_write(wanted, fd);
    }
    return rc < 0 ? rc : attributes_apply_times(&wanted->status, fd);
}

int
attributes_apply_by_name(const struct sw_attributes *wanted, const char *path)
{
    const struct stat *status = &wanted->status;
    struct sw_xattr acl = sw_attributes_find(wanted, SW_ACCESS_ACL);
    int rc = sw_check(lchown(path, status->st_uid, status->st_gid));

    if (rc == 0 && !S_ISLNK(status->st_mode)) {
        rc = sw_check(acl.name ? lsetxattr(path, acl.name, acl.value, acl.length, 0)
                               : lremovexattr(path, SW_ACCESS_ACL));
        rc = rc == -ENODATA || rc == -EOPNOTSUPP ? 0 : rc;
        rc = rc < 0 ? rc : sw_check(chmod(path, status->st_mode & ALLPERMS));
    }
    return rc < 0 ? rc
                  : sw_check(utimensat(AT_FDCWD, path,
                                       (struct timespec[]){status->st_atim, status->st_mtim},
                                       AT_SYMLINK_NOFOLLOW));
}
