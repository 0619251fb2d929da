/*
 * How much room a brick really has. XFS sets aside up to a growing file's size again, and usually
 * gives it back just after the close. That is no reason to evict anything, unless writes wait.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_FREE_SPACE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_FREE_SPACE_H

#include "daemons/spillwayd/buffer/brick.h"

/* As of the last pass: the room and the files are not read at one instant. */
struct room {
    uint64_t bytes;
    uint64_t leaving_bytes;
    bool reclaimable; /* a closed file still has blocks past its end */
};

/* These three need the brick's lock. */
uint64_t room_measure(struct room *room, struct brick *brick);

/* What no eviction can free: pinned files, and the file system's own blocks. */
uint64_t room_fixed_bytes(const struct brick *brick);

/* After diverting, or a job's first file would make room seem enough for its next. */
void room_count_leaving(struct room *room, struct brick *brick, bool newly_diverted);

/* XFS keeps those blocks for minutes if the file was ever closed in mid-write. This takes them. */
void room_reclaim(const struct room *room, const char *brick);

#endif
