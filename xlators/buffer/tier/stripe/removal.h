/*
 * Before a striped file loses its last name, its brick leaves a copy of its layout in
 * SW_BRICK_REMOVED. A mover removes the stripe files by that, once the file is gone and closed. So
 * no client's death can leave them behind.
 */
#ifndef SW_XLATORS_BUFFER_TIER_STRIPE_REMOVAL_H
#define SW_XLATORS_BUFFER_TIER_STRIPE_REMOVAL_H

#include "xlators/buffer/tier/file.h"

/* Also after each new stripe of a file that has lost a name while open. If it fails, `fsck` finds
 * the stripes. */
void tier_removal_record(struct tier_file *file);

bool tier_removal_is_pending(const struct tier *tier, struct sw_gfid gfid);

/* The file is neither named nor open. */
void tier_removal_announce(struct tier_file *file);

#endif
