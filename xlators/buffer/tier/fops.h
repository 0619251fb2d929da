/* The file operations that the translator adds to those of every keeper. */
#ifndef SW_XLATORS_BUFFER_TIER_FOPS_H
#define SW_XLATORS_BUFFER_TIER_FOPS_H

#include "xlators/buffer/tier/file.h"

#define TIER_DECLARE(fop) SW_FOP(fop) tier_##fop;

/* clang-format off */
#define TIER_EACH_FOP(X) \
    /* opening.c */ \
    X(open) X(create) X(flush) \
    /* names.c */ \
    X(unlink) X(rmdir) X(rename) X(link) X(mkdir) X(symlink) X(mknod) \
    /* attributes.c */ \
    X(setattr) X(fsetattr) X(setxattr) X(fsetxattr) X(removexattr) X(fremovexattr) \
    /* inspect.c */ \
    X(statfs)
/* clang-format on */

TIER_EACH_FOP(TIER_DECLARE)

/* Whether the entry would collide with the PFS's hidden directory. */
bool tier_is_reserved(const loc_t *loc);

#endif
