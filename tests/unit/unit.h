/* cmocka, and a seeded generator so that a failing property test fails again. */
#ifndef SW_TESTS_UNIT_UNIT_H
#define SW_TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#define SEED 20260101

static inline uint64_t
below(GRand *random, uint64_t limit)
{
    return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) % MAX(limit, 1);
}

static inline void
fill(GRand *random, unsigned char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (unsigned char)g_rand_int(random);
}

#endif
