/*
 * The brick's own reads and writes for a holder. They go straight to the brick's file under a
 * grant. If there is none to be had, as for a stub or a full SSD, they are ordinary fops.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_PIECE_H
#define SW_XLATORS_BUFFER_TIER_LEASE_PIECE_H

#include "xlators/buffer/tier/lease/lease.h"

/* Returns the count, which is short at the end of the file. It may fill the piece's whole pages. */
int tier_piece_read(struct tier_lease *lease, struct tier_piece piece);

/* With `overlaps` it may return while the device is still writing. */
void tier_piece_begin_write(struct tier_lease *lease, struct tier_piece piece, bool overlaps);

/* Waits for any write, and returns the first error that the lease's writes have had. */
int tier_piece_finish_write(struct tier_lease *lease);

/* For any thread, while the lease has a grant of the brick's own. */
int tier_piece_write_granted(struct tier_lease *lease, struct tier_piece piece);

void tier_piece_release(struct tier_lease *lease);

#endif
