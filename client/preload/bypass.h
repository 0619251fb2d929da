/*
 * Decides whether a call can bypass the mount, and keeps the kernel's view of the file correct.
 *
 * The program's descriptors are the mount's, and the library buffers no data. So fsync, locks, dup,
 * fork, exec and a crash need nothing from us. Only pages that the kernel has not cached bypass the
 * mount, since any process may have mapped a cached one. A write has three ranges, which are made
 * in order:
 *
 *   head     through the mount: up to a page boundary, and past the last cached page
 *   middle   under a lease, or else through libgfapi
 *   tail     through the mount: the last page, even if the middle had it. That gives the kernel
 *            and Gluster's client the new size and times, and reports an earlier write's failure
 *
 * If a page of the middle has come into the kernel's cache by then, another process has used it
 * meanwhile, and the whole write is made again through the mount. A read has a head and a middle.
 * Under a lease, a write may be all middle: see deferral.h.
 */
#ifndef SW_CLIENT_PRELOAD_BYPASS_H
#define SW_CLIENT_PRELOAD_BYPASS_H

#include "client/preload/transfer.h"

#include <limits.h>

#define AT_POSITION UINT64_MAX /* as an offset: the descriptor's own, which then advances */
#define ALL_FILES INT_MIN

/* Reads $SPILLWAY_PRELOAD_FROM. Until then no call is large. */
void bypass_configure(void);
bool bypass_is_large(size_t length);

/* False if the call will certainly be declined. Has no effect, and keeps errno. */
bool bypass_is_possible(const struct transfer *transfer);

/*
 * Makes the whole call, and gives its result and errno as the kernel would. Returns false if it
 * declines; nothing has changed then, and the caller makes the call itself.
 */
bool bypass(struct transfer transfer, ssize_t *result);

/* Before a write that is left to the kernel, which may append. Keeps errno, as does the next. */
void bypass_before_write(int fd);

/* Ends the leases of the descriptor's file, or with ALL_FILES of every file. */
void bypass_end_leases(int fd);

#endif
