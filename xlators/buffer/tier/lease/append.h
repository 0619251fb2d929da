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
bool tier_append_take_barrier(struct tier *tier, call_stub_t *stub);

/*
 * For each write: whether it is a holder's append. That must have the file to itself, and is
 * cancelled by any other write since the barrier, which may be the first part of a larger append.
 */
bool __tier_append_classify(struct tier_file *file, const call_frame_t *frame);

#endif
