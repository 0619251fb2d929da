/* The daemon's end of one worker process. It is started on its first chore, and again if it dies.
 */
#ifndef SW_DAEMONS_SPILLWAYD_SUBPROCESS_H
#define SW_DAEMONS_SPILLWAYD_SUBPROCESS_H

#include "daemons/spillwayd/buffer/brick.h"

struct hand {
    GPid pid; /* 0 while there is no process */
    int fd;
    uint64_t heard_ns;
    bool busy;
    struct move_request move_request;
    struct order *order; /* that the chore belongs to, if any */
};

/* Sends hand->chore. */
int hand_start(struct hand *hand, const char *brick);

/* Reads the report that has arrived. A worker's death reads as a chore that failed. */
struct report hand_read(struct hand *hand);

void hand_stop(struct hand *hand);

/* Starts this program anew, in the cgroup, with the role's option. */
int hand_spawn(struct hand *hand, const char *program, const char *brick);

#endif
