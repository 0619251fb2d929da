/* The tier's part in the attributes that clients read. */
#ifndef SW_XLATORS_BUFFER_TIER_ATTRIBUTE_REPLIES_H
#define SW_XLATORS_BUFFER_TIER_ATTRIBUTE_REPLIES_H

#include "xlators/buffer/tier/file.h"

/* Adds the blocks that are on the PFS. */
void tier_count_blocks(const struct sw_record *record, struct iatt *status);

/* For sw_offload_ops. */
void tier_add_blocks(xlator_t *this, struct iatt *status);
bool tier_is_whole(xlator_t *this, struct sw_gfid gfid);
bool tier_answer(call_frame_t *frame, const inode_t *inode, const char *name);

#endif
