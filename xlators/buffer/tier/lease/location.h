/*
 * A holder that mounts the PFS reads an evicted file there, with its own rights. The brick tells it
 * which file that is, and afterwards what the bytes' checksums must be.
 *
 * No lock is held. A stub's copy does not change, so it is enough that the file is still a stub of
 * the same copy when the checksums have been read.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_LOCATION_H
#define SW_XLATORS_BUFFER_TIER_LEASE_LOCATION_H

#include "xlators/buffer/tier/lease/lease.h"

/* These serve SW_LEASE_LOCATE and SW_LEASE_CHECK. They fail only if the connection does. */
int tier_location_send(struct tier_lease *lease);
int tier_location_check(struct tier_lease *lease, uint64_t offset, uint64_t length);

void tier_location_release(struct tier_lease *lease);

#endif
