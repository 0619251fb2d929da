/*
 * An io_uring that lets another process read, or write, one file for as long as we allow.
 *
 * A descriptor cannot be taken back, and can do much else. So the file is only ever among the
 * ring's fixed files, and the ring is restricted to one operation on those.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_RING_H
#define SW_XLATORS_BUFFER_TIER_LEASE_RING_H

#include "lib/buffer/lease/protocol.h"

struct tier_ring {
    int fd;
    bool writes;
    uint32_t session;
    uint64_t lock_offset; /* of the first of the bytes that the filled slots have locked */
};

/*
 * Takes the ring that the terms name from the process at the other end of the socket, restricts
 * it and enables it. `session` tells this run of the brick from earlier ones.
 */
int tier_ring_take(struct tier_ring *ring, int socket, const struct sw_lease_terms *terms,
                   uint32_t session);
void tier_ring_release(struct tier_ring *ring);

/* Opens the file anew for each slot. Returns how many it has filled. */
int tier_ring_fill(struct tier_ring *ring, int file_fd, bool direct);

/* Empties the slots. What has been submitted before may still be running. */
void tier_ring_empty(struct tier_ring *ring);

/* Whether nothing can reach the file through the emptied slots any more. */
bool tier_ring_is_idle(const struct tier_ring *ring, int file_fd);

/*
 * For a holder that has been stopped, and so does not collect its results. Cancels its requests,
 * and returns whether none is still running. Direct I/O may then still be at the device.
 */
bool tier_ring_cancel(struct tier_ring *ring);

/* Whether a ring of an earlier run of the brick can still write to the file. */
bool tier_ring_has_orphan(int file_fd, uint32_t session);

#endif
