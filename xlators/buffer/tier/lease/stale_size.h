/*
 * A holder that has a file to itself leaves its kernel with an old size. Another process that
 * opened the file there would map it, send it or append to it by that size, without asking.
 *
 * So its open fails once, with ESTALE. The kernel then looks the name up anew, which gives it the
 * size, and repeats the open. The file counts as shared meanwhile.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_STALE_SIZE_H
#define SW_XLATORS_BUFFER_TIER_LEASE_STALE_SIZE_H

#include "xlators/common/gluster.h"

struct tier_file;

/* Guarded by the file's mutex. */
struct tier_stale_size {
    const client_t *client; /* whose kernel may have an old size. It is only ever compared */
    uint64_t refused_ns;    /* when the last of these was refused */
    pid_t refused_pids[8];
};

/* For an open that tier_file_begin_open has counted. */
bool tier_stale_size_refuses_open(struct tier_file *file, const call_frame_t *frame);

bool __tier_stale_size_awaits_open(const struct tier_file *file);

#endif
