/*
 * Keeps overlapping writes of this node's preloaded processes apart, as the kernel's lock on the
 * inode does for writes through the mount.
 *
 * A lock on the file itself would cost a request, and conflict with the program's own locks. So
 * each file has a region of the offsets of /dev/full, which every user can lock and no program
 * does. The kernel drops a killed process's lock.
 */
#ifndef SW_CLIENT_PRELOAD_RANGELOCK_H
#define SW_CLIENT_PRELOAD_RANGELOCK_H

#include <stdint.h>
#include <sys/stat.h>

/* The lock, or -1. It waits only briefly, since the holder may have been stopped. */
int rangelock_take(const struct statx *status, uint64_t offset, uint64_t length);

/* Accepts -1. Keeps errno. */
void rangelock_release(int lock);

#endif
