/*
 * What a volume's bricks tell each other through Redis, whether or not they share a server.
 *
 * Tickets: the first brick to see a job's burst names its time, and all order their queues by that.
 * Digests: each brick publishes one for each job, and a heartbeat that says how current they are.
 * If its heartbeat is not the last that it wrote, Redis has lost something, and it writes all anew.
 * Both are signed. One that fails its check counts as absent, so pointers and retention wait.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCHANGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCHANGE_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct liaison exchange_liaison;

#endif
