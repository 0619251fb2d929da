/*
 * What other processes hold on this brick for a limited time. It is all in memory, and each
 * function takes the one lock, which nothing is taken under.
 */
#ifndef SW_XLATORS_RESILIENCE_LEASES_H
#define SW_XLATORS_RESILIENCE_LEASES_H

#include "lib/resilience/membership.h"

#include <pthread.h>

#define RES_MAX_CLAIMS 64

struct res_leases {
    pthread_mutex_t lock;
    uint32_t holder; /* of the replica set's lease; the last one, if it has ended */
    uint64_t until_ns;

    unsigned next_claim;
    uint64_t claims[RES_MAX_CLAIMS];

    struct res_heartbeat {
        uint32_t id;
        uint64_t when_ns;
    } heartbeats[SW_MAX_BRICKS];
};

/*
 * Takes, renews or returns the replica set's lease, or fails with -EBUSY. The lease only avoids
 * duplicate work: it is safe for two encoders to code one chunk.
 */
int res_leases_request(struct res_leases *leases, uint32_t sender, enum sw_lease_request request,
                       uint64_t now_ns);

/*
 * A claim allows one commit of a parity group that is being made. A holder's sweep that asks about
 * the group meanwhile will remove its shard, so that query ends the claim too. A new claim
 * displaces the oldest. Ending one returns whether it was still there.
 */
void res_leases_claim(struct res_leases *leases, uint64_t group_id);
bool res_leases_end_claim(struct res_leases *leases, uint64_t group_id);

/* Records a brick's heartbeat, unless the sender is 0. Returns how many have sent one lately. */
uint32_t res_leases_heartbeat(struct res_leases *leases, uint32_t sender, uint64_t now_ns);

#endif
