/*
 * Copies files in parallel, and large ones in parallel batches of segments. Each is written under a
 * hidden name, with an attribute that says how much has been synced, so an interrupted copy
 * resumes.
 */
#ifndef SW_CLI_RECOVERY_COPIER_H
#define SW_CLI_RECOVERY_COPIER_H

#include "cli/recovery/input.h"

#define COPIER_PARTIAL_NAMES ".*.spillway" /* as a shell's pattern */

struct copy_totals {
    uint64_t files; /* finished, whether or not they had to be copied */
    uint64_t bytes; /* of all the files that have been looked at */
    uint64_t present_bytes;
    uint64_t copied_bytes;
};

struct copier *copier_create(const struct origin *origin, unsigned streams);
void copier_add(struct copier *copier, const char *below, const char *destination, mode_t mode);

/* Waits for at most half a second. Returns whether work remains. */
bool copier_wait(struct copier *copier, struct copy_totals *totals);

/* Fails with the error of the first copy that failed. */
bool copier_destroy(struct copier *copier, GError **error);

#endif
