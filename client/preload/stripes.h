/*
 * On a sharded volume, a call is split where a stripe ends. The first stripe goes under the file's
 * lease, and each other under a lease on its stripe file, from that file's brick.
 */
#ifndef SW_CLIENT_PRELOAD_STRIPES_H
#define SW_CLIENT_PRELOAD_STRIPES_H

#include "client/preload/ranges.h"

/* As ranges_transfer, on any volume. */
ssize_t stripes_transfer(const struct route *route, const struct transfer *transfer);

#endif
