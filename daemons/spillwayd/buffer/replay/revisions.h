/* Waits until the revisions that a job had on one brick at a point's time are on the PFS. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REVISIONS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REVISIONS_H

#include "daemons/spillwayd/buffer/replay/reports.h"
#include "daemons/spillwayd/buffer/replay/tree.h"

struct revisions {
    const struct tree *tree;
    uint64_t job;
    uint64_t time_ns;
    enum urgency urgency;
    uint64_t began_ns; /* monotonic */
    uint64_t poll;     /* the index is read once a later one has finished */
    bool has_completed_synced;
    bool is_listed;
    GQueue files; /* gfids */
};

void revisions_begin(struct revisions *revisions, const struct tree *tree,
                     const struct point_report *point, uint64_t time_ns);
void revisions_clear(struct revisions *revisions);

/*
 * Returns 1 while some are missing, and -EAGAIN if the job is in the middle of a checkpoint and the
 * point's urgency allows a refusal. Any other error is that of a demotion, and sets `culprit`.
 */
int revisions_await(struct revisions *revisions, struct sw_gfid *culprit);

/* Whether the brick has any undrained file of the job, from whatever time. */
bool revisions_are_undrained(const struct tree *tree, uint64_t job);

#endif
