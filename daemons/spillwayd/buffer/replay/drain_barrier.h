/*
 * A drain barrier makes a command wait until the PFS tree shows all changes so far, to the whole
 * volume or to some paths.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_DRAIN_BARRIER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_DRAIN_BARRIER_H

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/point.h"

struct drain_barrier {
    GHashTable *below; /* the gfids at and below the paths; or NULL for all */
    GHashTable *above; /* the directories that lead to them */
    uint32_t user;     /* unless it is 0, only this user's jobs are awaited */

    /* The brick's lock guards these. */
    bool is_done;
    struct point_failure failure;
};

/* With the brick's lock. Returns once the barrier is done or cancelled, or the brick stops. */
void drain_barrier_await(struct brick *brick, struct drain_barrier *drain_barrier,
                         const _Atomic bool *cancelled);

/* The barriers that the replayer is working on. */
struct drain_barriers {
    struct tree *tree;
    struct points *points;
    GQueue requests;
};

/* A pass of the replayer calls the first three in this order. */
bool drain_barriers_take_new(struct drain_barriers *barriers); /* whether there were any */
void drain_barriers_advance(struct drain_barriers *barriers);
void drain_barriers_answer(struct drain_barriers *barriers, int pfs_error);
void drain_barriers_clear(struct drain_barriers *barriers);

#endif
