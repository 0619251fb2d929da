/* Fetching lost segments. All of these are called without the recovery table's lock. */
#ifndef SW_DAEMONS_RECOVERY_PATCH_H
#define SW_DAEMONS_RECOVERY_PATCH_H

#include "daemons/recovery/recovery.h"

/* Finds out whether a segment that is UNKNOWN or PROBING is lost. */
void patch_probe(struct recovery *recovery, const struct input *input, uint64_t segment);

/* Fetches a segment that the caller has set to FETCHING and counted in recovery->fetching. */
void patch_segment(struct recovery *recovery, const struct input *input, uint64_t segment);

/* Fails with SW_SOURCE_CHANGED unless the bytes have that checksum. */
bool patch_verify(struct sw_sum sum, uint64_t segment, const void *bytes, size_t length,
                  GError **error);

void fetch_workers_start(void);
void fetch_workers_stop(void);

/* Has a helper fetch the segment. If that fails, the coordinator fetches it itself. */
bool helper_patch(const struct input *input, uint64_t segment, struct sw_gfid substitute);
json_t *helper_answer(const json_t *request); /* in the helper */

#endif
