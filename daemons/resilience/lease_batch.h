/* A batch of changes to chunks, made under the replica set's lease and synced at its end. */
#ifndef SW_DAEMONS_RESILIENCE_LEASE_BATCH_H
#define SW_DAEMONS_RESILIENCE_LEASE_BATCH_H

#include "daemons/resilience/encoder.h"

struct lease_batch {
    struct topology *topology;
    GArray *changed; /* of struct sw_message: a FREE_BLOCKS for each changed chunk */
    uint64_t began_ns;
};

enum lease_policy {
    LEASE_IF_LEAST_LOADED,
    LEASE_IF_UNUSED, /* also if a less loaded replica has left the lease unused */
    LEASE_OPTIONAL,  /* for a user's command or a scrub: even without the lease */
};

/* Returns false if the lease is refused. */
bool lease_batch_begin(struct lease_batch *batch, enum lease_policy policy);
bool lease_batch_is_over(const struct lease_batch *batch);

/* Makes the changes durable and frees the blocks. Returns the first error. */
int lease_batch_end(struct lease_batch *batch);

#endif
