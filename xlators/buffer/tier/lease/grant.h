/*
 * A grant is a read or a write that is in progress on the brick, but whose bytes are moved by
 * the holder or by the lease's thread.
 *
 * It is wound as a fop without data. So a write waits for its job's turn, passes every translator
 * that watches or refuses writes, makes the file dirty and reserves its space. Both kinds share the
 * file lock until the grant has ended, and so the file's state cannot change meanwhile.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_GRANT_H
#define SW_XLATORS_BUFFER_TIER_LEASE_GRANT_H

#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/request.h"

/* The longest that a grant lasts. Its end then waits only for what has been submitted. */
#define TIER_GRANT_TERM_NS (50 * SW_MILLISECOND_NS)

/* These three are for the lease's thread, and block. */

/* Ends any grant, and begins one in the holder's ring. Returns how many slots it has filled. */
int tier_grant_to_ring(struct tier_lease *lease, uint64_t offset, uint64_t length);

/* Has `fds` ready for that range, under the present grant if it will do, or else a new one. */
int tier_grant_to_brick(struct tier_lease *lease, uint64_t offset, uint64_t length);

/* Accepts a lease that has no grant. */
void tier_grant_end(struct tier_lease *lease);

/* The lease whose grant the fop stands for, or NULL. Needs the file's mutex. */
struct tier_lease *__tier_grant_find(struct tier_file *file, const call_frame_t *frame);

/* For such a request, once the brick's file can serve it; then once storage/posix has answered. */
void tier_grant_admit(struct tier_request *request);
void tier_grant_hand_over(struct tier_request *request);

#endif
