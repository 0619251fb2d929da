/*
 * Whether all bricks of the volume run translators that know fingerprints. Until they do, what an
 * older brick puts on the PFS would look foreign, and a stock one would take an import for an empty
 * file. So nothing is imported, and the visible tree is left as it is.
 */
#ifndef SW_BUFFER_PFS_MEMBERSHIP_H
#define SW_BUFFER_PFS_MEMBERSHIP_H

#include "lib/buffer/pfs/hidden_directory.h"

#define SW_PFS_MIXED_BRICKS (-EUSERS)

/* 0 if they do, SW_PFS_MIXED_BRICKS if some may not, or another negative errno. */
int sw_membership_check(int hidden_fd);

/* For `spillway enable`, which knows whether the bricks will start together. */
int sw_membership_set_complete(int hidden_fd, bool is_complete);

/* A brick's progress in waiting for the others. It starts as zeros. */
struct sw_membership {
    bool has_joined;
    unsigned seen; /* the bricks before this position have joined */
};

/* Notes that the brick at that position has such a translator. Returns as sw_membership_check. */
int sw_membership_join(struct sw_membership *membership, int hidden_fd, uint32_t activation,
                       unsigned position, unsigned brick_count);

#endif
