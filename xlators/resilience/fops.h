/* The fops that this translator adds to those in xlators/offload. */
#ifndef SW_XLATORS_RESILIENCE_FOPS_H
#define SW_XLATORS_RESILIENCE_FOPS_H

#include "xlators/resilience/resilience.h"

#define RES_DECLARE(fop) SW_FOP(fop) res_##fop;

/* clang-format off */
#define RES_EACH_FOP(X) \
    /* fops.c */ \
    X(open) X(create) X(mknod) X(link) X(unlink) X(rename) X(setattr) X(fsetattr) \
    X(setxattr) X(fsetxattr) X(removexattr) X(fremovexattr) \
    /* messages.c */ \
    X(ipc)
/* clang-format on */

RES_EACH_FOP(RES_DECLARE)

#endif
