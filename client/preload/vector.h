/* readv, writev and their kind. The parts are copied, so that the device gets large, aligned calls.
 */
#ifndef SW_CLIENT_PRELOAD_VECTOR_H
#define SW_CLIENT_PRELOAD_VECTOR_H

#include "client/preload/ranges.h"

/* Sets the transfer's length from its parts. False if the kernel would refuse or shorten them. */
bool vector_measure(struct transfer *transfer);

/* As transfer_fault_in and ranges_transfer. The lease must have its scratch memory. */
bool vector_fault_in(const struct transfer *transfer);
ssize_t vector_transfer(const struct route *route, const struct transfer *transfer);

#endif
