/* Encoding, decoding and repairing one chunk, on all its replicas that are up. */
#ifndef SW_DAEMONS_RESILIENCE_RECODE_H
#define SW_DAEMONS_RESILIENCE_RECODE_H

#include "daemons/resilience/lease_batch.h"

#define RECODE_NOT_WORTH_IT 1

/*
 * Gives the chunk a complete, well-placed parity group of the code, unless it has one. Shards that
 * it has already are verified and reused; with `verify` that happens even if the group looks sound.
 * Besides the translator's errors: -EHOSTDOWN if too few bricks can take shards, -ENODATA if the
 * chunk is lost.
 */
int recode_encode(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk,
                  struct sw_code code, bool verify);

int recode_decode(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk);

/* Makes a degraded chunk's missing shards, or decodes it if it is mixed or should not be coded. */
int recode_repair(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk,
                  struct sw_code code);

/* Has the replica repair the chunk's damaged slot from another replica. */
int recode_repair_slot(uint32_t replica, struct sw_gfid gfid, uint32_t chunk);

const char *recode_strerror(int rc);

#endif
