/* What the volume and the PFS tree share of an object's attributes: owner, mode, ACLs, user xattrs.
 */
#ifndef SW_BUFFER_PFS_ATTRIBUTES_H
#define SW_BUFFER_PFS_ATTRIBUTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define SW_ACCESS_ACL "system.posix_acl_access"

struct sw_attributes {
    struct stat status;
    char *xattrs; /* for each: its name, a zero byte, four bytes of length, and its value */
    size_t length;
};

#define SW_AUTO_ATTRIBUTES __attribute__((cleanup(sw_attributes_clear))) struct sw_attributes

struct sw_xattr {
    const char *name;
    const char *value;
    size_t length;
};

/* Equal for equal xattrs, in any order, and 0 for none. */
struct sw_xattr_digest {
    uint64_t acls;
    uint64_t others;
};

/* The descriptor may have been opened with O_PATH. */
int sw_attributes_read(int fd, struct sw_attributes *attributes);
void sw_attributes_clear(struct sw_attributes *attributes);

/* Steps from an xattr to the next, or from a zeroed one to the first. Damage ends the list. */
bool sw_attributes_next(const struct sw_attributes *attributes, struct sw_xattr *xattr);

/* The name is NULL if there is none. */
struct sw_xattr sw_attributes_find(const struct sw_attributes *attributes, const char *name);
struct sw_xattr_digest sw_attributes_digest(const struct sw_attributes *attributes);

/* At no moment does the target grant access that it grants neither before nor after. */
int sw_attributes_write(const struct sw_attributes *attributes, int target_fd);
int sw_attributes_copy(int source_fd, int target_fd);

#endif
