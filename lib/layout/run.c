#include "lib/layout/run.h"

#include <stdlib.h>

static bool
continue_step(struct sw_run *run, uint64_t offset)
{
    struct sw_pattern longer = run->pattern;

    if (run->rank == 0)
        return false;
    longer.dimensions[run->rank - 1].count = run->blocks / run->step_blocks + 1;
    if (sw_pattern_block(&longer, run->blocks) != offset)
        return false;
    run->pattern = longer;
    return true;
}

static bool
add_dimension(struct sw_run *run, uint64_t offset)
{
    if (run->rank == SW_PATTERN_DIMENSIONS || run->blocks % run->step_blocks != 0)
        return false;
    run->pattern.dimensions[run->rank++] =
        (struct sw_dimension){2, (int64_t)(offset - run->pattern.offset)};
    run->step_blocks = run->blocks;
    return true;
}

bool
sw_run_extend(struct sw_run *run, uint64_t offset, uint64_t length)
{
    if (run->blocks == 0)
        *run = (struct sw_run){{offset, length}, .step_blocks = 1};
    else if (length != run->pattern.length || run->blocks == SW_PATTERN_MAX_BLOCKS ||
             !(continue_step(run, offset) || add_dimension(run, offset)))
        return false;
    run->blocks++;
    return true;
}

struct sw_pattern
sw_run_pattern(const struct sw_run *run)
{
    struct sw_pattern pattern = run->pattern;

    if (run->rank > 0) {
        struct sw_dimension *last = &pattern.dimensions[run->rank - 1];

        last->count = run->blocks / run->step_blocks;
        if (last->count < 2)
            *last = (struct sw_dimension){0};
    }
    return pattern;
}

bool
sw_run_has_gaps(const struct sw_run *run)
{
    struct sw_pattern pattern = sw_run_pattern(run);

    for (uint64_t d = 0, span = pattern.length; d < SW_PATTERN_DIMENSIONS; d++) {
        if ((uint64_t)llabs(pattern.dimensions[d].stride) > span)
            return true;
        span *= pattern.dimensions[d].count;
    }
    return false;
}
