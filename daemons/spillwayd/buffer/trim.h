/*
 * Paces the discarding of freed blocks. FITRIM cannot name them, so after blocks were freed the
 * whole file system is swept once, a slice at a time, pausing for as much as each discarded.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_TRIM_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_TRIM_H

#include <stdbool.h>
#include <stdint.h>

struct trim {
    uint64_t offset;
    uint64_t remaining_bytes; /* of address space in this sweep */
    uint64_t available_bytes; /* the least free space since blocks were last found freed */
    uint64_t next_ns;
    uint64_t wanted_since_ns; /* when this sweep became necessary */
    bool unsupported;
};

/* More free space than before means freed blocks, whether by eviction or by a user's rm. */
void trim_observe(struct trim *trim, uint64_t capacity_bytes, uint64_t available_bytes,
                  uint64_t now_ns);

/*
 * The length of the slice that is due at trim->offset, or 0. Blocks freed in the middle of a burst
 * are about to be written again, so a sweep waits for the brick to be idle, though not for ever.
 */
uint64_t trim_due(const struct trim *trim, uint64_t bytes_per_second, uint64_t idle_ns,
                  uint64_t now_ns);

void trim_finished(struct trim *trim, uint64_t length, int error, uint64_t trimmed_bytes,
                   uint64_t bytes_per_second, uint64_t now_ns);

#endif
