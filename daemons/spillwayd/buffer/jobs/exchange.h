/*
 * A brick's side of the exchange of digests. It publishes one for each of its jobs, and reads what
 * the other bricks have of those jobs from the aggregator, which may be itself. While any digest is
 * missing or fails its check, retention waits.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCHANGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCHANGE_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct redis_thread exchange_thread;

void exchange_free(struct exchange *exchange);

#endif
