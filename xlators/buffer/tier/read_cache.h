/*
 * The read cache: blocks of a stub that were read from the PFS, kept at their own offsets in the
 * brick's file. The file stays a stub. Which blocks are there is known only in memory, so nothing
 * has to be synced, and after a restart all are fetched again.
 */
#ifndef SW_XLATORS_BUFFER_TIER_READ_CACHE_H
#define SW_XLATORS_BUFFER_TIER_READ_CACHE_H

#include "xlators/buffer/tier/file.h"

/* Both need the file's mutex. For the second, what lies past the file's end is cached. */
uint64_t __tier_read_cache_bytes(const struct tier_file *file);
bool __tier_read_cache_has(const struct tier_file *file, uint64_t offset, uint64_t length);

/*
 * Keeps verified bytes of a stub of `size` bytes, if there is room. They start at a block, and end
 * at one or at the file's end. Needs the file lock.
 */
void tier_read_cache_fill(struct tier_file *file, uint64_t size, const void *bytes, uint64_t length,
                          uint64_t offset);

/* Needs the file lock exclusively, unless the brick's file is left as it is. Frees no blocks. */
void tier_read_cache_drop(struct tier_file *file);

#endif
