/* Moving bytes between the program's buffer and the device of a brick on this host. */
#ifndef SW_CLIENT_PRELOAD_RING_H
#define SW_CLIENT_PRELOAD_RING_H

#include "client/preload/lease.h"

/* Returns the descriptor of a ring for the brick to take, or -1. */
int ring_create(struct lease *lease);

/* Moves all of the bytes, in order. If it fails, any part of them may have been moved. */
bool ring_transfer(struct lease *lease, const struct transfer *transfer);

#endif
