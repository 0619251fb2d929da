/*
 * Reads and writes that go to the bricks through libgfapi.
 *
 * All of Gluster runs on the library's threads, which have a table of descriptors of their own. So
 * the program can close or reuse any number, and libgfapi is not even loaded until it is needed.
 */
#ifndef SW_CLIENT_PRELOAD_GFAPI_IO_H
#define SW_CLIENT_PRELOAD_GFAPI_IO_H

#include "client/preload/transfer.h"

struct gfapi_file;

/*
 * NULL if the file is not on an unreplicated burst buffer, or libgfapi cannot reach it yet. The
 * first call begins to connect.
 */
struct gfapi_file *gfapi_io_acquire(const struct transfer *transfer, const struct statx *status,
                                    bool waits_for_connection);
void gfapi_io_release(struct gfapi_file *file);

/* Returns the count, or -1, once the bricks have answered. A failed file goes through the mount. */
ssize_t gfapi_io_transfer(struct gfapi_file *file, const struct transfer *transfer);

#endif
