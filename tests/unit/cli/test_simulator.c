#include "cli/simulator/belady.h"
#include "cli/simulator/simulation.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <math.h>

#define DEVICE "capacity = 1000M\nwrite-max = 100M\nwrite-min = 60M\ndemote-max = 40M\n"

static GArray *
parse(const char *text, GError **error)
{
    return scenario_parse("f", text, strlen(text), error);
}

static struct outcome
run(const char *text, guint index)
{
    g_autoptr(GArray) runs = parse(text, NULL);
    struct outcome outcome = {0};

    assert_non_null(runs);
    simulation_run(&g_array_index(runs, struct scenario, index), 1, &outcome);
    return outcome;
}

static void
four_colliding_jobs_take_five_eighths_as_long(void **state)
{
    const char *text = DEVICE
        "jobs = 4\ncheckpoint = 100M\nspread = 0\nscheduler = off, on\ndemotion-policy = maxbw";
    struct outcome shared = run(text, 0);
    struct outcome queued = run(text, 1);

    assert_int_equal(queued.checkpoints, 20);
    assert_true(fabs(shared.latency_seconds / 20 - 4) < 1e-3);
    assert_true(fabs(queued.latency_seconds / 20 - 2.5) < 1e-3);
    assert_true(fabs(queued.wait_seconds / 20 - 1.5) < 1e-3);
}

/* The equations give 1000 / (1 - 40 / 60) = 3000M, for files that are infinitely small. */
static void
a_burst_stalls_where_the_equations_say(void **state)
{
    const char *text = DEVICE "load = 290%, 310%\ncheckpoint = 10M\nspread = 0\nwarm-up = "
                              "0\nperiods = 1\ndemotion-policy = maxeff";

    assert_int_equal(run(text, 0).stalled_checkpoints, 0);
    assert_true(run(text, 1).stalled_checkpoints > 0);
}

static void
any_scenario_ends_with_every_byte_written(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 150; round++) {
        int jobs = g_rand_int_range(random, 1, 20);
        int mebibytes = 6 << below(random, 10);
        g_autofree char *demotion =
            sw_key_file_word(SW_DEMOTION_POLICIES, below(random, SW_DEDICATED + 1));
        g_autofree char *placement =
            sw_key_file_word(SW_PLACEMENT_POLICIES, below(random, SW_BY_AGE + 1));
        g_autofree char *text = g_strdup_printf(
            DEVICE "servers = 3\nstripe = %d\njobs = %d\ncheckpoint = %dM\nspread = %d\nperiod = "
                   "%d\nperiods = 2\n"
                   "mtbf-min = 5s\nmtbf-max = 100s\nscheduler = %s\nevict-above = "
                   "%d\ndemotion-policy = %s\nplacement-policy = %s",
            g_rand_int_range(random, 1, 4), jobs, mebibytes, g_rand_int_range(random, 0, 101),
            g_rand_int_range(random, 5, 200), g_rand_boolean(random) ? "on" : "off",
            g_rand_int_range(random, 5, 11) * 10, demotion, placement);
        struct outcome outcome = run(text, 0);
        struct outcome again = run(text, 0);
        double bytes = 2.0 * jobs * mebibytes * SW_MIB;

        assert_int_equal(outcome.checkpoints, 2 * jobs);
        assert_true(fabs(outcome.written_bytes - bytes) < bytes / 500);
        assert_true(outcome.hits <= outcome.hits_knowing_failures);
        assert_true(outcome.hits_knowing_rates <= outcome.hits_knowing_failures);
        assert_true(outcome.hits_knowing_failures <= outcome.restarts);
        assert_true(outcome.latency_seconds == again.latency_seconds && outcome.hits == again.hits);
    }
}

/* The paper's device, whose PFS takes 190% of the buffer in a period and no more. */
static void
adaptive_keeps_up_with_full_demotion_at_the_pfs_limit(void **state)
{
    const char *text = "capacity = 3200G\nwrite-max = 3.56G\nwrite-min = 3G\ndemote-max = 1.6G\n"
                       "demote-min = 0.08G\ncheckpoint = 80G\nperiod = 3800s\nload = 190%\n"
                       "spread = 100%, 50%, 10%\ndemotion-policy = adaptive, maxeff";

    for (guint i = 0; i < 6; i += 2)
        assert_true(run(text, i).latency_seconds <= run(text, i + 1).latency_seconds);
}

#define READS 10

/* Read i is at time i + 1. Tries every choice of hits. */
static int
most_hits(const unsigned since[READS], unsigned slots)
{
    int most = 0;

    for (unsigned hits = 0; hits < 1U << READS; hits++) {
        unsigned held[READS] = {0};
        bool fits = true;

        for (unsigned i = 0; i < READS; i++) {
            for (unsigned time = since[i]; (hits >> i & 1) && time <= i; time++)
                fits = ++held[time] <= slots && fits;
        }
        most = fits ? MAX(most, __builtin_popcount(hits)) : most;
    }
    return most;
}

static void
no_choice_of_hits_beats_beladys(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (unsigned round = 0; round < 100; round++) {
        struct belady *belady = belady_create(round % 4);
        unsigned since[READS];
        int hits = 0;

        for (unsigned i = 0; i < READS; i++) {
            since[i] = (unsigned)below(random, i + 1);
            hits += belady_holds(belady, since[i], i + 1);
        }
        belady_destroy(belady);
        assert_int_equal(hits, most_hits(since, round % 4));
    }
}

static void
placement_by_risk_is_near_the_best_without_foresight(void **state)
{
    struct outcome outcome = run(DEVICE "load = 170%\ncheckpoint = 25M\nperiod = 60\nmtbf-min = "
                                        "1s\nmtbf-max = 50s\nevict-above = 100%",
                                 0);

    assert_true(outcome.hits_knowing_rates < outcome.restarts);
    assert_true(outcome.hits * 100 >= outcome.hits_knowing_rates * 95);
}

static void
bad_scenarios_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"jobs = 1", "needs capacity"},
        {DEVICE "checkpoint = 1M", "either jobs or load"},
        {DEVICE "checkpoint = 3,5M", "f:5: checkpoint has a comma"},
        {DEVICE "jobs = 1, many", "f:5: jobs is \"many\""},
        {DEVICE "jobs =", "f:5: jobs is \"\""},
        {DEVICE "mix = 0:0", "shares"},
        {DEVICE "checkpoint = 1M\njobs = 1\nstripe = 2", "at most servers"},
        {DEVICE "checkpoint = 1M\njobs = 1\ndemote-min = 40M", "below demote-max"},
        {DEVICE "checkpoint = 1M\njobs = 100000", "too long"},
        {"version = 2", "only version"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(parse(cases[i][0], &error));
        assert_non_null(strstr(error->message, cases[i][1]));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_colliding_jobs_take_five_eighths_as_long),
        cmocka_unit_test(a_burst_stalls_where_the_equations_say),
        cmocka_unit_test(any_scenario_ends_with_every_byte_written),
        cmocka_unit_test(adaptive_keeps_up_with_full_demotion_at_the_pfs_limit),
        cmocka_unit_test(no_choice_of_hits_beats_beladys),
        cmocka_unit_test(placement_by_risk_is_near_the_best_without_foresight),
        cmocka_unit_test(bad_scenarios_are_refused_with_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
