#include "lib/buffer/policy/fair_share.h"
#include "lib/buffer/policy/job_order.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#define CAPACITY 1200

static void
projects_get_equal_parts_however_many_users_they_have(void **state)
{
    struct sw_share_claim claims[] = {{1, 9999}, {2, 9999}, {2, 9999}, {2, 9999}};

    sw_share_fairly(claims, SW_COUNT(claims), CAPACITY);
    assert_int_equal(claims[0].limit_bytes, 600);
    assert_int_equal(claims[3].limit_bytes, 200);
}

static void
what_a_user_does_not_need_is_left_to_the_others(void **state)
{
    struct sw_share_claim claims[] = {{1, 9999}, {2, 0, 80}};

    sw_share_fairly(claims, SW_COUNT(claims), CAPACITY);
    assert_int_equal(claims[0].limit_bytes, CAPACITY - 100);
    assert_int_equal(claims[1].limit_bytes, CAPACITY / 2);
    sw_share_fairly(claims, 1, CAPACITY);
    assert_true(claims[0].limit_bytes == UINT64_MAX);
}

static void
a_flood_falls_behind_a_later_checkpoint_and_ordinary_ones_keep_their_order(void **state)
{
    struct sw_share_claim claims[] = {
        {1, .recent_bytes = 3 * CAPACITY}, {2, .recent_bytes = 500}, {3, .recent_bytes = 1}};
    struct sw_turn turns[SW_COUNT(claims)];

    sw_share_fairly(claims, SW_COUNT(claims), CAPACITY);
    for (size_t i = 0; i < SW_COUNT(claims); i++)
        turns[i] = (struct sw_turn){.ticket_ns = i, .level = claims[i].level};
    assert_true(sw_turn_is_before(&turns[1], &turns[2]));
    assert_true(sw_turn_is_before(&turns[2], &turns[0]));
}

static void
no_limit_is_below_a_share_and_the_shares_fit_the_brick(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 2000; round++) {
        struct sw_share_claim claims[20];
        size_t count = 1 + below(random, SW_COUNT(claims));
        uint64_t capacity = below(random, UINT64_C(1) << 44);
        uint64_t sum = 0;

        for (size_t i = 0; i < count; i++)
            claims[i] =
                (struct sw_share_claim){(uint32_t)below(random, 5), below(random, capacity / 4),
                                        below(random, capacity / 4)};
        sw_share_fairly(claims, count, capacity);
        for (size_t i = 0; i < count; i++) {
            assert_true(claims[i].limit_bytes >= claims[i].share_bytes);
            sum += claims[i].share_bytes;
        }
        assert_in_range(sum, sw_sub_sat(capacity, count), capacity);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(projects_get_equal_parts_however_many_users_they_have),
        cmocka_unit_test(what_a_user_does_not_need_is_left_to_the_others),
        cmocka_unit_test(
            a_flood_falls_behind_a_later_checkpoint_and_ordinary_ones_keep_their_order),
        cmocka_unit_test(no_limit_is_below_a_share_and_the_shares_fit_the_brick),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
