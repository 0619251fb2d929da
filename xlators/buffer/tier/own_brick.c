#include "xlators/buffer/tier/own_brick.h"

#include "xlators/buffer/tier/lease/listener.h"
#include "xlators/buffer/tier/lease/replica.h"

/* AFR reports its fullest replica, and one of them is always on another host.
 * A striped file is to be on all bricks. */
bool
tier_own_brick_declines(const call_frame_t *frame, const loc_t *loc, dict_t *xdata)
{
    const struct tier *tier = frame->this->private;

    return tier->own_brick && !tier->has_shard_directory && frame->root->pid >= 0 && xdata &&
           dict_get_sizen(xdata, GF_INTERNAL_IGNORE_DEEM_STATFS) && loc->inode &&
           tier_listener_is_from_elsewhere(frame) && tier_replica_count(tier, loc->inode) == 1;
}
