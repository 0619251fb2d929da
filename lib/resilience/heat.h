/*
 * Which chunks are hot. Each gets an estimate of the time until its next write, from how lately and
 * how often it was written, from its rhythm, and from its neighbours. Those that will wait longest
 * are coded first.
 */
#ifndef SW_RESILIENCE_HEAT_H
#define SW_RESILIENCE_HEAT_H

#include "lib/common/io.h"

struct sw_writes {
    uint64_t written_ns;  /* 0 if it has not been seen written */
    float period_seconds; /* between its references; 0 until there have been two */
    float references;     /* older ones count for less */
};

/* Writes that follow each other closely are one reference. */
void sw_heat_note(struct sw_writes *heat, uint64_t now_ns);

/* For a chunk that was last written at some time unknown, but no later than this. */
struct sw_writes sw_heat_since(uint64_t written_ns);

/* The estimates, in seconds, for a file's consecutive chunks. */
void sw_heat_forecast(const struct sw_writes *heats, size_t count, uint64_t now_ns, float *waits);

/* A chunk that is on the replicas, wholly or in part, and could be coded. */
struct sw_prospect {
    float wait_seconds;
    uint32_t premium_bytes; /* what replication takes more than coding */
    void *file;             /* these two are the caller's */
    uint32_t chunk;
};

/*
 * Sorts them, hottest first, and returns how many stay replicated: those that are not cold, as far
 * as the bound allows. `floor_bytes` is what would be stored if all of them were coded.
 */
size_t sw_prospects_divide(struct sw_prospect *prospects, size_t count, uint64_t user_bytes,
                           uint64_t floor_bytes, uint64_t bound_percent, uint64_t cold_after_ns);

/*
 * How many of the damaged chunks should have been repaired by now. Lazy repair goes evenly, and
 * ends a tenth ahead of a quarter of the MTBF.
 */
uint64_t sw_repairs_due(uint64_t total, uint64_t elapsed_ns, uint64_t mtbf_ns);

#endif
