/*
 * The fops that the translator adds to those of xlators/offload. Most are reached through one of
 * import/fops.h, which first has the volume catch up with the PFS.
 */
#ifndef SW_XLATORS_BUFFER_TIER_FOPS_H
#define SW_XLATORS_BUFFER_TIER_FOPS_H

#include "xlators/buffer/tier/file.h"

#define TIER_DECLARE(fop) SW_FOP(fop) tier_##fop;

/* clang-format off */
#define TIER_EACH_FOP(X) \
    /* open_fops.c */ \
    X(open) X(create) X(flush) \
    /* name_fops.c */ \
    X(unlink) X(rmdir) X(rename) X(link) X(mkdir) X(symlink) X(mknod) \
    /* attribute_fops.c */ \
    X(setattr) X(fsetattr) X(setxattr) X(fsetxattr) X(removexattr) X(fremovexattr) \
    /* attribute_replies.c */ \
    X(statfs)
/* clang-format on */

TIER_EACH_FOP(TIER_DECLARE)

/* For sw_offload_ops, in attribute_replies.c. */
void tier_offload_add_blocks(xlator_t *this, struct iatt *status);
bool tier_offload_correct_status(xlator_t *this, struct iatt *status);
bool tier_offload_is_whole(xlator_t *this, struct sw_gfid gfid);
bool tier_offload_answer(call_frame_t *frame, const inode_t *inode, const char *name);

/* Whether the name would collide with the PFS's hidden directory. */
bool tier_is_reserved(const loc_t *loc);

#endif
