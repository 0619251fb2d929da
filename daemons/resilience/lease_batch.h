/* A shift: a run of work on chunks under the replica set's token, with one sync of each file at its
 * end. */
#ifndef SW_DAEMONS_RESILIENCE_LEASE_BATCH_H
#define SW_DAEMONS_RESILIENCE_LEASE_BATCH_H

#include "daemons/resilience/encoder.h"

struct shift {
    struct scene *scene;
    GArray *changed; /* of struct sw_message: the chunks that are yet to be vacated */
    uint64_t began_ns;
};

enum shift_claim {
    SHIFT_IF_LEAST_LOADED,
    SHIFT_IF_UNUSED, /* a less loaded replica has had its chance */
    SHIFT_ANYWAY,    /* someone is waiting */
};

/* Whether no other replica that could code is clearly less busy than ours. */
bool is_least_loaded(const struct scene *scene);

/* Returns false if the token is not to be had. */
bool shift_begin(struct shift *shift, enum shift_claim claim);
bool shift_is_over(const struct shift *shift);

/* Makes the changes durable and frees the blocks. Returns the first error. */
int shift_end(struct shift *shift);

/* Sends the message to each replica that is up, ours first. Returns how many calls there are. */
unsigned ask_replicas(const struct scene *scene, const struct sw_message *message,
                      struct sw_call calls[SW_MAX_REPLICAS]);

#endif
