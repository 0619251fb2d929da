#include "lib/buffer/pfs/attributes.h"

#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/common/hash.h"
#include "lib/common/io.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static int
add_xattr(struct sw_attributes *attributes, const char *path, const char *name)
{
    size_t header = strlen(name) + 1 + sizeof(uint32_t);
    char *grown = realloc(attributes->xattrs, attributes->length + header + XATTR_SIZE_MAX);
    if (!grown)
        return -ENOMEM;
    attributes->xattrs = grown;

    char *start = grown + attributes->length;
    int length = sw_check((int)getxattr(path, name, start + header, XATTR_SIZE_MAX));
    if (length < 0)
        return length == -ENODATA ? 0 : length;
    memcpy(stpcpy(start, name) + 1, &(uint32_t){htole32((uint32_t)length)}, sizeof(uint32_t));
    attributes->length += header + (size_t)length;
    return 0;
}

int
sw_attributes_read(int fd, struct sw_attributes *attributes)
{
    struct sw_fd_path path = sw_fd_path(fd, NULL);
    SW_ACT_AS_OWNER(fd);

    *attributes = (struct sw_attributes){0};
    int rc = sw_check(fstat(fd, &attributes->status));
    if (rc < 0 || S_ISLNK(attributes->status.st_mode))
        return rc;

    char *names = malloc(XATTR_LIST_MAX);
    int length = names ? sw_check((int)listxattr(path.text, names, XATTR_LIST_MAX)) : -ENOMEM;
    rc = length < 0 && length != -EOPNOTSUPP ? length : 0;
    for (int at = 0; rc == 0 && at < length; at += (int)strlen(names + at) + 1) {
        if (sw_xattr_is_mirrored(names + at))
            rc = add_xattr(attributes, path.text, names + at);
    }
    free(names);
    /* Not even the owner may read them, and root is squashed. They count as those that cannot be
     * stored. */
    return rc == -EACCES && identity.has_changed ? 0 : rc;
}

void
sw_attributes_clear(struct sw_attributes *attributes)
{
    free(attributes->xattrs);
    attributes->xattrs = NULL;
    attributes->length = 0;
}

bool
sw_attributes_next(const struct sw_attributes *attributes, struct sw_xattr *xattr)
{
    size_t at = xattr->name ? (size_t)(xattr->value - attributes->xattrs) + xattr->length : 0;
    size_t left = attributes->length - at;
    uint32_t length;
    size_t header = left ? strnlen(attributes->xattrs + at, left) + 1 + sizeof(length) : SIZE_MAX;

    if (header > left)
        return false;
    memcpy(&length, attributes->xattrs + at + header - sizeof(length), sizeof(length));
    *xattr = (struct sw_xattr){attributes->xattrs + at, attributes->xattrs + at + header,
                               le32toh(length)};
    return xattr->length <= left - header && sw_xattr_is_mirrored(xattr->name);
}

struct sw_xattr
sw_attributes_find(const struct sw_attributes *attributes, const char *name)
{
    for (struct sw_xattr xattr = {0}; sw_attributes_next(attributes, &xattr);) {
        if (strcmp(xattr.name, name) == 0)
            return xattr;
    }
    return (struct sw_xattr){0};
}

struct sw_xattr_digest
sw_attributes_digest(const struct sw_attributes *attributes)
{
    struct sw_xattr_digest digest = {0};

    for (struct sw_xattr xattr = {0}; sw_attributes_next(attributes, &xattr);) {
        uint64_t hash =
            sw_hash(sw_hash(0, xattr.name, strlen(xattr.name)), xattr.value, xattr.length);
        *(xattr.name[0] == 'u' ? &digest.others : &digest.acls) ^= hash;
    }
    return digest;
}

static int
remove_others(const struct sw_attributes *wanted, const struct sw_attributes *present, int fd)
{
    int rc = 0;

    for (struct sw_xattr xattr = {0}; rc == 0 && sw_attributes_next(present, &xattr);) {
        rc = sw_attributes_find(wanted, xattr.name).name ? 0
                                                         : sw_check(fremovexattr(fd, xattr.name));
        rc = rc == -ENODATA ? 0 : rc;
    }
    return rc;
}

/* An xattr that the target cannot store is skipped, since the source keeps it. */
static int
set_xattr(const struct sw_xattr *xattr, int fd)
{
    struct statvfs fs;
    int rc = sw_check(fsetxattr(fd, xattr->name, xattr->value, xattr->length, 0));

    if (rc == -ENOSPC && fstatvfs(fd, &fs) == 0 && fs.f_bavail > 0)
        rc = -E2BIG; /* ext4 and ldiskfs report too large an xattr as ENOSPC */
    return rc == -EOPNOTSUPP || rc == -E2BIG || rc == -ERANGE ? 0 : rc;
}

int
sw_attributes_write(const struct sw_attributes *attributes, int target_fd)
{
    const struct stat *source = &attributes->status;
    SW_AUTO_ATTRIBUTES present;
    int rc = sw_attributes_read(target_fd, &present);
    if (rc < 0)
        return rc;

    const struct stat *target = &present.status;
    bool changes_owner =
        !sw_pfs_has_owner(target, source->st_uid) || !sw_pfs_has_group(target, source->st_gid);
    bool is_squashed = sw_pfs_traits_of(target_fd).squashes_root;
    bool has_acl = sw_attributes_find(attributes, SW_ACCESS_ACL).name;

    if (is_squashed && target->st_uid == 0) /* which nobody can act as */
        return changes_owner || source->st_mode != target->st_mode ? SW_PFS_OTHER_OWNER : 0;

    SW_IDENTITY_SCOPE identity =
        is_squashed ? sw_identity_assume(target->st_uid, source->st_gid) : (struct sw_identity){0};
    /*
     * Restrict the file to its owner first. Otherwise a new group would get the old group's access,
     * or the group would get the access in a removed ACL's mask.
     */
    if (changes_owner || (!has_acl && sw_attributes_find(&present, SW_ACCESS_ACL).name))
        rc = sw_check(fchmod(target_fd, source->st_mode & target->st_mode & S_IRWXU));
    if (rc == 0 && changes_owner)
        rc = sw_pfs_set_owner(target_fd, source->st_uid, source->st_gid);
    /* All else is still applied: it may take rights away. */
    int owner_rc = rc == SW_PFS_OTHER_OWNER ? rc : 0;
    rc = owner_rc ? 0 : rc;
    if (rc == 0 && is_squashed && (attributes->length > 0 || present.length > 0))
        rc = sw_check(
            fchmod(target_fd, (source->st_mode & target->st_mode & ALLPERMS) | S_IRUSR | S_IWUSR));
    rc = rc < 0 ? rc : remove_others(attributes, &present, target_fd);
    /* ACLs come last: one may take away the write permission that the others need. */
    for (int acls = 0; acls <= 1; acls++) {
        for (struct sw_xattr xattr = {0}; rc == 0 && sw_attributes_next(attributes, &xattr);)
            rc = (xattr.name[0] != 'u') == acls ? set_xattr(&xattr, target_fd) : 0;
    }

    mode_t mode = source->st_mode & ALLPERMS;
    /* Without its ACL, the mode alone could let in those whom the ACL keeps out. */
    if (has_acl && fgetxattr(target_fd, SW_ACCESS_ACL, NULL, 0) < 0)
        mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
    rc = rc < 0 ? rc : sw_check(fchmod(target_fd, mode));
    return rc < 0 ? rc : owner_rc;
}

int
sw_attributes_copy(int source_fd, int target_fd)
{
    SW_AUTO_ATTRIBUTES attributes;
    int rc = sw_attributes_read(source_fd, &attributes);

    return rc < 0 ? rc : sw_attributes_write(&attributes, target_fd);
}
