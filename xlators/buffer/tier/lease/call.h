/* The fops that a lease's thread winds, one at a time, on its holder's descriptor. */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_CALL_H
#define SW_XLATORS_BUFFER_TIER_LEASE_CALL_H

#include "xlators/buffer/tier/lease/lease.h"

/* The fop for a grant, which has no data. Returns 0 once it is in progress: see grant.h. */
int tier_call_for_grant(struct tier_lease *lease, uint64_t offset, uint64_t length);

/* Waits for that fop's reply. */
void tier_call_await_reply(struct tier_lease *lease);

/* An ordinary read or write, through all of the brick's translators. Returns the count. */
int tier_call_move(struct tier_lease *lease, struct tier_piece piece);

/* Likewise a write, whose bytes are in those buffers. */
int tier_call_write(struct tier_lease *lease, struct tier_piece piece, struct iobref *buffers);

/* Adds to the count by which AFR knows that the replicas' data may differ. */
int tier_call_add_to_dirty(struct tier_lease *lease, int32_t change);

#endif
