/*
 * One brick of a volume reads all bricks' digests. It sends each brick, for each job that this has
 * published, the sum of the other bricks' digests; and the time up to which all of them are
 * complete. It keeps nothing that its successor could not read from Redis.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_AGGREGATOR_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_AGGREGATOR_H

#include "daemons/spillwayd/buffer/jobs/digest_channel.h"

struct aggregator;

struct aggregator *aggregator_create(const struct sw_hello *volume);
void aggregator_free(struct aggregator *aggregator);

/* One pass. Returns false if Redis failed; the aggregator must then be made anew. */
bool aggregator_run(struct aggregator *aggregator, redisContext *redis,
                    const struct sw_secret *secret, uint64_t brick_count);

#endif
