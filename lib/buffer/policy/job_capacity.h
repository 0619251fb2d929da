/* How a job's capacity is divided among the bricks. Pure: no I/O and no clock. */
#ifndef SW_BUFFER_POLICY_JOB_CAPACITY_H
#define SW_BUFFER_POLICY_JOB_CAPACITY_H

#include "lib/buffer/policy/versions.h"

struct sw_allowance {
    uint64_t bytes;   /* that the job may keep on this brick */
    bool is_outgrown; /* what it has written last is too much by itself */
};

/*
 * The newest versions stay whole, and bricks share what is left for the next by what they have of
 * it. The groups are those of all bricks, with this one's `own_count` first. The result does not
 * depend on what is on the SSDs, so bricks that evict at the same time do not evict too much.
 */
int sw_job_allowance(const struct sw_file_group *groups, size_t count, size_t own_count,
                     uint64_t capacity_bytes, uint64_t gap_ns, struct sw_allowance *allowance);

#endif
