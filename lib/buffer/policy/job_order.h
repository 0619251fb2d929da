/* The order in which colliding jobs get a device. */
#ifndef SW_BUFFER_POLICY_JOB_ORDER_H
#define SW_BUFFER_POLICY_JOB_ORDER_H

#include <stdbool.h>
#include <stdint.h>

/* A job's writes on a brick are one burst until it has paused for this long. */
#define SW_BURST_GAP_NS UINT64_C(1000000000)

struct sw_turn {
    uint64_t laps;      /* whole turns that this burst has used up while others waited */
    uint64_t ticket_ns; /* when the burst began, on whichever brick was first to say so */
    uint64_t job;
    uint64_t level; /* rises with what its owner has lately written */
};

/* First come, first served; but a user who floods the brick, or a job that never stops, falls
 * behind. */
static inline bool
sw_turn_is_before(const struct sw_turn *a, const struct sw_turn *b)
{
    if (a->level != b->level)
        return a->level < b->level;
    if (a->laps != b->laps)
        return a->laps < b->laps;
    return a->ticket_ns != b->ticket_ns ? a->ticket_ns < b->ticket_ns : a->job < b->job;
}

#endif
