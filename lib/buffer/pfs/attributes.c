#include "lib/buffer/pfs/attributes.h"

#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/common/io.h"

#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"

/* Calls visit for each attribute of fd that the PFS tree carries. */
static int
each_mirrored(int fd, int (*visit)(const char *name, int source_fd, int target_fd), int source_fd,
              int target_fd)
{
    char *names = malloc(XATTR_LIST_MAX);
    int length = names ? sw_check((int)flistxattr(fd, names, XATTR_LIST_MAX)) : -ENOMEM;
    int rc = length < 0 && length != -EOPNOTSUPP ? length : 0;

    for (int at = 0; rc == 0 && at < length; at += (int)strlen(names + at) + 1) {
        if (sw_xattr_is_mirrored(names + at))
            rc = visit(names + at, source_fd, target_fd);
    }
    free(names);
    return rc;
}

static int
remove_if_absent(const char *name, int source_fd, int target_fd)
{
    if (fgetxattr(source_fd, name, NULL, 0) >= 0 || errno != ENODATA)
        return 0;
    int rc = sw_check(fremovexattr(target_fd, name));
    return rc == -ENODATA ? 0 : rc;
}

/* An xattr that the PFS cannot store is skipped, since the brick keeps the original. */
static int
copy_one(const char *name, int source_fd, int target_fd)
{
    char *value = malloc(XATTR_SIZE_MAX);
    struct statvfs fs;
    int rc = value ? sw_check((int)fgetxattr(source_fd, name, value, XATTR_SIZE_MAX)) : -ENOMEM;

    rc = rc < 0 ? rc : sw_check(fsetxattr(target_fd, name, value, (size_t)rc, 0));
    free(value);
    if (rc == -ENOSPC && fstatvfs(target_fd, &fs) == 0 && fs.f_bavail > 0)
        rc = -E2BIG; /* ext4 and ldiskfs report too large an xattr as ENOSPC */
    return rc == -ENODATA || rc == -EOPNOTSUPP || rc == -E2BIG || rc == -ERANGE ? 0 : rc;
}

int
sw_attributes_copy(int source_fd, int target_fd)
{
    struct stat source;
    struct stat target;

    if (fstat(source_fd, &source) < 0 || fstat(target_fd, &target) < 0)
        return sw_check(-1);
    bool changes_owner = source.st_uid != target.st_uid || source.st_gid != target.st_gid;
    bool has_acl = fgetxattr(source_fd, ACCESS_ACL, NULL, 0) > 0;
    int rc = 0;

    /*
     * Restrict the file to its owner first. Otherwise a new group would get the old group's access,
     * or the group would get the access in a removed ACL's mask.
     */
    if (changes_owner || (!has_acl && fgetxattr(target_fd, ACCESS_ACL, NULL, 0) > 0))
        rc = sw_check(fchmod(target_fd, source.st_mode & target.st_mode & S_IRWXU));
    if (rc == 0 && changes_owner)
        rc = sw_check(fchown(target_fd, source.st_uid, source.st_gid));
    rc = rc < 0 ? rc : each_mirrored(target_fd, remove_if_absent, source_fd, target_fd);
    rc = rc < 0 ? rc : each_mirrored(source_fd, copy_one, source_fd, target_fd);

    mode_t mode = source.st_mode & ALLPERMS;
    /* Without its ACL, the mode alone could let in those whom the ACL keeps out. */
    if (has_acl && fgetxattr(target_fd, ACCESS_ACL, NULL, 0) < 0)
        mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
    return rc < 0 ? rc : sw_check(fchmod(target_fd, mode));
}
