/* A command's wish that the PFS tree show all changes so far, to the volume or to some paths. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_DRAIN_BARRIER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_DRAIN_BARRIER_H

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/point.h"

struct publication {
    GHashTable *below; /* the gfids at and below the paths; or NULL for all */
    GHashTable *above; /* the directories that lead to them */

    /* The brick's lock guards these. */
    bool is_done;
    struct point_failure failure;
};

/* With the brick's lock: returns once it is done, the brick has stopped, or it is cancelled. */
void publication_await(struct brick *brick, struct publication *publication,
                       const _Atomic bool *cancelled);

/* For the replayer: at the start of a pass, at its end, and when it stops. */
struct publications;
struct publications *publications_create(struct tree *tree, struct points *points);
bool publications_take_new(struct publications *publications); /* whether there were any */
bool publications_are_waiting(const struct publications *publications);
void publications_push(struct publications *publications);
void publications_answer(struct publications *publications, int pfs_error);
void publications_free(struct publications *publications);

#endif
