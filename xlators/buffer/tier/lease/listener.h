/* The TCP port at which a brick serves leases. It follows the settings of the brick's own port. */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_LISTENER_H
#define SW_XLATORS_BUFFER_TIER_LEASE_LISTENER_H

#include "lib/buffer/lease/protocol.h"
#include "xlators/common/gluster.h"

struct tier_listener {
    union sw_lease_address address; /* AF_UNSPEC if it does not listen */
    bool is_wildcard;
    bool needs_tls;
};

/* Returns the listening socket. */
int tier_listener_open(struct tier_listener *listener, xlator_t *this);

/* Where the client that has made a call can reach it. */
union sw_lease_address tier_listener_address_for(const struct tier_listener *listener,
                                                 const call_frame_t *frame);

/* Whether that client is on another host. */
bool tier_listener_is_from_elsewhere(const call_frame_t *frame);

#endif
