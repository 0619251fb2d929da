/* A large write with O_APPEND. The brick takes all of its bytes, and appends them at once. */
#ifndef SW_CLIENT_PRELOAD_APPEND_H
#define SW_CLIENT_PRELOAD_APPEND_H

#include "client/preload/lease.h"

/* As bypass. */
bool append_transfer(struct lease *lease, const struct transfer *transfer, ssize_t *result);

#endif
