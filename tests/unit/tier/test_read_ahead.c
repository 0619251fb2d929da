/* Which readers get read-ahead, and how much. */
#include "xlators/buffer/tier/read_ahead.h"

#include "lib/buffer/pfs/copy.h"
#include "tests/unit/unit.h"

#define READ_BYTES (128 * SW_KIB)

static void
test_each_sequential_reader_gets_every_range_once(void **unused)
{
    struct tier_read_ahead state = {0};
    uint64_t requested_to[TIER_READ_STREAMS] = {0};

    for (uint64_t i = 0; i < 512; i++) {
        for (size_t reader = 0; reader < TIER_READ_STREAMS; reader++) {
            uint64_t offset = reader * SW_GIB + (i ^ 1) * READ_BYTES; /* pairs change places */
            struct sw_span span = tier_read_ahead_note(&state, offset, READ_BYTES);
            if (span.from == span.to)
                continue;
            assert_true(requested_to[reader] == 0 || span.from == requested_to[reader]);
            assert_in_range(span.to, offset, offset + 2 * READ_BYTES + SW_READ_AHEAD_BYTES);
            requested_to[reader] = span.to;
        }
    }
    for (size_t reader = 0; reader < TIER_READ_STREAMS; reader++)
        assert_int_equal(requested_to[reader],
                         reader * SW_GIB + 512 * READ_BYTES + SW_READ_AHEAD_BYTES);
}

static void
test_random_and_strided_readers_get_none(void **unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct tier_read_ahead scattered = {0};
    struct tier_read_ahead strided = {0};

    for (uint64_t i = 0; i < 10000; i++) {
        uint64_t block = below(random, SW_GIB / SW_BLOCK_BYTES);
        assert_int_equal(tier_read_ahead_note(&scattered, block * SW_BLOCK_BYTES, READ_BYTES).to,
                         0);
        assert_int_equal(tier_read_ahead_note(&strided, i * 2 * READ_BYTES, READ_BYTES).to, 0);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_sequential_reader_gets_every_range_once),
        cmocka_unit_test(test_random_and_strided_readers_get_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
