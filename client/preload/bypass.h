/*
 * Decides whether a call can bypass the mount. The program's descriptors are the mount's, and no
 * data lives in the process alone. So locks, dup, fork, exec and a crash need nothing from us.
 */
#ifndef SW_CLIENT_PRELOAD_BYPASS_H
#define SW_CLIENT_PRELOAD_BYPASS_H

#include "client/preload/transfer.h"

#include <limits.h>

#define AT_POSITION UINT64_MAX /* as an offset: the descriptor's own, which then advances */
#define ALL_FILES INT_MIN

/* Reads $SPILLWAY_PRELOAD_FROM. Until then every call is declined. */
void bypass_configure(void);
bool bypass_is_large(size_t length);

/* False if the call will certainly be declined. Has no effect, and keeps errno. */
bool bypass_is_possible(const struct transfer *transfer);

/*
 * Makes the whole call, and gives its result and errno as the kernel would. Returns false if it
 * declines; nothing has changed then, and the caller makes the call itself.
 */
bool bypass(struct transfer transfer, ssize_t *result);

/* Likewise for a read that is too small for that: see strided.h. */
bool bypass_small_read(struct transfer transfer, ssize_t *result);

/* Before a write that is left to the kernel, which may append. Keeps errno, as do the rest. */
void bypass_before_write(int fd);

/* Ends the descriptor's run of small reads, or with ALL_FILES every run. */
void bypass_end_reads(int fd);

/* Before an fsync. */
void bypass_settle(int fd);

/* Ends the leases of the descriptor's file, or with ALL_FILES of every file. */
void bypass_end_leases(int fd);

/*
 * Before another program gets the descriptor, or with ALL_FILES any. The kernel learns the file's
 * size, and from then on every write tells it. A child of vfork may call this.
 */
void bypass_share(int fd);

/* Whether small writes to the file have been lost with their brick. That is reported once. */
bool bypass_take_loss(int fd);

#endif
