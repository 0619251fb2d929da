/*
 * Requests that a mover could not finish yet, because it has to wait for other bricks: for their
 * stripes, or for its turn among the replicas. A mover never waits for one itself, or all bricks'
 * movers could be waiting for each other. The file stays busy meanwhile. The brick's lock guards
 * it.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_POSTPONED_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_POSTPONED_H

#include "daemons/spillwayd/buffer/brick.h"

/* A request, with what the dispatcher knows of it. */
struct assignment {
    struct move_request request;
    struct work_queue *work_queue; /* that it came from, if any */
    uint64_t first_ns;             /* when it was first given to a mover */
    uint64_t generation;           /* of its file, at its last attempt */
    uint64_t missing_stripes;      /* likewise */
    uint64_t resume_ns;
};

/* The next attempt comes the later, the longer it has waited, and the longer an attempt takes. */
void postponed_add(GQueue *postponed, struct assignment assignment, uint64_t attempt_ns);

/* Takes one that is due. Returns whether there was any. */
bool postponed_take(GQueue *postponed, uint64_t now_ns, struct assignment *assignment);

/* Until the next is due, but no more than `most_ms`. */
int postponed_timeout_ms(const GQueue *postponed, uint64_t now_ns, int most_ms);

#endif
