/* Changing a chunk's form, on all its replicas that are up. */
#ifndef SW_DAEMONS_RESILIENCE_RECODE_H
#define SW_DAEMONS_RESILIENCE_RECODE_H

#include "daemons/resilience/lease_batch.h"

#define RECODE_NOT_WORTH_IT 1

/*
 * Gives the chunk a whole, well-placed stripe of the code, unless it has one. Shards that it has
 * already are verified and used again; with `doubted` that happens even if all seems well. Besides
 * the translator's errors: -EHOSTDOWN if too few bricks can take shards, -ENODATA if the chunk is
 * lost.
 */
int recode(struct shift *shift, struct sw_gfid gfid, uint32_t chunk, struct sw_code code,
           bool doubted);

int thaw(struct shift *shift, struct sw_gfid gfid, uint32_t chunk);

/* Restores a damaged chunk's redundancy: by thawing if it is partly rewritten or has no code. */
int mend(struct shift *shift, struct sw_gfid gfid, uint32_t chunk, struct sw_code code);

/* Has the replica repair the chunk's damaged slot from another replica. */
int restore(uint32_t replica, struct sw_gfid gfid, uint32_t chunk);

const char *recode_strerror(int rc);

#endif
