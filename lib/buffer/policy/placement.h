/* Which files leave the buffer first, and which arrivals never enter it. */
#ifndef SW_BUFFER_POLICY_PLACEMENT_H
#define SW_BUFFER_POLICY_PLACEMENT_H

#include "lib/buffer/policy/demotion_rate.h"

enum sw_placement_policy {
    SW_BY_RISK,    /* superseded versions, then the jobs least likely to need a restart */
    SW_BY_FAILURE, /* the same, blind to versions */
    SW_BY_USE,
    SW_BY_AGE,
};

/* The settings' names for those, in the same order. */
#define SW_PLACEMENT_POLICIES "|risk|failure-rate|lru|fifo|"
#define SW_PLACEMENT_POLICY_HELP "risk, failure-rate, lru or fifo"

/* Files of an earlier class are evicted first. */
enum sw_eviction_class {
    SW_SUPERSEDED,
    SW_ENDED,  /* of a job that seems to be over, and so cannot fail */
    SW_CACHED, /* a stub with bytes in the read cache */
    SW_CURRENT,
    SW_PREFETCHED,
};

struct sw_heat {
    enum sw_eviction_class eviction_class;
    double failures_per_second; /* of its job */
    uint64_t written_ns;
    uint64_t used_ns;
};

/* A file's key in the order of eviction. It changes only with its heat, so trees stay sorted. */
struct sw_rank {
    enum sw_eviction_class eviction_class;
    double failures_per_second;
    uint64_t ns;
};

struct sw_rank sw_rank(enum sw_placement_policy policy, const struct sw_heat *heat);

/* Negative if `a` leaves before `b`. */
int sw_rank_compare(const struct sw_rank *a, const struct sw_rank *b);

/* The one that leaves first. Either may be NULL. */
const struct sw_rank *sw_rank_colder(const struct sw_rank *a, const struct sw_rank *b);

/*
 * Nodes over their MTBF, corrected by the failures reported in the job's first `observed_ns`. The
 * prior counts as one failure in one expected lifetime, so a few reports outweigh it.
 */
double sw_failure_rate(uint64_t nodes, uint64_t node_mtbf_ns, uint64_t failures,
                       uint64_t observed_ns);

/*
 * The read cache may take up to half of the headroom. Eviction wins that back only from superseded
 * and ended files, and from other cached ones. So reading never pushes out a current checkpoint.
 * A prefetched file leaves only for bytes that need its room, and not for the headroom.
 */
uint64_t sw_cache_floor_bytes(const struct sw_tiering *tiering, const struct sw_buffer *buffer);
bool sw_should_evict(const struct sw_tiering *tiering, const struct sw_buffer *buffer,
                     const struct sw_rank *coldest);

/* Whether a new file should bypass the buffer, because making space would evict a hotter file. */
bool sw_is_too_cold(const struct sw_tiering *tiering, const struct sw_buffer *buffer,
                    const struct sw_rank *arrival, const struct sw_rank *coldest_held);

/* Under SW_DEDICATED, how much each job may have undrained. What is beyond goes to the PFS. */
uint64_t sw_job_share(enum sw_demotion_policy policy, uint64_t capacity_bytes, uint64_t jobs);

#endif
