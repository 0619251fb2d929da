/* Scrubbing parity groups, and the thread that runs scrubs and sweeps. */
#ifndef SW_DAEMONS_RESILIENCE_SCRUB_H
#define SW_DAEMONS_RESILIENCE_SCRUB_H

#include "daemons/resilience/lease_batch.h"

struct scrub_counts {
    uint64_t checked_chunks;
    uint64_t damaged_shards;
    uint64_t repaired_chunks;
    uint64_t unrepaired_chunks;
    int error; /* of the last unrepaired chunk */
};

/* Verifies and repairs chunks from *chunk up to end, for one lease batch. Advances *chunk. */
void scrub_batch(struct sw_gfid gfid, uint32_t *chunk, uint32_t end, struct scrub_counts *counts);
json_t *scrub_counts_json(const struct scrub_counts *counts);

gpointer scrub_main(gpointer unused);

#endif
