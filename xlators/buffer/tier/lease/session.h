/* What a lease's thread does once the lease has been accepted. */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_SESSION_H
#define SW_XLATORS_BUFFER_TIER_LEASE_SESSION_H

#include "xlators/buffer/tier/lease/lease.h"

/* Serves requests until the lease ends or the holder goes. Nothing is in progress afterwards. */
void tier_session_run(struct tier_lease *lease);

#endif
