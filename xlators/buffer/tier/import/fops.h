/* The fops that may have to wait until the volume has caught up with the PFS. */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_FOPS_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_FOPS_H

#include "xlators/buffer/tier/fops.h"

#define TIER_DECLARE_IMPORT(fop) SW_FOP(fop) tier_import_##fop;

/* clang-format off */
#define TIER_EACH_IMPORT_FOP(X) \
    /* lookup.c, listing.c, open.c */ \
    X(lookup) X(opendir) X(readdirp) X(open) \
    /* create.c */ \
    X(mkdir) X(symlink) \
    /* change_fops.c */ \
    X(unlink) X(rename) X(link) X(truncate) \
    X(setattr) X(fsetattr) X(fremovexattr)

/* These are reached through those of stripe/fops.h. */
#define TIER_EACH_INNER_IMPORT_FOP(X) X(mknod) X(setxattr) X(fsetxattr) X(removexattr)
/* clang-format on */

TIER_EACH_IMPORT_FOP(TIER_DECLARE_IMPORT)
TIER_EACH_INNER_IMPORT_FOP(TIER_DECLARE_IMPORT)

int tier_import_releasedir(xlator_t *this, fd_t *fd);

#endif
