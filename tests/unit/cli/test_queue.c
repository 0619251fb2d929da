#include "cli/simulator/queue.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <string.h>

#define JOB(submitted, runs, processors, requested)                                                \
    "1 " #submitted " -1 " #runs " " #processors " -1 -1 -1 " #requested " -1 1 1 1 1 1 1 -1 "     \
    "-1\r\n"

static struct queue_outcome
simulate(const char *settings, const char *jobs, uint64_t seed)
{
    g_autofree char *text = g_strconcat("study = queue\n", settings, NULL);
    g_autoptr(GArray) runs = queue_parse("f", text, strlen(text), NULL);
    g_autoptr(GArray) trace = jobs ? trace_parse("t", jobs, strlen(jobs), NULL) : NULL;
    struct queue_outcome outcome = {0};

    assert_true(runs && (trace || !jobs));
    queue_run(&g_array_index(runs, struct queue_scenario, 0), trace, seed, &outcome);
    return outcome;
}

static void
a_job_is_backfilled_only_if_that_cannot_delay_the_first(void **state)
{
    /* The second waits 99 s for the whole machine. The third would delay it, and the fourth not. */
    struct queue_outcome outcome =
        simulate("nodes = 4\nprocessors-per-node = 1\non-failure = ignore",
                 "\xef\xbb\xbf; a header\r\n\r\n" JOB(0, 100, 2, 100) JOB(1, 50, 4, 50)
                     JOB(2, 10, 2, 200) JOB(3, 10, 2, 20) JOB(4, 10, 5, 10) JOB(5, -1, 1, 10),
                 1);

    assert_true(outcome.all.count == 4 && outcome.left_out == 1);
    assert_true(outcome.all.sum == 0 + 99 + 148 + 0);
}

static void
requeueing_costs_more_than_recovering_and_no_job_is_lost(void **state)
{
#define BUSY "jobs = 2000\nstripe-count = 32\ntarget-mtbf = 30d\non-failure = "
    for (uint64_t seed = SEED; seed < SEED + 5; seed++) {
        struct queue_outcome ignored = simulate(BUSY "ignore", NULL, seed);
        struct queue_outcome requeued = simulate(BUSY "requeue", NULL, seed);
        struct queue_outcome recovered = simulate(BUSY "recover", NULL, seed);

        assert_true(ignored.all.count == 2000 && recovered.all.count == 2000);
        assert_true(requeued.all.count + requeued.left_out == 2000);
        assert_true(ignored.lost_node_seconds == 0 && recovered.lost_node_seconds > 0);
        assert_true(requeued.lost_node_seconds > 10 * recovered.lost_node_seconds);
        assert_true(requeued.affected.sum > recovered.affected.sum);
    }
}

static void
a_bad_trace_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {{JOB(0, 1, 1, 1) "2 5 -1 10", "t:2: field 5 of 18"},
                                           {JOB(0, nan, 1, 1), "t:1: field 4 of 18"},
                                           {"; only a header", "t has no job"},
                                           {"\x1f\x8b\x08", "t is compressed"}};

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(trace_parse("t", cases[i][0], strlen(cases[i][0]), &error));
        assert_true(g_str_has_prefix(error->message, cases[i][1]));
    }
}

static void
a_comment_does_not_choose_the_study(void **state)
{
    const char *buffer = "study = buffer # or queue\njobs = 1";
    const char *queue = "jobs = 1\r\n Study = 'queue' # or buffer";

    assert_false(queue_is_studied(buffer, strlen(buffer)));
    assert_true(queue_is_studied(queue, strlen(queue)));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_backfilled_only_if_that_cannot_delay_the_first),
        cmocka_unit_test(requeueing_costs_more_than_recovering_and_no_job_is_lost),
        cmocka_unit_test(a_bad_trace_is_refused_with_the_cause),
        cmocka_unit_test(a_comment_does_not_choose_the_study),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
