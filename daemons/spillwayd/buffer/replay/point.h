/*
 * Consistency points. A job's files lie on many bricks and drain at different times, yet the PFS
 * tree must only show states that the job was in.
 *
 * A brick with waiting changes proposes a time. Each that has any of the job waits until the job's
 * revisions as of that time are on the PFS. Then all take the tree to that state together, in the
 * phases of point_report.h. If the job has destroyed one of those revisions, the point is
 * abandoned, and the next one is protected by clones.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_H

#include "daemons/spillwayd/buffer/replay/tree.h"

struct points;

struct points *points_create(struct tree *tree);
void points_free(struct points *points);

/* Whether a pass may have to work on the PFS. */
bool points_are_active(const struct points *points);

/*
 * Other servers wait only for the bricks that report a job, so each reports all that it has
 * undrained files of. This notes them, and returns the Unix time as of which it has; or 0 if there
 * is no need.
 */
uint64_t points_find_undrained(struct points *points);

/*
 * One pass over all jobs. `pfs_error` says why the tree is not open: -EINPROGRESS if it was not
 * asked for. Returns how soon the next pass is needed, unless something wakes the replayer first.
 * `known_ns` is what points_find_undrained returned, if the journal has been read since; or else 0.
 */
uint64_t points_run(struct points *points, int pfs_error, uint64_t known_ns);

/* The time of the job's point that this brick takes part in, or BACKLOG_NOW if there is none. */
uint64_t points_time(const struct points *points, uint64_t job);

struct point_failure {
    int error;              /* 0 if there has been none since the time that was asked for */
    struct sw_gfid culprit; /* the root, if the failure was another brick's */
};

/* Requests a point later than `since_ns` (monotonic). The request lasts for one pass. */
struct point_failure points_request(struct points *points, uint64_t job, uint64_t since_ns);

#endif
