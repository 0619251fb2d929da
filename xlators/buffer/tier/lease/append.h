/*
 * O_APPEND. Unlike a write at an offset, an append cannot be made again in doubt, and must not mix
 * with another. So the brick receives all of its bytes first, and then makes one ordinary write.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_APPEND_H
#define SW_XLATORS_BUFFER_TIER_LEASE_APPEND_H

#include "xlators/buffer/tier/lease/lease.h"

/* Serves SW_LEASE_APPEND. Fails only if the connection does. */
int tier_append(struct tier_lease *lease, uint64_t length);

/* Answers the fop if it is a holder's barrier: see SW_LEASE_BARRIER_OFFSET. */
bool tier_append_take_barrier(call_stub_t *stub);

#endif
