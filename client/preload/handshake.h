/* Getting a lease, and giving it back. */
#ifndef SW_CLIENT_PRELOAD_HANDSHAKE_H
#define SW_CLIENT_PRELOAD_HANDSHAKE_H

#include "client/preload/lease.h"

/*
 * The first lease has been initialised; a failure releases all. -EOPNOTSUPP and -ENODATA mean that
 * no file of this mount can be leased, and -EREMOTE that `must_be_local` could not be met.
 */
int handshake_open(struct lease lease[SW_LEASE_MAX_REPLICAS], bool must_be_local);

/* Leaves the kernel with the file's size, and releases the lease. */
void handshake_close(struct lease *lease);

#endif
