/* The daemon's end of one worker process. It is started on its first chore, and again if it dies.
 */
#ifndef SW_HAND_H
#define SW_HAND_H

#include "daemons/spillwayd/brick.h"

struct hand {
    GPid pid; /* 0 while there is no process */
    int fd;
    uint64_t heard_ns;
    bool busy;
    struct chore chore;
    struct order *order; /* that the chore belongs to, if any */
};

/* Sends hand->chore. */
int hand_start(struct hand *hand, const char *brick);

/* Reads the report that has arrived. A worker's death reads as a chore that failed. */
struct report hand_read(struct hand *hand);

void hand_stop(struct hand *hand);

/* Starts this program anew, in the cgroup, with the role's option. */
int hand_spawn(struct hand *hand, const char *role, const char *brick);

#endif
