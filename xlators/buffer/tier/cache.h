/* The SSD as a cache of a file's copy. Each function needs the file lock exclusively. */
#ifndef SW_XLATORS_BUFFER_TIER_CACHE_H
#define SW_XLATORS_BUFFER_TIER_CACHE_H

#include "xlators/buffer/tier/state.h"

#define TIER_RECALL_STEP_BYTES (8 * SW_MIB) /* the first; later ones grow if the PFS is fast */

/* Before a clean file changes from first_byte on; or with `empties`, before any is emptied. */
int tier_cache_make_dirty(struct tier_file *file, uint64_t first_byte, bool empties);

/* A clean file's copy is damaged or someone else's now, so the file must be demoted again. */
int tier_cache_disown(struct tier_file *file);

/* The file gives up its copy, and has zeros where the SSD lacks its bytes. Only for self-heal. */
int tier_cache_discard(struct tier_file *file);

int tier_cache_evict(struct tier_file *file);

/* Starts as zeros. */
struct tier_recall {
    uint64_t offset;
    uint64_t step_bytes;
};

/* Brings back a stub's bytes, a step at a time. The last step makes it clean. */
int tier_cache_recall(struct tier_file *file, struct tier_recall *recall);

/* Writes to the brick's file, and keeps its attributes. Needs the file lock only shared. */
int tier_cache_write(struct tier_file *file, const void *bytes, size_t length, uint64_t offset);

/* Sets the brick file's size to step->size, and frees all its blocks from `offset` on. */
int tier_cache_punch(const struct tier_transition *step, uint64_t offset);

/* Returns once the direct I/O that has been issued on the brick's file has ended. */
void tier_cache_await_direct_io(struct tier_file *file, int fd);

#endif
