/* The bulk channel's end at the brick: pieces that come and go by the lease's socket, or by RDMA.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_CHANNEL_H
#define SW_XLATORS_BUFFER_TIER_LEASE_CHANNEL_H

#include "xlators/buffer/tier/lease/lease.h"

/* Both send their replies. After an error the lease must end. */
int tier_channel_move(struct tier_lease *lease, const struct sw_lease_request *request);
int tier_channel_open_window(struct tier_lease *lease, bool any_transport);

/* Frees the memory of a lease that is idle between two calls. */
void tier_channel_shrink(struct tier_lease *lease);

void tier_channel_release(struct tier_lease *lease);

#endif
