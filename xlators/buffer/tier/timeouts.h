/*
 * Enforces give-up-time on requests that wait for the PFS or for the file lock. A thread that is
 * stuck in the PFS cannot be interrupted, so such a request works on a copy of its frame, and its
 * caller is answered with EIO when the time is up. A request that a thread has begun keeps the file
 * lock, so that no later one can overtake it. One that is only queued is dropped.
 */
#ifndef SW_XLATORS_BUFFER_TIER_TIMEOUTS_H
#define SW_XLATORS_BUFFER_TIER_TIMEOUTS_H

#include "xlators/buffer/tier/request.h"

/* May be repeated, and called with the file's mutex. */
void tier_timeouts_begin(struct tier_request *request);

/* Returns whether the caller still waits, and if so gives the stub its frame back. */
bool tier_timeouts_end(struct tier_request *request);

/* Answers the callers of overdue requests with EIO. */
void tier_timeouts_expire(struct tier *tier, uint64_t now_ns);

/* The longest that any request has now been waiting for the PFS. */
uint64_t tier_timeouts_longest_ns(struct tier *tier);

#endif
