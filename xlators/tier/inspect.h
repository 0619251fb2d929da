/* Keeping the tier out of sight in the attributes that clients read. */
#ifndef TIER_INSPECT_H
#define TIER_INSPECT_H

#include "xlators/tier/file.h"

/* Adds the blocks that are on the PFS: cp, rebalance and self-heal skip what looks sparse. */
void tier_count_blocks(const struct sw_record *record, struct iatt *status);
void tier_fix_blocks(struct tier *tier, struct iatt *status);

/* Removes the record from a dictionary, on its way in either direction. Returns the dictionary. */
dict_t *tier_shield(dict_t *dict);

#endif
