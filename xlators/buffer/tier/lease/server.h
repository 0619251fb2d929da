/* The socket at which processes on the brick's host ask for leases. */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_SERVER_H
#define SW_XLATORS_BUFFER_TIER_LEASE_SERVER_H

#include "xlators/buffer/tier/tier.h"

int tier_lease_server_start(struct tier *tier);

/* Ends every lease. Accepts a server that has not been started. */
void tier_lease_server_stop(struct tier *tier);

/* Answers a getxattr of SW_LEASE_XATTR. */
void tier_lease_server_tell_address(call_frame_t *frame);

/* Whether this seek is a holder's proof that it has the descriptor, and so is not to be made. */
bool tier_lease_server_take_proof(struct tier *tier, const call_stub_t *seek);

#endif
