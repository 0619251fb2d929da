/* The rules by which all bricks choose the same consistency point from their reports. No I/O. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_CHOICE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_CHOICE_H

#include "daemons/spillwayd/buffer/replay/reports.h"

/* A job's current point, over all bricks. */
struct point_summary {
    struct point_report point; /* with any brick's error and `took_clones` */
    enum phase slowest_phase;  /* a brick that has not heard of the point counts as preparing */
    bool is_under_way;         /* on some brick, and no brick has abandoned it */
    bool is_anything_undrained;
};

/* `peers` has the sorted arrays of the others' reports. */
struct point_summary point_choice_summarize(const struct point_report *own, const GPtrArray *peers);

/* Whether the point that follows `last` has to be protected by clones. */
bool point_choice_needs_clones(const struct point_summary *last, enum urgency urgency);

/* Whether a newer point proves that all bricks have completed the one of this brick's report. */
bool point_choice_was_completed(const struct point_report *own, const struct point_report *latest);

#endif
