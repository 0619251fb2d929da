/*
 * One brick of a volume reads all bricks' reports from Redis, and sends each the sum for its own
 * jobs. It also says which bricks are running. It decides nothing, so any brick can take over.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_AGGREGATOR_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_AGGREGATOR_H

#include "daemons/spillwayd/buffer/replay/report_channel.h"

struct report_aggregator;

struct report_aggregator *report_aggregator_create(const struct sw_hello *volume);
void report_aggregator_free(struct report_aggregator *aggregator);

/*
 * One pass, at a time by Redis's clock. Returns false if Redis failed; the aggregator must then be
 * made anew.
 */
bool report_aggregator_run(struct report_aggregator *aggregator, redisContext *redis,
                           const struct sw_secret *secret, unsigned brick_count, uint64_t now_ns);

#endif
