/* What a brick keeps for encoders: the lease, the claims, the heartbeats and the queue of events.
 */
#include "tests/unit/unit.h"
#include "xlators/resilience/events.h"
#include "xlators/resilience/leases.h"

#define AT(seconds) ((uint64_t)((1000 + (seconds)) * SW_SECOND_NS))

static void
the_lease_has_one_holder_until_it_expires(void **state)
{
    struct res_leases leases = {PTHREAD_MUTEX_INITIALIZER};

    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_TAKE, AT(0)), 0);
    assert_int_equal(res_leases_request(&leases, 2, SW_LEASE_TAKE, AT(4)), -EBUSY);
    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_TAKE, AT(4)), 0);
    assert_int_equal(res_leases_request(&leases, 2, SW_LEASE_TAKE, AT(8)), -EBUSY);
    assert_int_equal(res_leases_request(&leases, 2, SW_LEASE_TAKE, AT(9)), 0);
    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_RETURN, AT(10)), -EBUSY);
    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_TAKE, AT(10)), -EBUSY);
}

static void
a_busier_replica_gets_a_returned_lease_only_if_it_stays_unused(void **state)
{
    struct res_leases leases = {PTHREAD_MUTEX_INITIALIZER};

    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_TAKE, AT(0)), 0);
    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_RETURN, AT(1)), 0);
    assert_int_equal(res_leases_request(&leases, 2, SW_LEASE_TAKE_IF_UNUSED, AT(2)), -EBUSY);
    assert_int_equal(res_leases_request(&leases, 2, SW_LEASE_TAKE_IF_UNUSED, AT(3)), 0);
    assert_int_equal(res_leases_request(&leases, 2, SW_LEASE_RETURN, AT(4)), 0);
    assert_int_equal(res_leases_request(&leases, 1, SW_LEASE_TAKE, AT(4)), 0);
}

static void
a_claim_ends_once_and_the_oldest_is_displaced(void **state)
{
    struct res_leases leases = {PTHREAD_MUTEX_INITIALIZER};

    for (uint64_t id = 1; id <= RES_MAX_CLAIMS + 1; id++)
        res_leases_claim(&leases, id);
    assert_false(res_leases_end_claim(&leases, 1));
    assert_true(res_leases_end_claim(&leases, 2));
    assert_false(res_leases_end_claim(&leases, 2));
    assert_true(res_leases_end_claim(&leases, RES_MAX_CLAIMS + 1));
}

static void
each_brick_is_counted_once_while_its_heartbeats_last(void **state)
{
    struct res_leases leases = {PTHREAD_MUTEX_INITIALIZER};

    assert_int_equal(res_leases_heartbeat(&leases, 0, AT(0)), 0);
    assert_int_equal(res_leases_heartbeat(&leases, 5, AT(0)), 1);
    assert_int_equal(res_leases_heartbeat(&leases, 6, AT(0)), 2);
    assert_int_equal(res_leases_heartbeat(&leases, 6, AT(1)), 2);
    assert_int_equal(res_leases_heartbeat(&leases, 0, AT(2)), 1);
    for (uint32_t i = 0; i < SW_MAX_BRICKS; i++)
        assert_int_equal(res_leases_heartbeat(&leases, 100 + i, AT(10)), i + 1);
}

static void
events_keep_their_order_without_repeats(void **state)
{
    static struct res_events events = {PTHREAD_MUTEX_INITIALIZER};
    static struct sw_encoder_poll polled;

    for (int i = 0; i < 10; i++)
        res_events_add(&events, SW_EVENT_WRITE, sw_root_gfid, 5 + i % 2);
    res_events_add(&events, SW_EVENT_CHUNK, sw_root_gfid, 5);
    res_events_collect(&events, &polled);
    assert_int_equal(polled.count, 3);
    assert_int_equal(polled.events[0].chunk, 5);
    assert_int_equal(polled.events[1].chunk, 6);
    assert_int_equal(polled.events[2].kind, SW_EVENT_CHUNK);

    res_events_add(&events, SW_EVENT_CHUNK, sw_root_gfid, 5); /* no repeat, once it is collected */
    res_events_collect(&events, &polled);
    assert_int_equal(polled.count, 1);
    assert_false(polled.more || polled.overflowed);
}

static void
a_full_queue_keeps_the_oldest_and_reports_the_overflow_once(void **state)
{
    static struct res_events events = {PTHREAD_MUTEX_INITIALIZER};
    static struct sw_encoder_poll polled;
    uint32_t collected = 0;

    for (uint64_t chunk = 0; chunk <= RES_MAX_EVENTS; chunk++)
        res_events_add(&events, SW_EVENT_WRITE, sw_root_gfid, chunk);
    do {
        res_events_collect(&events, &polled);
        assert_int_equal(polled.overflowed, collected == 0);
        assert_int_equal(polled.events[0].chunk, collected);
        collected += polled.count;
    } while (polled.more);
    assert_int_equal(collected, RES_MAX_EVENTS);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lease_has_one_holder_until_it_expires),
        cmocka_unit_test(a_busier_replica_gets_a_returned_lease_only_if_it_stays_unused),
        cmocka_unit_test(a_claim_ends_once_and_the_oldest_is_displaced),
        cmocka_unit_test(each_brick_is_counted_once_while_its_heartbeats_last),
        cmocka_unit_test(events_keep_their_order_without_repeats),
        cmocka_unit_test(a_full_queue_keeps_the_oldest_and_reports_the_overflow_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
