/* The shards that this brick holds. Local I/O only. */
#ifndef SW_XLATORS_RESILIENCE_SHARD_STORE_H
#define SW_XLATORS_RESILIENCE_SHARD_STORE_H

#include "xlators/resilience/resilience.h"

/* For the messages from PUT to DROP. The payload has the message's length. Returns the error. */
int res_shard_store_handle(struct resilience *res, const struct sw_message *message, void *payload);

#endif
