/* A run of reads, folded into one pattern as they are made, in constant time and space. */
#ifndef SW_LAYOUT_RUN_H
#define SW_LAYOUT_RUN_H

#include "lib/layout/pattern.h"

/* All zeros is an empty run. */
struct sw_run {
    struct sw_pattern pattern; /* its last dimension counts the step that is under way too */
    unsigned rank;
    uint64_t blocks;
    uint64_t step_blocks; /* in one step of the last dimension */
};

/* Returns false, and changes nothing, if the block does not continue the run. */
bool sw_run_extend(struct sw_run *run, uint64_t offset, uint64_t length);

/* Leaves out a last step that is not complete. */
struct sw_pattern sw_run_pattern(const struct sw_run *run);

/* Whether it skips bytes. The kernel's read-ahead serves the others. */
bool sw_run_has_gaps(const struct sw_run *run);

#endif
