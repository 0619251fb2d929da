/*
 * A holder on the brick's host gathers small writes in memory that the brick has mapped too, so
 * they outlive it. It can do so only during a grant. So the space is reserved and the file is
 * dirty, and any thread can write the bytes at once when somebody else needs the file.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_GATHER_H
#define SW_XLATORS_BUFFER_TIER_LEASE_GATHER_H

#include "xlators/buffer/tier/lease/lease.h"

/* For the lease's thread. Returns how many bytes the holder may gather from that offset. */
int tier_gather_open(struct tier_lease *lease, uint64_t offset);

/* Closes the buffer of whichever holder is gathering, and writes it. Not under the file's mutex. */
void tier_gather_write(struct tier_file *file);

#endif
