/* The work on one stripe. Both are called without the board's lock. */
#ifndef SW_DAEMONS_RECOVERY_PATCH_H
#define SW_DAEMONS_RECOVERY_PATCH_H

#include "daemons/recovery/recovery.h"

/* Settles whether a stripe that is marked as probed is lost. */
void patch_probe(struct recovery *recovery, const struct input *input, uint64_t stripe);

/* Fetches one that is marked as fetched, and that has been counted in recovery->fetching. */
void patch_stripe(struct recovery *recovery, const struct input *input, uint64_t stripe);

/* For sinks. */
bool patch_verify(struct sw_sum sum, uint64_t stripe, const void *bytes, size_t length,
                  GError **error);

#endif
