/* Which objects have journal entries that the PFS tree has yet to follow. */
#ifndef SW_XLATORS_BUFFER_TIER_PENDING_H
#define SW_XLATORS_BUFFER_TIER_PENDING_H

#include "xlators/buffer/tier/tier.h"

/* Borrows the journal's descriptor. */
struct tier_pending *tier_pending_create(xlator_t *this, int journal_fd);
void tier_pending_destroy(struct tier_pending *pending);

/* Call this once the entry is in the journal, and before its operation. */
int tier_pending_add(struct tier_pending *pending, struct sw_gfid gfid, uint64_t sequence);
bool tier_pending_has(struct tier_pending *pending, struct sw_gfid gfid);

/* Frees the memory of some entries that the replayer has removed. */
void tier_pending_prune(struct tier_pending *pending);

#endif
