/*
 * Giving a file a new complete copy, which the PFS tree then shows. Each function needs the file
 * lock exclusively, and fails with -ECANCELED if the file has been removed.
 */
#ifndef SW_XLATORS_BUFFER_TIER_COMMIT_H
#define SW_XLATORS_BUFFER_TIER_COMMIT_H

#include "xlators/buffer/tier/file.h"

/* The copy has the whole file, durably. For a direct file it is the backing copy, or its base. */
int tier_commit_file(struct tier_file *file, uint64_t copy_id, uint32_t inline_sum);

/* The copy has the first `size` bytes of a file that has been appended to since. */
int tier_commit_prefix(struct tier_file *file, uint64_t copy_id, uint64_t size);

/* The copy has a revision that only a clone still had. This works for a removed file too. */
int tier_commit_clone(struct tier_file *file, uint64_t copy_id, uint64_t job, uint64_t revision_ns);

/*
 * Moves a direct file's bytes into its backing copy, a step at a time, and then commits that.
 * Returns 1 while there is more to do.
 */
int tier_commit_expose_step(struct tier_file *file);

/* A sealed assembly of that size has all of a striped file. */
int tier_commit_assembly(struct tier_file *file, uint64_t copy_id, uint64_t size);

#endif
