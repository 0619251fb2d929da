/*
 * Requests that wait for the PFS, or for their turn on a file. A thread that is stuck in the PFS
 * cannot be called back, so such a request works on a frame of its own, and its caller is answered
 * without it when the time is up. If a thread has begun it, it keeps its turn, so nothing that
 * comes later can overtake it. If it is only queued, it is dropped.
 */
#ifndef SW_XLATORS_BUFFER_TIER_TIMEOUTS_H
#define SW_XLATORS_BUFFER_TIER_TIMEOUTS_H

#include "xlators/buffer/tier/request.h"

struct tier_watch *tier_watch_create(void);

/* May be repeated, and called with the file's lock. */
void tier_watch_begin(struct tier_request *request);

/* Returns whether the caller still waits, and if so gives the stub its frame back. */
bool tier_watch_end(struct tier_request *request);

/* Answers the overdue with EIO. */
void tier_watch_expire(struct tier *tier, uint64_t now_ns);

/* The longest that any request has now been waiting for the PFS. */
uint64_t tier_watch_longest_ns(struct tier *tier);

#endif
