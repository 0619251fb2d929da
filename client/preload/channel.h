/* The bulk channel's end at the holder: the brick reads or writes, and the bytes travel to it. */
#ifndef SW_CLIENT_PRELOAD_CHANNEL_H
#define SW_CLIENT_PRELOAD_CHANNEL_H

#include "client/preload/lease.h"

/* As ring_transfer, to every replica. A failure ends the leases, and no write lands after it. */
bool channel_transfer(struct lease *lease, const struct transfer *transfer);

#endif
