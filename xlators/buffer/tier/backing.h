/*
 * A cache of open PFS copies. Opening one costs a trip to the PFS's metadata server and loses
 * the kernel's read-ahead, so it stays open until it has been idle for a moment. Gluster reads
 * through anonymous descriptors too, so a client's open and close cannot decide that.
 */
#ifndef SW_XLATORS_BUFFER_TIER_BACKING_H
#define SW_XLATORS_BUFFER_TIER_BACKING_H

#include "lib/buffer/pfs/overlay.h"
#include "xlators/buffer/tier/file.h"

/* Needs the file lock, and may block on the PFS. The copy is writable if the file is direct. */
int tier_backing_acquire(struct tier_file *file, struct sw_overlay **overlay);
void tier_backing_release(struct sw_overlay *overlay);

/* The kernel reports a failed write-back once, so a failure is kept for the next client's fsync. */
int tier_backing_sync(struct sw_overlay *overlay);

/* Notes a read of the copy, and requests what a sequential reader will want next. */
void tier_backing_read_ahead(struct sw_overlay *overlay, uint64_t offset, uint64_t length);

/* Makes the next acquire open the copy afresh. Never blocks on the PFS. */
void tier_backing_drop(struct tier_file *file);

/* Drops the copies that were last acquired before the given time, except open imported files'. */
void tier_backing_expire(struct tier *tier, uint64_t before_ns);

#endif
