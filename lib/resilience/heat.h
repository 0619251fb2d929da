/*
 * Which chunks are hot. Each gets an estimate of the time until its next write, from how recently,
 * how often and how regularly it was written, and from its neighbours. Those with the longest wait
 * are coded first.
 */
#ifndef SW_RESILIENCE_HEAT_H
#define SW_RESILIENCE_HEAT_H

#include "lib/common/io.h"

struct sw_chunk_heat {
    uint64_t written_ns;  /* the last write, or a time that it preceded; 0 if unknown */
    float period_seconds; /* between bursts of writes; 0 until there have been two */
    float bursts;         /* a decaying count */
};

/* Records a write. Writes that follow each other closely count as one burst. */
void sw_heat_note(struct sw_chunk_heat *heat, uint64_t now_ns);

/* Fills in the expected wait until the next write, in seconds, for consecutive chunks of a file. */
void sw_heat_forecast(const struct sw_chunk_heat *heats, size_t count, uint64_t now_ns,
                      float *waits);

/* A chunk that is on the replicas, wholly or in part, and could be coded. */
struct sw_heat_candidate {
    float wait_seconds;
    uint32_t extra_bytes; /* how much more it takes replicated than coded */
    void *file;           /* these two are the caller's */
    uint32_t chunk;
};

/*
 * Sorts them, hottest first, and returns how many stay replicated: those that are not cold, as far
 * as the bound allows. `floor_bytes` is what would be stored if all of them were coded.
 */
size_t sw_heat_count_hot(struct sw_heat_candidate *candidates, size_t count, uint64_t user_bytes,
                         uint64_t floor_bytes, uint64_t bound_percent, uint64_t cold_after_ns);

/*
 * How many of `total` degraded chunks lazy repair should have repaired by now. It goes at an even
 * pace, and finishes in nine tenths of its deadline, which is a quarter of the MTBF.
 */
uint64_t sw_repairs_due(uint64_t total, uint64_t elapsed_ns, uint64_t mtbf_ns);

#endif
