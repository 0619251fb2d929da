/* The order in which a file's lost stripes are fetched again, and whether a job should wait. */
#ifndef SW_RECOVERY_FETCH_ORDER_H
#define SW_RECOVERY_FETCH_ORDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SW_MAX_READERS 64
#define SW_NO_STRIPE UINT64_MAX

/*
 *  UNKNOWN --> PROBED --> PRESENT
 *                 \-----> LOST --> FETCHED --> PATCHED
 *
 * PROBED and FETCHED mean that a worker is at it.
 */
enum sw_stripe_state {
    SW_STRIPE_UNKNOWN,
    SW_STRIPE_PROBED,
    SW_STRIPE_PRESENT,
    SW_STRIPE_LOST,
    SW_STRIPE_FETCHED,
    SW_STRIPE_PATCHED,
    SW_STRIPE_STATES,
};

struct sw_reader {
    uint64_t id;
    uint64_t stripe; /* that it last asked for */
    uint64_t asked;  /* when, in the map's count of requests; 0 for an unused slot */
    bool backward;
};

struct sw_stripe_map {
    uint64_t count;
    unsigned char *states; /* the owner's; it changes them only through sw_map_set */
    uint64_t totals[SW_STRIPE_STATES];
    uint64_t first_open; /* all before this are neither unknown nor lost */
    uint64_t requests;
    struct sw_reader readers[SW_MAX_READERS];
};

/* The states must be zeroed. */
void sw_map_init(struct sw_stripe_map *map, unsigned char *states, uint64_t count);
void sw_map_set(struct sw_stripe_map *map, uint64_t stripe, enum sw_stripe_state state);
void sw_map_replace(struct sw_stripe_map *map, enum sw_stripe_state from, enum sw_stripe_state to);

bool sw_map_all_are(const struct sw_stripe_map *map, uint64_t first, uint64_t end,
                    enum sw_stripe_state state);

/* Whether every stripe is present or patched. */
bool sw_map_is_complete(const struct sw_stripe_map *map);

void sw_map_note_read(struct sw_stripe_map *map, uint64_t reader, uint64_t stripe);

/*
 * What to work on when nobody is waiting: the unknown or lost stripe that is nearest ahead of any
 * reader, in that reader's direction; then the first in the file.
 */
uint64_t sw_map_next(struct sw_stripe_map *map);

/* The stripes left to fetch, if those that are unknown are lost as often as the others. */
double sw_map_expected_left(const struct sw_stripe_map *map);

/* In seconds. What is not known is infinite. */
struct sw_job_times {
    double remaining; /* of its allocation */
    double rerun;     /* what a new start would have to do again */
    double queue;     /* the wait for that start */
};

/* Whether the recovery would outlast the job's allocation, or cost more than starting again. */
bool sw_should_requeue(double recovery_seconds, const struct sw_job_times *job);

#endif
