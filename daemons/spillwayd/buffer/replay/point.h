/*
 * Consistency points: how the PFS tree shows a job's changes in an order that the job could have
 * left it in, though its files lie on many bricks and drain at different times.
 *
 * A brick that has changes to show proposes a time. Every brick then waits until the revisions that
 * the job had at that time are on the PFS, and all take the tree to that state together, in the
 * phases of reports.h. If the job has meanwhile destroyed one of those revisions, the point is
 * given up, and the next one is protected by snapshots.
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
 * One pass over all jobs. `pfs_error` says why the tree is not open: -EINPROGRESS if it was not
 * asked for. Returns how soon the next pass is needed, unless something wakes the replayer first.
 */
uint64_t points_run(struct points *points, int pfs_error);

struct point_failure {
    int error;              /* 0 if there has been none since the time that was asked for */
    struct sw_gfid culprit; /* the root, if the failure was another brick's */
};

/* Asks for a point that is later than `since_ns` (monotonic), at once. It has to be repeated. */
struct point_failure points_hurry(struct points *points, uint64_t job, uint64_t since_ns);

#endif
