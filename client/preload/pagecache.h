/*
 * Which pages of a file the kernel holds, for any process on this node. A page that is mapped,
 * dirty or being read is among them.
 */
#ifndef SW_CLIENT_PRELOAD_PAGECACHE_H
#define SW_CLIENT_PRELOAD_PAGECACHE_H

#include <stdbool.h>
#include <stdint.h>

/* Whether cachestat(2) answers. It needs Linux 6.5, and the right to write to the file. */
bool pagecache_is_visible(int fd);

/*
 * An offset in [from, to] such that the kernel holds nothing between it and `to`. It is the lowest
 * such where cachestat(2) answers. Otherwise it is the file's end, beyond which nothing is cached.
 */
uint64_t pagecache_end(int fd, uint64_t from, uint64_t to);

/* The highest offset in [from, to] such that the kernel is known to hold nothing from `from` to it.
 */
uint64_t pagecache_start(int fd, uint64_t from, uint64_t to);

/* Whether a page in [from, to) is known to be cached. False if cachestat(2) is not available. */
bool pagecache_has_pages(int fd, uint64_t from, uint64_t to);

/* Asks the kernel to drop every page that [from, to) touches. */
void pagecache_drop(int fd, uint64_t from, uint64_t to);

#endif
