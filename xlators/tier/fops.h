/* The file operations that the translator takes part in. */
#ifndef TIER_FOPS_H
#define TIER_FOPS_H

#include "xlators/tier/tier.h"

/* Passes an operation to storage/posix. Uses the caller's `frame` and `this`. */
#define TIER_WIND(fop, callback, cookie, ...)                                                      \
    STACK_WIND_COOKIE(frame, callback, cookie, FIRST_CHILD(this), FIRST_CHILD(this)->fops->fop,    \
                      __VA_ARGS__)

/* Declares tier_FOP with the signature that Gluster gives FOP. */
#define TIER_DECLARE(fop) __typeof__(*(fop_##fop##_t)NULL) tier_##fop;

/* clang-format off */
#define TIER_EACH_FOP(X) \
    /* data.c */ \
    X(readv) X(writev) X(fsync) X(truncate) X(ftruncate) X(fallocate) X(discard) X(zerofill) \
    X(seek) X(rchecksum) X(put) X(copy_file_range) X(open) X(create) X(flush) \
    /* names.c */ \
    X(unlink) X(rmdir) X(rename) X(link) X(mkdir) X(symlink) X(mknod) \
    /* attributes.c */ \
    X(setattr) X(fsetattr) X(setxattr) X(fsetxattr) X(removexattr) X(fremovexattr) \
    X(xattrop) X(fxattrop) \
    /* inspect.c */ \
    X(lookup) X(stat) X(fstat) X(readdirp) X(getxattr) X(fgetxattr) X(statfs)
/* clang-format on */

TIER_EACH_FOP(TIER_DECLARE)

/* Whether the entry would collide with the PFS's hidden directory. */
bool tier_is_reserved(const loc_t *loc);

#endif
