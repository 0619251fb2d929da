/*
 * Splits a call between the mount and a lease, so that the kernel's view of the file stays correct.
 *
 * Only pages that the kernel has not cached bypass the mount, since any process may have mapped a
 * cached one. A write has three ranges, which are made in order:
 *
 *   head     through the mount: up to a page boundary, and past the last cached page
 *   middle   under the lease
 *   tail     through the mount: the last page, even if the middle had it. That gives the kernel
 *            and Gluster's client the new size and times, and reports an earlier write's failure
 *
 * If a page of the middle has come into the kernel's cache by then, another process has used it
 * meanwhile, and the whole write is made again through the mount. A read's head and tail are
 * whatever is cached at its ends. A write may also be all middle: see deferral.h.
 */
#ifndef SW_CLIENT_PRELOAD_RANGES_H
#define SW_CLIENT_PRELOAD_RANGES_H

#include "client/preload/lease.h"

/* What one of the program's calls has found out. */
struct route {
    struct statx status; /* the kernel's, when the call began */
    struct lease *lease;
    bool is_small;
    bool appends;
    bool may_be_inherited; /* another process may have the descriptor */
};

/* For a transfer that has one buffer and an offset. Gives its result and errno as the kernel would.
 */
ssize_t ranges_transfer(const struct route *route, const struct transfer *transfer);

/* Likewise, for a large one that lies in the stripe which the lease is on. */
ssize_t ranges_transfer_in_stripe(struct lease *lease, const struct transfer *transfer);

#endif
