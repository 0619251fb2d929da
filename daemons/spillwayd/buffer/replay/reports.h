/*
 * The exchange of consistency-point reports. Each brick reports only its own progress, so there is
 * no leader. Bricks of one server read each other's reports in memory. Those of other servers come
 * through Redis.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORTS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORTS_H

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/point_report.h"

/* The latest reports of another brick of the volume. */
struct peer_reports {
    unsigned position; /* among the volume's bricks */
    uint64_t brick_id;
    uint64_t heard_ns; /* monotonic */
    GArray *reports;   /* by job. Never changed, only replaced */
};

GArray *reports_new_peer_array(void);

struct peer_list {
    GArray *bricks;          /* of struct peer_reports, for those that are running */
    bool is_complete;        /* with this brick, they have a replica of every file */
    int64_t clock_offset_ns; /* added to this server's time, it gives the one that reports use */
    bool are_local;          /* all of them */
};

/* Takes over the array, and wakes this server's other replayers if it has changed. */
void reports_post(struct brick *brick, GArray *reports);

/* The caller unrefs `bricks`. */
struct peer_list reports_gather(struct brick *brick);

#endif
