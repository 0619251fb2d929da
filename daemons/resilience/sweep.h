/* Removing the maps, manifests and shards on this brick that nothing uses. */
#ifndef SW_DAEMONS_RESILIENCE_SWEEP_H
#define SW_DAEMONS_RESILIENCE_SWEEP_H

#include "daemons/resilience/encoder.h"

/* Returns how many shards it has removed. */
uint64_t sweep_brick(void);

/* Whether the brick still has a manifest whose owners a sweep has found to be gone. */
bool sweep_has_found_lost_files(void);

#endif
