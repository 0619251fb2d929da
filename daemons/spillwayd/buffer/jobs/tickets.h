/*
 * The first brick to see a job's burst publishes its start time in Redis, and all bricks order
 * their scheduler's queues by that.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_TICKETS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_TICKETS_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct redis_thread tickets_thread;

/* The burst's ticket, or NULL. */
const struct sw_ticket *tickets_find(const struct sw_schedule_request *schedule,
                                     const struct sw_burst *burst);

#endif
