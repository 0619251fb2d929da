/* The formats of striped files and shared copies, and the division of a job's capacity. */
#include "lib/buffer/job.h"
#include "lib/buffer/pfs/assembly.h"
#include "lib/buffer/pfs/shared_copy.h"
#include "lib/buffer/policy/job_capacity.h"
#include "lib/buffer/stripe/protocol.h"
#include "tests/unit/unit.h"

#define ROOT "00000000-0000-0000-0000-000000000001"
#define BRICKS 4

static void
test_texts_are_read_back_and_later_versions_refused(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int i = 0; i < 1000; i++) {
        struct sw_window windows[2] = {{{sw_root_gfid, below(random, UINT64_MAX) | 1},
                                        (1 + below(random, 1000)) * SW_MIB,
                                        1 + below(random, SW_MIB)}};
        struct sw_shared_copy shared[2] = {{below(random, UINT64_MAX) | 1,
                                            g_rand_int(random),
                                            2,
                                            {1, below(random, UINT64_MAX) | 2}}};
        struct sw_stripe_label labels[2] = {
            {(1 + below(random, 64)) * SW_MIB, g_rand_boolean(random), g_rand_int(random), 7}};
        char text[SW_STRIPE_LABEL_SIZE];

        sw_window_format(&windows[0], text);
        assert_int_equal(sw_window_parse(text, &windows[1]), 0);
        assert_memory_equal(&windows[0], &windows[1], sizeof(*windows));
        text[0] = '2';
        assert_int_equal(sw_window_parse(text, &windows[1]), -EPROTONOSUPPORT);

        sw_shared_copy_format(&shared[0], text);
        assert_int_equal(sw_shared_copy_parse(text, &shared[1]), 0);
        assert_true(shared[1].copy_id == shared[0].copy_id && shared[1].count == 2 &&
                    shared[1].inline_sum == shared[0].inline_sum &&
                    shared[1].bricks[1] == shared[0].bricks[1]);
        text[0] = '2';
        assert_int_equal(sw_shared_copy_parse(text, &shared[1]), -EPROTONOSUPPORT);

        assert_int_equal(sw_dentry_set(&labels[0].dentry, sw_root_gfid, "a name\nof two lines"), 0);
        sw_stripe_label_format(&labels[0], text);
        assert_int_equal(sw_stripe_label_parse(text, &labels[1]), 0);
        assert_true(labels[1].stripe_bytes == labels[0].stripe_bytes &&
                    labels[1].is_pinned == labels[0].is_pinned &&
                    labels[1].owner == labels[0].owner && labels[1].group == 7);
        assert_string_equal(labels[1].dentry.name, labels[0].dentry.name);
        text[0] = '2';
        assert_int_equal(sw_stripe_label_parse(text, &labels[1]), -EPROTONOSUPPORT);
    }
}

static void
test_only_a_capacity_needs_the_second_version_of_a_job(void **state)
{
    static const char first[] = "1 " ROOT " 4 0 0 0 9 0 0\nmelt\n";
    char text[SW_JOB_TEXT_SIZE];
    struct sw_job job;

    assert_int_equal(sw_job_parse(first, &job), 0);
    sw_job_format(&job, text);
    assert_string_equal(text, first);
    job.capacity_bytes = SW_MIB;
    sw_job_format(&job, text);
    assert_string_equal(text, "2 " ROOT " 4 0 0 0 9 0 0 1048576\nmelt\n");
    assert_int_equal(sw_job_parse(text, &job), 0);
    assert_int_equal(job.capacity_bytes, SW_MIB);
    assert_int_equal(sw_job_parse("2 " ROOT " 4 0 0 0 9 0 0\nmelt\n", &job), -EBADMSG);
}

static void
test_the_bound_covers_the_map_and_seldom_grows(void **state)
{
    uint64_t last = 0;
    unsigned syncs = 0;

    for (uint64_t end = 0; end <= SW_MAX_STRIPES; end++) {
        uint64_t bound = sw_stripe_files_bound(&(struct sw_stripe_layout){.mapped_end = end});

        assert_in_range(bound, end, sw_max(2 * end, 16));
        syncs += bound != last;
        last = bound;
    }
    assert_true(syncs < 20);
}

/* The brick's own groups come first, and each brick has one of each version. */
static uint64_t
allowance_of(unsigned brick, uint64_t bytes[BRICKS][3], uint64_t capacity, bool *is_outgrown)
{
    struct sw_file_group groups[BRICKS * 3];
    struct sw_allowance allowance;

    for (unsigned i = 0; i < SW_COUNT(groups); i++) {
        unsigned from = (brick + i / 3) % BRICKS;
        uint64_t time_ns = 1000 * (uint64_t)(i % 3 + 1) + from;

        groups[i] = (struct sw_file_group){
            {.series = 1}, time_ns, time_ns + 10, .bytes = bytes[from][i % 3]};
    }
    assert_int_equal(sw_job_allowance(groups, SW_COUNT(groups), 3, capacity, 100, &allowance), 0);
    *is_outgrown = allowance.is_outgrown;
    return allowance.bytes;
}

static void
test_bricks_share_a_capacity_and_keep_the_newest_version_whole(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int i = 0; i < 2000; i++) {
        uint64_t bytes[BRICKS][3];
        uint64_t capacity = 1 + below(random, 8000);
        uint64_t all = 0;
        uint64_t newest = 0;
        uint64_t allowed = 0;

        for (unsigned j = 0; j < BRICKS * 3; j++) {
            all += bytes[j / 3][j % 3] = below(random, 1000);
            newest += j % 3 == 2 ? bytes[j / 3][2] : 0;
        }
        for (unsigned brick = 0; brick < BRICKS; brick++) {
            bool is_outgrown;
            uint64_t own = allowance_of(brick, bytes, capacity, &is_outgrown);

            assert_int_equal(is_outgrown, newest > capacity);
            assert_true(is_outgrown || own >= bytes[brick][2]);
            allowed += own;
        }
        assert_in_range(allowed, sw_sub_sat(sw_min(all, capacity), BRICKS), capacity);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_texts_are_read_back_and_later_versions_refused),
        cmocka_unit_test(test_only_a_capacity_needs_the_second_version_of_a_job),
        cmocka_unit_test(test_the_bound_covers_the_map_and_seldom_grows),
        cmocka_unit_test(test_bricks_share_a_capacity_and_keep_the_newest_version_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
