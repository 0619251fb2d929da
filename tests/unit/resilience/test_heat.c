#include "lib/resilience/heat.h"
#include "tests/unit/unit.h"

#define CHUNKS 40
#define AT(seconds) ((uint64_t)((1000 + (seconds)) * SW_SECOND_NS))

struct file {
    struct sw_chunk_heat heats[CHUNKS];
    float waits[CHUNKS];
};

static void
write_chunks(struct file *file, size_t first, size_t end, double seconds)
{
    for (size_t i = first; i < end; i++)
        sw_heat_note(&file->heats[i], AT(seconds));
}

static const float *
forecast(struct file *file, double seconds)
{
    sw_heat_forecast(file->heats, CHUNKS, AT(seconds), file->waits);
    return file->waits;
}

static void
what_was_written_lately_is_hotter(void **state)
{
    struct file file = {0};

    write_chunks(&file, 0, 20, 0);
    write_chunks(&file, 20, 40, 50);
    assert_true(forecast(&file, 60)[30] < file.waits[10]);
}

static void
more_bursts_make_a_chunk_hotter_but_more_writes_in_one_do_not(void **state)
{
    struct file file = {0};

    for (int step = 0; step <= 10; step++) {
        write_chunks(&file, 0, 10, step);
        write_chunks(&file, 10, 20, 9.9 + step / 100.0);
    }
    write_chunks(&file, 20, 30, 10);
    assert_true(forecast(&file, 100)[5] < file.waits[25]);
    assert_float_equal(file.waits[15], file.waits[25], 0.01);
}

static void
a_hot_spot_warms_its_neighbours_only(void **state)
{
    struct file file = {0};

    write_chunks(&file, 0, CHUNKS, 0);
    for (int step = 1; step <= 100; step++)
        write_chunks(&file, 20, 21, step);

    const float *waits = forecast(&file, 100.5);
    assert_true(waits[20] < waits[21] && waits[21] < waits[22] && waits[22] < 10);
    assert_float_equal(waits[19], waits[21], 0.01);
    assert_true(waits[23] > 100);
}

/* Recency alone would rank them the other way round. */
static void
of_rotating_subdomains_the_next_is_hottest(void **state)
{
    struct file file = {0};

    for (size_t step = 0; step < 12; step++)
        write_chunks(&file, step % 4 * 10, step % 4 * 10 + 10, (double)step);

    const float *waits = forecast(&file, 11.5);
    assert_true(waits[5] < waits[15] && waits[15] < waits[25] && waits[25] < waits[35]);
    waits = forecast(&file, 200);
    assert_true(waits[5] > 60 && waits[35] > 60);
}

static void
the_bound_is_held_by_coding_the_coldest_and_no_more(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    const uint64_t count = 100;

    for (int round = 0; round < 200; round++) {
        struct sw_heat_candidate candidates[100];
        uint64_t bound = below(random, 80);
        uint64_t cold = 1 + below(random, 120);

        for (size_t i = 0; i < count; i++)
            candidates[i] = (struct sw_heat_candidate){(float)below(random, 100), 2};
        /* Each is 3 bytes: 4 coded, 6 replicated. */
        size_t hot =
            sw_heat_count_hot(candidates, count, 3 * count, 4 * count, bound, cold * SW_SECOND_NS);
        assert_true(hot == 0 || 300 * count >= bound * (4 * count + 2 * hot));
        assert_true(hot == 0 || candidates[hot - 1].wait_seconds < (float)cold);
        assert_true(hot == count || candidates[hot].wait_seconds >= (float)cold ||
                    300 * count < bound * (4 * count + 2 * hot + 2));
        for (size_t i = 1; i < count; i++)
            assert_true(candidates[i - 1].wait_seconds <= candidates[i].wait_seconds);
    }
}

static void
lazy_repair_goes_evenly_and_ends_before_its_deadline(void **state)
{
    assert_int_equal(sw_repairs_due(1000, 0, AT(3000)), 0);
    assert_int_equal(sw_repairs_due(1000, 450 * SW_SECOND_NS, AT(3000)), 500);
    assert_int_equal(sw_repairs_due(1000, 901 * SW_SECOND_NS, AT(3000)), 1000);
    assert_int_equal(sw_repairs_due(1, 901 * SW_SECOND_NS, AT(3000)), 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_written_lately_is_hotter),
        cmocka_unit_test(more_bursts_make_a_chunk_hotter_but_more_writes_in_one_do_not),
        cmocka_unit_test(a_hot_spot_warms_its_neighbours_only),
        cmocka_unit_test(of_rotating_subdomains_the_next_is_hottest),
        cmocka_unit_test(the_bound_is_held_by_coding_the_coldest_and_no_more),
        cmocka_unit_test(lazy_repair_goes_evenly_and_ends_before_its_deadline),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
