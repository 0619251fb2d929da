/* What the tests of partial replicas share. */
#ifndef SW_TESTS_UNIT_LAYOUT_PATTERNS_H
#define SW_TESTS_UNIT_LAYOUT_PATTERNS_H

#include "lib/common/io.h"
#include "lib/layout/cost_model.h"
#include "tests/unit/unit.h"

#define DISK ((struct sw_costs){100000, 867000000, 6200000, 45000000})

static inline struct sw_pattern
parsed(const char *text)
{
    struct sw_pattern pattern;

    assert_int_equal(sw_pattern_parse(text, &pattern), 0);
    return pattern;
}

#endif
