/*
 * The option own-brick: a new file goes to a brick on its writer's host.
 *
 * Before it creates files, DHT asks the bricks for their free space, and avoids those that have
 * none. Bricks on other hosts answer that question with none. If all do, DHT places the file by its
 * name as usual. `df` and rebalance get the true figure.
 */
#ifndef SW_XLATORS_BUFFER_TIER_OWN_BRICK_H
#define SW_XLATORS_BUFFER_TIER_OWN_BRICK_H

#include "xlators/buffer/tier/tier.h"

/* Whether that statfs is to find no free space. */
bool tier_own_brick_declines(const call_frame_t *frame, const loc_t *loc, dict_t *xdata);

#endif
