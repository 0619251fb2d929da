/* Threads that wait for puts. */
#ifndef SW_DAEMONS_STAGING_WAITERS_H
#define SW_DAEMONS_STAGING_WAITERS_H

#include "daemons/staging/staged.h"

typedef struct waiter {
    GList link;
    GCond woken;
    bool has_news;
    const struct key *key;
    uint64_t first; /* version */
    uint64_t last;
    const struct spillway_box *box; /* or NULL for any */
} waiter_t;

/* Before the first look, so that no put falls between that and the wait. */
void waiter_begin(struct waiter *waiter);
void waiter_end(struct waiter *waiter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(waiter_t, waiter_end)

/* Returns after news, or after a second: events can be lost. False once the deadline has passed. */
bool waiter_wait(struct waiter *waiter, uint64_t deadline_ns);

/* With staged.lock. */
void waiters_wake(const struct key *key, uint64_t version, const struct spillway_box *box);

#endif
