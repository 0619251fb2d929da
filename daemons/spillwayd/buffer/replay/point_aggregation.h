/* Sums up all bricks' reports of consistency points, so that each brick hears only of its own jobs.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_AGGREGATION_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_AGGREGATION_H

#include "daemons/spillwayd/buffer/replay/point_report.h"

/*
 * Takes the messages of the bricks that are running. Returns a table by job of one report that
 * stands for them all: the job's latest point, in the phase of the slowest brick.
 *
 * A brick that does not report a job has nothing of it to wait for, as of its message's `known_ns`.
 * Until that is past the point's time, it counts as still preparing.
 */
GHashTable *point_aggregation_sum(const GPtrArray *messages, uint64_t now_ns);

/* The part of that table which concerns the sender of some reports, as a sorted array. */
GArray *point_aggregation_select(GHashTable *sums, const GArray *reports);

#endif
