/*
 * A brick's free space, corrected for XFS's speculative preallocation. XFS reserves up to a growing
 * file's size again, and usually releases it just after the close. Those blocks count as free,
 * unless writes are waiting for space.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_FREE_SPACE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_FREE_SPACE_H

#include "daemons/spillwayd/buffer/brick.h"

/*
 * The previous poll's figures. Free space and files are not read at one instant, so each figure is
 * combined with the one before.
 */
struct free_space {
    uint64_t bytes;
    uint64_t freed_bytes; /* by all evictions until then */
    uint64_t leaving_bytes;
    bool reclaimable; /* a closed file still has blocks past its end */
};

/* The next three need the brick's lock. This one returns the corrected free space. */
uint64_t free_space_measure(struct free_space *space, struct brick *brick);

/* What no eviction can free: pinned files, and the file system's own blocks. */
uint64_t free_space_fixed_bytes(const struct brick *brick);

/*
 * Counts the bytes that are about to leave the SSD. Call it after bypass_choose_files, or a job's
 * first diverted file would make the space seem enough for its next.
 */
void free_space_count_leaving(struct free_space *space, struct brick *brick, bool newly_diverted);

/* Frees the preallocated blocks, which XFS keeps for minutes if a file was closed in mid-write. */
void free_space_reclaim(const struct free_space *space, const char *brick);

#endif
