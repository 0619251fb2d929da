#include "lib/buffer/policy/host_count.h"
#include "lib/buffer/policy/job_order.h"
#include "lib/buffer/policy/placement.h"
#include "lib/common/hash.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <math.h>

#define assert_near(a, b, tolerance) assert_true(fabs((double)(a) - (double)(b)) <= (tolerance))

/* The BBOS paper's, in megabytes. */
static const struct sw_device paper = {3560, 3000, 1600, 80};
#define CAPACITY 3200000
#define PERIOD 3800

static const struct sw_tiering tiering = {.demote_percent = 50, .evict_percent = 90};

static void
the_papers_device_has_its_patterns_and_limits(void **state)
{
    assert_int_equal(sw_plan(&paper, CAPACITY, CAPACITY).pattern, 1);
    assert_int_equal(sw_plan(&paper, CAPACITY, 1.2 * CAPACITY).pattern, 2);
    assert_int_equal(sw_plan(&paper, CAPACITY, 1.4 * CAPACITY).pattern, 3);
    assert_true(sw_plan(&paper, CAPACITY, 1.01 * CAPACITY).ramp_seconds == 0);
    assert_true(sw_plan(&paper, CAPACITY, 2.2 * CAPACITY).stall_seconds > 0);
    assert_near(sw_burst_limit(&paper, CAPACITY, PERIOD) / CAPACITY, 3.0 / (3.0 - 1.6), 1e-6);
    assert_near(sw_sustained_limit(&paper, CAPACITY, PERIOD) / CAPACITY, 1.74, 0.005);
}

/* Integrates the rates that the effort gives, on random devices. */
static void
following_a_plan_demotes_exactly_the_excess(void **state)
{
    enum {
        STEPS = 2000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 300; round++) {
        uint64_t write_min = 100 + below(random, 1000);
        uint64_t demote_min = below(random, 20);
        struct sw_device device = {write_min + below(random, 2) * below(random, 1000), write_min,
                                   demote_min + 10 + below(random, 1000), demote_min};
        double load = CAPACITY * g_rand_double_range(random, 1, 2.5);
        struct sw_plan plan = sw_plan(&device, CAPACITY, load);
        double demoted = plan.stall_seconds * (double)device.demote_max;
        double seconds = plan.stall_seconds;

        for (int step = 0; step < STEPS; step++) {
            double effort = sw_plan_effort(&device, &plan, load * (step + 0.5) / STEPS);
            double taken =
                load / STEPS /
                ((double)device.write_max - effort * (double)(device.write_max - write_min));

            seconds += taken;
            demoted +=
                taken * ((double)demote_min + effort * (double)(device.demote_max - demote_min));
        }
        assert_near(seconds, sw_plan_seconds(&plan), seconds / 100);
        if (plan.pattern == 2 && plan.ramp_seconds == 0)
            assert_true(demoted >= load - CAPACITY - 1);
        else
            assert_near(demoted, load - CAPACITY, load / 100);
        assert_true(sw_sustained_limit(&device, CAPACITY, PERIOD) <=
                    sw_burst_limit(&device, CAPACITY, PERIOD));
    }
}

static void
the_predicted_load_rises_at_once_and_falls_slowly(void **state)
{
    struct sw_load load = {0};

    sw_load_add(&load, 500, 30);
    sw_load_add(&load, 500, 70);
    assert_int_equal(load.predicted_bytes, 0);
    sw_load_add(&load, 501, 20);
    assert_int_equal(load.predicted_bytes, 100);
    assert_int_equal(load.written_bytes, 20);
    sw_load_add(&load, 502, 0);
    assert_int_equal(load.predicted_bytes, 60);
    sw_load_add(&load, UINT64_MAX, 0);
    assert_int_equal(load.predicted_bytes, 0);
}

static void
a_jobs_next_checkpoint_is_predicted(void **state)
{
    static const uint64_t seconds[] = {300, 100, 200, 400, 470, 570, 0, 670, 770, 870};
    struct sw_arrival next[SW_ARRIVALS_PER_JOB];
    struct sw_burst_history burst_history = {0};

    for (size_t i = 0; i < SW_COUNT(seconds); i++) {
        sw_burst_history_add(&burst_history,
                             (struct sw_burst_record){seconds[i] * SW_SECOND_NS, 30}, 5);
        sw_burst_history_add(
            &burst_history,
            (struct sw_burst_record){seconds[i] * SW_SECOND_NS + 5, i == 9 ? 0 : 20}, 5);
    }
    uint64_t period = sw_burst_history_period(&burst_history);
    assert_int_equal(period, 100 * SW_SECOND_NS);
    assert_int_equal(
        sw_burst_history_expect(&burst_history, period, true, 880 * SW_SECOND_NS, next), 3);
    assert_true(next[0].in_seconds == -10 && next[0].bytes == 20);
    assert_true(next[1].in_seconds == 90 && next[1].bytes == 50 && next[2].in_seconds == 190);
    assert_int_equal(
        sw_burst_history_expect(&burst_history, period, false, 1030 * SW_SECOND_NS, next), 0);
}

static struct sw_controller_input
while_writing(double dirty, double written, double predicted)
{
    return (struct sw_controller_input){
        .device = &paper,
        .buffer = {CAPACITY, .dirty_bytes = (uint64_t)(dirty * CAPACITY)},
        .load = {0, (uint64_t)(written * CAPACITY), (uint64_t)(predicted * CAPACITY)},
        .writing = true,
        .can_demote = true};
}

static void
expect_rates(enum sw_demotion_policy policy, struct sw_controller_input input, uint64_t demote,
             uint64_t write)
{
    struct sw_pace pace = sw_pace(policy, &tiering, &input);

    assert_int_equal(pace.demote_bytes_per_second, demote);
    assert_int_equal(pace.write_bytes_per_second, write);
}

static void
each_policy_shares_the_device_in_its_own_way(void **state)
{
    struct sw_controller_input half = while_writing(0.5, 0.5, 1.3);

    expect_rates(SW_PATTERNS, while_writing(0.9, 0.9, 1), paper.demote_min, 0);
    expect_rates(SW_PATTERNS, while_writing(0.4, 0.4, 1.2), paper.demote_min, 0);
    expect_rates(SW_PATTERNS, while_writing(0.9, 1.8, 1.9), 0, paper.write_min);
    assert_in_range(sw_pace(SW_PATTERNS, &tiering, &half).demote_bytes_per_second, 200, 1400);
    assert_in_range(sw_pace(SW_PATTERNS, &tiering, &half).write_bytes_per_second, 3050, 3500);
    expect_rates(SW_MAX_EFF, half, 0, paper.write_min);
    expect_rates(SW_STATIC, while_writing(0.9, 1, 1), 0, paper.write_min);
    assert_int_equal(sw_pace(SW_STATIC, &tiering, &half).urgency, SW_DEMOTE_LATER);
    assert_int_equal(sw_pace(SW_MAX_BW, &tiering, &half).urgency, SW_DEMOTE_LATER);

    for (enum sw_demotion_policy policy = SW_ADAPTIVE; policy <= SW_DEDICATED; policy++) {
        struct sw_controller_input input = half;

        input.buffer.held_bytes = 1;
        expect_rates(policy, input, 0, 0);
        assert_int_equal(sw_pace(policy, &tiering, &input).urgency, SW_DEMOTE_NOW);
        input = half;
        input.writing = false;
        expect_rates(policy, input, 0, 0);
        assert_int_equal(sw_pace(policy, &tiering, &input).urgency, SW_DEMOTE_NOW);
    }
}

/* Forty checkpoints in each of two periods, which fill the buffer 1.6 times. */
static struct sw_controller_input
with_arrivals(struct sw_arrival arrivals[80], double apart_seconds, double dirty)
{
    struct sw_controller_input input = while_writing(dirty, dirty, 1.6);

    for (int i = 0; i < 80; i++)
        arrivals[i] =
            (struct sw_arrival){i % 40 * apart_seconds + (i >= 40) * PERIOD, 0.04 * CAPACITY};
    input.arrivals = arrivals;
    input.arrival_count = 80;
    return input;
}

static void
known_checkpoints_are_slowed_only_if_it_pays(void **state)
{
    const struct sw_bypass_candidate queue[] = {{1e5, 0}, {1e5, 2}, {1e5, 1}, {0, 0}, {1e5, 3}};
    struct sw_arrival arrivals[80];
    struct sw_controller_input input = with_arrivals(arrivals, PERIOD / 40.0, 0.05);

    expect_rates(SW_ADAPTIVE, input, paper.demote_min, 0);
    assert_int_equal(sw_bytes_due(SW_ADAPTIVE, &input), paper.write_max);
    assert_int_equal(sw_bytes_due(SW_PATTERNS, &input), 0);

    input = with_arrivals(arrivals, 1, 0.8);
    expect_rates(SW_ADAPTIVE, input, 0, paper.write_min);
    assert_int_equal(sw_choose_bypass(SW_ADAPTIVE, &input, queue, 5), 2);
    assert_int_equal(sw_choose_bypass(SW_ADAPTIVE, &input, queue, 1), 1);
    assert_int_equal(sw_choose_bypass(SW_PATTERNS, &input, queue, 5), 5);
    input.fixed_bytes = CAPACITY / 5; /* now it is full, and demotion needs the PFS */
    assert_int_equal(sw_choose_bypass(SW_ADAPTIVE, &input, queue, 5), 5);
    input.fixed_bytes = 0;
    input.writing_direct = true;
    assert_int_equal(sw_choose_bypass(SW_ADAPTIVE, &input, queue, 5), 5);

    input = with_arrivals(arrivals, 1, 0);
    input.buffer.capacity_bytes *= 4;
    assert_int_equal(sw_choose_bypass(SW_ADAPTIVE, &input, queue, 5), 5);
}

static void
only_small_files_are_demoted_side_by_side(void **state)
{
    const struct sw_buffer buffer = {.capacity_bytes = 1000};

    assert_true(sw_may_demote_beside(&buffer, 0, 900));
    assert_true(sw_may_demote_beside(&buffer, 60, 60));
    assert_true(sw_may_demote_beside(&buffer, 900, 5));
    assert_false(sw_may_demote_beside(&buffer, 200, 200));
}

static void
expect_order(enum sw_placement_policy policy, const char *order)
{
    static const struct sw_heat heats[] = {{SW_SUPERSEDED, 9, 4, 4},
                                           {SW_ENDED, 8, 3, 3},
                                           {SW_CURRENT, 1, 2, 1},
                                           {SW_CURRENT, 2, 1, 2},
                                           {SW_PREFETCHED, 0, 0, 0}};

    for (; order[1]; order++) {
        struct sw_rank first = sw_rank(policy, &heats[order[0] - '0']);
        struct sw_rank second = sw_rank(policy, &heats[order[1] - '0']);
        assert_true(sw_rank_compare(&first, &second) < 0);
    }
}

static void
each_placement_has_its_order(void **state)
{
    expect_order(SW_BY_RISK, "01234");
    expect_order(SW_BY_FAILURE, "23104");
    expect_order(SW_BY_USE, "23104");
    expect_order(SW_BY_AGE, "32104");
}

static void
only_a_file_colder_than_all_bypasses_a_full_buffer(void **state)
{
    const struct sw_rank cold = {SW_CURRENT, 1};
    const struct sw_rank hot = {SW_CURRENT, 2};
    const struct sw_buffer full = {.capacity_bytes = 1000, .available_bytes = 50};

    assert_true(sw_is_too_cold(&tiering, &full, &cold, &hot));
    assert_false(sw_is_too_cold(&tiering, &full, &cold, &cold));
    assert_false(sw_is_too_cold(&tiering, &full, &cold, NULL));
    assert_false(sw_is_too_cold(&tiering, &full, &cold, &(struct sw_rank){SW_SUPERSEDED}));
    assert_false(sw_is_too_cold(&tiering, &(struct sw_buffer){1000, 500}, &cold, &hot));
}

static void
the_read_cache_displaces_no_current_checkpoint(void **state)
{
    const struct sw_tiering policy = {.evict_percent = 90};
    struct sw_buffer buffer = {1000, 50, .cached_bytes = 200, .cached_files = 1};

    assert_int_equal(sw_cache_floor_bytes(&policy, &buffer), 70);
    assert_true(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_SUPERSEDED}));
    assert_false(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_CACHED}));
    assert_false(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_CURRENT}));
    buffer.cached_files = 2;
    assert_true(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_CACHED}));
    assert_false(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_CURRENT}));

    /* Writes have taken more, or a checkpoint is about to. */
    buffer = (struct sw_buffer){1000, 49, .cached_bytes = 200, .cached_files = 1};
    assert_true(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_CACHED}));
    buffer =
        (struct sw_buffer){1000, 150, .due_bytes = 160, .cached_bytes = 200, .cached_files = 1};
    assert_int_equal(sw_cache_floor_bytes(&policy, &buffer), 180);
    assert_true(sw_should_evict(&policy, &buffer, &(struct sw_rank){SW_CACHED}));
}

static void
a_prefetched_file_leaves_only_for_bytes_that_need_its_room(void **state)
{
    const struct sw_tiering policy = {.evict_percent = 50};
    const struct sw_rank rank = {SW_PREFETCHED};

    assert_false(sw_should_evict(&policy, &(struct sw_buffer){1000, 50}, &rank));
    assert_true(sw_should_evict(&policy, &(struct sw_buffer){1000, 50, .held_bytes = 51}, &rank));
    assert_true(sw_should_evict(&policy, &(struct sw_buffer){1000, 50, .due_bytes = 51}, &rank));
}

static void
reported_failures_correct_the_rate(void **state)
{
    const uint64_t hour = 3600 * SW_SECOND_NS;

    assert_near(1 / sw_failure_rate(100, 1000 * hour, 0, 500 * hour), 10 * 3600, 1e-6);
    assert_near(1 / sw_failure_rate(100, 1000 * hour, 3, 2 * hour), 3 * 3600, 1e-6);
    assert_near(1 / sw_failure_rate(100, 1000 * hour, 1, 90 * hour), 50 * 3600, 1e-6);
}

static void
hosts_are_counted_across_bricks(void **state)
{
    for (uint64_t count = 1; count <= 100000; count *= 10) {
        struct sw_hosts halves[2] = {0};

        for (uint64_t i = 0; i < 3 * count; i++) {
            g_autofree char *name = g_strdup_printf("node%d", (int)(i % count));
            sw_hosts_add(&halves[i % 2], sw_hash(0, name, strlen(name)));
        }
        sw_hosts_merge(&halves[0], &halves[1]);
        assert_near(sw_hosts_count(&halves[0]), count, 0.25 * (double)count);
    }
}

static void
an_endless_writer_falls_behind(void **state)
{
    assert_true(sw_turn_is_before(&(struct sw_turn){0, 1, 9}, &(struct sw_turn){0, 2, 1}));
    assert_true(sw_turn_is_before(&(struct sw_turn){0, 2, 1}, &(struct sw_turn){0, 2, 9}));
    assert_false(sw_turn_is_before(&(struct sw_turn){1, 1, 1}, &(struct sw_turn){0, 2, 9}));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_papers_device_has_its_patterns_and_limits),
        cmocka_unit_test(following_a_plan_demotes_exactly_the_excess),
        cmocka_unit_test(the_predicted_load_rises_at_once_and_falls_slowly),
        cmocka_unit_test(a_jobs_next_checkpoint_is_predicted),
        cmocka_unit_test(each_policy_shares_the_device_in_its_own_way),
        cmocka_unit_test(known_checkpoints_are_slowed_only_if_it_pays),
        cmocka_unit_test(only_small_files_are_demoted_side_by_side),
        cmocka_unit_test(each_placement_has_its_order),
        cmocka_unit_test(only_a_file_colder_than_all_bypasses_a_full_buffer),
        cmocka_unit_test(the_read_cache_displaces_no_current_checkpoint),
        cmocka_unit_test(a_prefetched_file_leaves_only_for_bytes_that_need_its_room),
        cmocka_unit_test(reported_failures_correct_the_rate),
        cmocka_unit_test(hosts_are_counted_across_bricks),
        cmocka_unit_test(an_endless_writer_falls_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
