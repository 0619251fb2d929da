/*
 * What a volume's bricks tell each other through Redis, whether or not they share a server.
 *
 * Tickets: the first brick to see a job's burst publishes its start time, and all bricks order
 * their scheduler's queues by that.
 *
 * Digests: each brick publishes one for each job, and a heartbeat that says how current they are.
 * If the heartbeat in Redis is not the last that the brick wrote, Redis has lost data, and the
 * brick publishes everything again. Digests and heartbeats are signed. One that fails its check
 * counts as absent, so pointers and retention wait.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCHANGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCHANGE_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct redis_thread exchange_thread;

#endif
