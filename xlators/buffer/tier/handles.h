/*
 * storage/posix removes a handle before it removes or moves the name, and a later lookup of a name
 * that is still there puts the handle back. After a crash in between, the daemon would take a
 * living file for a removed one, and collect its only copy.
 */
#ifndef SW_XLATORS_BUFFER_TIER_HANDLES_H
#define SW_XLATORS_BUFFER_TIER_HANDLES_H

#include "xlators/buffer/tier/file.h"

/* Puts back the handles of the names in the entries [first, end). For a brick's start. */
void tier_restore_handles(struct tier *tier, int journal_fd, uint64_t first, uint64_t end);

#endif
