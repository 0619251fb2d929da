/*
 * A write to a replicated file, around AFR: see docs/design/preload.md.
 *
 * Each call takes the first of the file's leases. On a volume without replicas, they do nothing.
 */
#ifndef SW_CLIENT_PRELOAD_REPLICAS_H
#define SW_CLIENT_PRELOAD_REPLICAS_H

#include "client/preload/lease.h"

/*
 * Before any bytes go to the bricks. They watch for other changes to that range. If one refuses,
 * the leases have failed.
 */
bool replicas_begin(struct lease *lease, uint64_t from, uint64_t to);

/*
 * After the write, whose last bytes have gone through the mount, and which gave `count`. Makes it
 * again if the replicas may differ. Returns the final count.
 */
ssize_t replicas_end(struct lease *lease, const struct transfer *transfer, ssize_t count);

#endif
