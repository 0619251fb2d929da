/* The brick's buffers, reached by RDMA through a helper: see lib/buffer/lease/rdma.h. */
#ifndef SW_CLIENT_PRELOAD_WINDOW_H
#define SW_CLIENT_PRELOAD_WINDOW_H

#include "client/preload/lease.h"

/* Reads $SPILLWAY_PRELOAD_RDMA. */
void window_configure(void);

/*
 * Whether leases of this process may use RDMA. The first call starts the launcher, which ends the
 * leases that there are, so it comes before a lease is opened.
 */
bool window_prepare(void);

/* Before the channel moves that many bytes. Opens the window once the lease has earned it. */
void window_consider(struct lease *lease, size_t length);

/* Copies a piece to the brick's buffer, or from it. */
bool window_copy(struct lease *lease, const struct sw_lease_request *piece, char *bytes);

#endif
