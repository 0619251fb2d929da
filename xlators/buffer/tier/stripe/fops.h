/* The calls by which clients, movers and self-heal read and change layouts and labels. */
#ifndef SW_XLATORS_BUFFER_TIER_STRIPE_FOPS_H
#define SW_XLATORS_BUFFER_TIER_STRIPE_FOPS_H

#include "xlators/buffer/tier/file.h"

/* Each of these does its own part, and leaves the rest to the fop of import/fops.h. */
SW_FOP(fsetxattr) tier_stripe_fsetxattr;
SW_FOP(setxattr) tier_stripe_setxattr;
SW_FOP(removexattr) tier_stripe_removexattr;
SW_FOP(mknod) tier_stripe_mknod;

/* Adds the status of a stripe file to the reply, if that is asked for. */
SW_FOP(fstat) tier_stripe_fstat;

/* Ends a call that has set a layout's xattrs. The cookie is the inode. */
SW_CALLBACK(setxattr) tier_stripe_on_layout_set;

/* As tier_offload_answer. */
bool tier_stripe_answer(call_frame_t *frame, const inode_t *inode, const char *name);

/* For sw_offload_ops. */
void tier_stripe_complete_xattrs(xlator_t *this, const struct iatt *status, dict_t *xattrs);

#endif
