/* Writing a box to an .npy file, a slab at a time. */
#ifndef SW_CLIENT_STAGING_EXPORT_H
#define SW_CLIENT_STAGING_EXPORT_H

#include "client/staging/client.h"

/* Waits until all of the request's box has been put, or fails with the region that is missing. */
int sw_client_await(spillway_staging *staging, const struct sw_staging_request *request);

/* Writes the elements of the request's box at the descriptor's position, which may be a pipe's. */
int sw_client_export(spillway_staging *staging, const struct sw_staging_request *request, int fd);

/* The version's entry; for SPILLWAY_ALL_VERSIONS, the newest's. */
int sw_client_entry(spillway_staging *staging, const char *name, uint64_t version,
                    struct spillway_entry *entry);

/* Like sw_write_all, but at the descriptor's position, and with a message. */
int sw_client_append(int fd, const void *bytes, size_t length);

#endif
