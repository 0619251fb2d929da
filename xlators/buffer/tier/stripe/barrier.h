/*
 * Makes new stripe files durable without their data. The file system logs metadata in order, so one
 * sync does for all that have been made, and no thread of Gluster's waits for it.
 */
#ifndef SW_XLATORS_BUFFER_TIER_STRIPE_BARRIER_H
#define SW_XLATORS_BUFFER_TIER_STRIPE_BARRIER_H

#include "xlators/common/gluster.h"
#include "xlators/common/thread_pool.h"

struct tier;

struct tier_barrier {
    pthread_mutex_t lock;
    struct list_head waiting; /* of call stubs */
    bool is_running;
    struct sw_work work;
    struct tier *tier;
};

void tier_barrier_init(struct tier *tier);

/* Takes the stub of an fsetxattr, and answers it after a sync that has begun since. */
void tier_barrier_await(struct tier *tier, call_stub_t *stub);

#endif
