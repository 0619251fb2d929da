/*
 * What bricks tell each other about consistency points. Each says only where it stands itself, so
 * there is no leader. Bricks of one server read each other's reports in memory, and the others'
 * come through Redis.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORTS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORTS_H

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/point_report.h"

/* Another brick of the volume, as last heard of. */
struct member {
    unsigned position; /* among the volume's bricks */
    uint64_t brick_id;
    uint64_t heard_ns; /* monotonic */
    GArray *reports;   /* by job. Never changed, only replaced */
};

GArray *members_new(void);

struct others {
    GArray *members;         /* the ones that are running */
    bool is_complete;        /* with this brick, they have a replica of every file */
    int64_t clock_offset_ns; /* added to this server's time, it gives the one that reports use */
    bool are_local;          /* all of them */
};

/* Takes the array, and wakes this server's other bricks if it says something new. */
void reports_post(struct brick *brick, GArray *reports);

/* The caller drops the members. */
struct others reports_gather(struct brick *brick);

#endif
