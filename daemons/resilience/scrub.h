/* Scrubbing stripes, and sweeping up the shards and maps that a crash has left behind. */
#ifndef SW_DAEMONS_RESILIENCE_SCRUB_H
#define SW_DAEMONS_RESILIENCE_SCRUB_H

#include "daemons/resilience/lease_batch.h"

struct findings {
    uint64_t checked_chunks;
    uint64_t damaged_shards;
    uint64_t repaired_chunks;
    uint64_t unrepaired_chunks;
    int error; /* of the last of those */
};

/* Has every holder read its shard of our replica's chunk, and mends the chunk if need be. */
void scrub_chunk(struct shift *shift, struct sw_gfid gfid, uint32_t chunk,
                 struct findings *findings);
json_t *findings_json(const struct findings *findings);

gpointer patrol_main(gpointer unused);

#endif
