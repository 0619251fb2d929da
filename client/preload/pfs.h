/* Reading an evicted file straight from the PFS, if this host mounts it at the servers' path. */
#ifndef SW_CLIENT_PRELOAD_PFS_H
#define SW_CLIENT_PRELOAD_PFS_H

#include "client/preload/lease.h"

/* As ring_transfer. False for a write. The brick vouches for every byte before this returns. */
bool pfs_transfer(struct lease *lease, const struct transfer *transfer);

#endif
