/*
 * The exchange of consistency-point reports. Each brick reports only its own progress. Bricks of
 * one server read each other's reports in memory. Those of other servers come through Redis, summed
 * up.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORTS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORTS_H

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/point_report.h"

struct peer_list {
    GPtrArray *reports;      /* a sorted array for each other brick here, and one with the sums */
    GArray *members;         /* the running bricks' ids by position, with 0 for one that is down */
    bool is_complete;        /* they have a replica of every file */
    int64_t clock_offset_ns; /* added to this server's time, it gives the one that reports use */
    bool are_local;          /* all of them */
};

/*
 * Takes over the array, which has every job with undrained files or waiting changes as of
 * `known_ns`. Wakes this server's other replayers if it has changed.
 */
void reports_post(struct brick *brick, GArray *reports, uint64_t known_ns);

struct peer_list reports_gather(struct brick *brick);
void peer_list_clear(struct peer_list *peers);

/* Tells the importer how many of the brick's replicas are down, if that has changed. */
void reports_note_replicas(struct brick *brick);

#endif
