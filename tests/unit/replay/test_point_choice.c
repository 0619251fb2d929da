#include "daemons/spillwayd/buffer/replay/point_aggregation.h"
#include "daemons/spillwayd/buffer/replay/point_choice.h"
#include "tests/unit/unit.h"

#define JOB 7
#define NOW_NS 1000
#define REPORT(...) ((struct point_report){JOB, __VA_ARGS__})

static void
free_message(gpointer message)
{
    g_array_unref(((struct point_message *)message)->reports);
    g_free(message);
}

/* As the first brick sees it, through the text that Redis carries and the aggregator's sum. */
static struct point_summary
summarize_at(uint64_t known_ns, struct point_report own, struct point_report second,
             struct point_report third)
{
    const struct point_report reports[] = {own, second, third};
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(free_message);
    g_autoptr(GPtrArray) peers = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (size_t i = 0; i < SW_COUNT(reports); i++) {
        g_autoptr(GArray) sent = g_array_new(FALSE, FALSE, sizeof(struct point_report));

        g_array_append_vals(sent, &(struct point_report){JOB + 1, 99, 99}, 1);
        g_array_append_vals(sent, &reports[i], 1);
        g_autofree char *text = point_message_format(&(struct point_message){i, 1, known_ns, sent});
        g_ptr_array_add(messages, g_new(struct point_message, 1));
        assert_true(point_message_parse(text, messages->pdata[i]));
    }
    g_autoptr(GHashTable) sums = point_aggregation_sum(messages, NOW_NS);
    const struct point_message *first = messages->pdata[0];
    g_ptr_array_add(peers, point_aggregation_select(sums, first->reports));
    assert_null(point_report_of(peers->pdata[0], JOB + 2));
    return point_choice_summarize(&own, peers);
}

#define summarize(...) summarize_at(0, __VA_ARGS__)

static void
every_brick_chooses_the_greatest_number_and_then_the_latest_time(void **state)
{
    const struct point_report reports[] = {REPORT(4, 900), REPORT(5, 100),
                                           REPORT(5, 200, URGENCY_HIGH, true)};

    for (size_t i = 0; i < 3; i++) {
        for (size_t step = 1; step <= 2; step++) {
            struct point_summary summary =
                summarize(reports[i], reports[(i + step) % 3], reports[(i + 2 * step) % 3]);

            assert_int_equal(summary.point.number, 5);
            assert_int_equal(summary.point.time_ns, 200);
            assert_int_equal(summary.point.urgency, URGENCY_HIGH);
            assert_true(summary.point.wants_clones && summary.is_under_way);
        }
    }
}

static void
the_slowest_brick_sets_the_phase(void **state)
{
    const struct point_report done = REPORT(5, 100, .phase = PHASE_DONE);
    const struct point_report removing = REPORT(5, 100, .phase = PHASE_REMOVALS);
    const struct point_report moving = REPORT(5, 100, .phase = PHASE_MOVES);

    assert_int_equal(summarize(removing, moving, done).slowest_phase, PHASE_MOVES);
    assert_int_equal(summarize(moving, removing, done).slowest_phase, PHASE_MOVES);
    assert_true(summarize(done, done, removing).is_under_way);
    assert_false(summarize(done, done, done).is_under_way);
}

static void
a_brick_that_has_not_heard_of_the_point_holds_up_the_others(void **state)
{
    const struct point_report ready = REPORT(5, 100, .phase = PHASE_REMOVALS);
    const struct point_report behind = REPORT(4, 50, .phase = PHASE_DONE);
    const struct point_report silent = {JOB + 2};

    assert_int_equal(summarize(ready, ready, behind).slowest_phase, PHASE_PREPARE);
    assert_int_equal(summarize(ready, silent, ready).slowest_phase, PHASE_PREPARE);
    assert_true(summarize(ready, silent, ready).is_anything_undrained);
    assert_false(summarize(ready, ready, ready).is_anything_undrained);
}

static void
a_brick_without_the_job_holds_it_up_only_until_it_knows_that(void **state)
{
    const struct point_report ready = REPORT(5, 100, .phase = PHASE_REMOVALS);
    const struct point_report far_ahead = REPORT(5, 5 * SW_SECOND_NS, .phase = PHASE_REMOVALS);
    const struct point_report other_job = {JOB + 2, 1, 1};
    const struct point_report has_files = REPORT(0, 0, .phase = PHASE_DONE);

    assert_int_equal(summarize_at(100, ready, ready, other_job).slowest_phase, PHASE_PREPARE);
    assert_int_equal(summarize_at(101, ready, ready, other_job).slowest_phase, PHASE_REMOVALS);
    assert_int_equal(summarize_at(101, ready, ready, has_files).slowest_phase, PHASE_PREPARE);
    assert_int_equal(summarize_at(101, far_ahead, far_ahead, other_job).slowest_phase,
                     PHASE_REMOVALS);
}

static void
one_error_abandons_the_point_unless_it_is_of_an_older_one(void **state)
{
    const struct point_report ready = REPORT(5, 100, .phase = PHASE_DATA);
    struct point_summary failed = summarize(ready, REPORT(5, 100, .error = -ENOSPC), ready);
    struct point_summary unaffected = summarize(ready, REPORT(4, 50, .error = -ENOSPC), ready);

    assert_int_equal(failed.point.error, -ENOSPC);
    assert_false(failed.is_under_way);
    assert_int_equal(unaffected.point.error, 0);
    assert_true(unaffected.is_under_way);
}

static void
clones_follow_a_lost_revision_for_as_long_as_they_are_used(void **state)
{
    static const struct {
        struct point_report last;
        enum urgency urgency;
        bool expected;
    } cases[] = {
        {{.error = 0}, URGENCY_LOW, false},
        {{.error = -ESTALE}, URGENCY_LOW, true},
        {{.error = -ETXTBSY}, URGENCY_LOW, true},
        {{.error = -ENOSPC, .took_clones = true}, URGENCY_LOW, false},
        {{.error = -EAGAIN}, URGENCY_LOW, false},
        {{.error = -EAGAIN, .wants_clones = true}, URGENCY_LOW, true},
        {{.wants_clones = true}, URGENCY_LOW, false},
        {{.wants_clones = true, .took_clones = true}, URGENCY_LOW, true},
        {{.error = -ESTALE}, URGENCY_DRAIN, false},
        {{.error = -ESTALE, .urgency = URGENCY_DRAIN}, URGENCY_DRAIN, true},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++)
        assert_int_equal(
            point_choice_needs_clones(&(struct point_summary){cases[i].last}, cases[i].urgency),
            cases[i].expected);
}

static void
a_newer_point_proves_completion_unless_a_drain_has_cut_in(void **state)
{
    const struct point_report done = REPORT(5, 100, .phase = PHASE_DONE);

    assert_true(point_choice_was_completed(&done, &REPORT(6, 200)));
    assert_false(point_choice_was_completed(&done, &REPORT(6, 200, URGENCY_DRAIN)));
    assert_false(point_choice_was_completed(&done, &REPORT(5, 200)));
    assert_false(point_choice_was_completed(&REPORT(5, 100, .phase = PHASE_DATA), &REPORT(6, 200)));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_brick_chooses_the_greatest_number_and_then_the_latest_time),
        cmocka_unit_test(the_slowest_brick_sets_the_phase),
        cmocka_unit_test(a_brick_that_has_not_heard_of_the_point_holds_up_the_others),
        cmocka_unit_test(a_brick_without_the_job_holds_it_up_only_until_it_knows_that),
        cmocka_unit_test(one_error_abandons_the_point_unless_it_is_of_an_older_one),
        cmocka_unit_test(clones_follow_a_lost_revision_for_as_long_as_they_are_used),
        cmocka_unit_test(a_newer_point_proves_completion_unless_a_drain_has_cut_in),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
