#ifndef SW_XLATORS_LAYOUT_FOPS_H
#define SW_XLATORS_LAYOUT_FOPS_H

#include "xlators/common/calls.h"

/* clang-format off */
#define LAYOUT_EACH_FOP(X) \
    /* reads.c */ \
    X(readv) X(getxattr) X(fgetxattr) \
    /* changes.c */ \
    X(writev) X(truncate) X(ftruncate) X(fallocate) X(discard) X(zerofill) X(open) X(create) \
    X(unlink) X(rename)
/* clang-format on */

#define LAYOUT_DECLARE_FOP(fop) SW_FOP(fop) layout_##fop;
LAYOUT_EACH_FOP(LAYOUT_DECLARE_FOP)

#endif
