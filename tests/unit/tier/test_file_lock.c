/* The file lock's queue. */
#include "xlators/offload/file_lock.h"

#include "tests/unit/unit.h"

struct waiter {
    struct sw_lock_waiter base;
    char name;
    bool wants_exclusive;
    bool was_queued;
};

static struct sw_file file;
static char granted[16]; /* the names of the queued waiters that have got the lock, in order */

static bool
needs_exclusive(struct sw_lock_waiter *base)
{
    return ((struct waiter *)base)->wants_exclusive;
}

static void
on_queued(struct sw_lock_waiter *base)
{
    ((struct waiter *)base)->was_queued = true;
}

static void
on_granted(struct sw_lock_waiter *base)
{
    assert_int_equal(pthread_mutex_trylock(&file.lock), 0); /* it may lock the file again */
    pthread_mutex_unlock(&file.lock);
    granted[strlen(granted)] = ((struct waiter *)base)->name;
}

/* A capital name asks for the lock exclusively. Returns whether it was granted at once. */
static bool
enter(struct waiter *waiter, char name)
{
    *waiter = (struct waiter){
        {.needs_exclusive = needs_exclusive, .queued = on_queued, .begin = on_granted},
        name,
        g_ascii_isupper(name)};
    bool at_once = sw_file_lock_enter(&file, &waiter->base);
    assert_int_equal(waiter->was_queued, !at_once);
    return at_once;
}

static void
leave(const struct waiter *waiter)
{
    sw_file_lock_leave(&file, &waiter->base);
}

static int
setup(void **state)
{
    file = (struct sw_file){.lock = PTHREAD_MUTEX_INITIALIZER};
    INIT_LIST_HEAD(&file.queue);
    memset(granted, 0, sizeof(granted));
    return 0;
}

static void
test_an_exclusive_waiter_waits_for_all_sharers(void **state)
{
    struct waiter w[3];

    assert_true(enter(&w[0], 'a'));
    assert_true(enter(&w[1], 'b'));
    assert_false(enter(&w[2], 'C'));
    leave(&w[0]);
    assert_string_equal(granted, "");
    leave(&w[1]);
    assert_string_equal(granted, "C");
}

static void
test_nobody_overtakes_and_neighbouring_sharers_go_together(void **state)
{
    struct waiter w[6];

    assert_true(enter(&w[0], 'a'));
    for (size_t i = 1; i < SW_COUNT(w); i++)
        assert_false(enter(&w[i], "aBcdEf"[i]));
    leave(&w[0]);
    assert_string_equal(granted, "B");
    leave(&w[1]);
    assert_string_equal(granted, "Bcd");
    leave(&w[3]);
    leave(&w[2]);
    assert_string_equal(granted, "BcdE");
    leave(&w[4]);
    assert_string_equal(granted, "BcdEf");
}

static void
test_the_mode_is_decided_at_the_head_of_the_queue(void **state)
{
    struct waiter w[3];

    assert_true(enter(&w[0], 'A'));
    assert_false(enter(&w[1], 'b'));
    assert_false(enter(&w[2], 'c'));
    w[1].wants_exclusive = true; /* as if the holder had evicted the file */
    leave(&w[0]);
    assert_string_equal(granted, "b");
    leave(&w[1]);
    assert_string_equal(granted, "bc");
}

static void
test_withdrawing_lets_those_behind_go_on(void **state)
{
    struct waiter w[3];

    assert_true(enter(&w[0], 'a'));
    assert_false(enter(&w[1], 'B'));
    assert_false(enter(&w[2], 'c'));
    assert_true(sw_file_lock_withdraw(&file, &w[1].base));
    assert_string_equal(granted, "c");
    assert_false(sw_file_lock_withdraw(&file, &w[1].base));
    assert_false(sw_file_lock_withdraw(&file, &w[2].base));
    assert_int_equal(file.shared, 2);
}

static void *
lock_file(void *unused)
{
    return GINT_TO_POINTER(sw_file_lock(&file));
}

static bool
has_asked(void)
{
    SW_LOCK_SCOPE(&file.lock);
    return !list_empty(&file.queue) || file.exclusive;
}

static void
test_a_thread_queues_among_the_calls(void **state)
{
    struct waiter w[2];

    assert_true(enter(&w[0], 'a'));
    GThread *thread = g_thread_new("locker", lock_file, NULL);
    while (!has_asked())
        g_thread_yield();
    assert_false(enter(&w[1], 'b'));
    leave(&w[0]);
    assert_null(g_thread_join(thread));
    assert_string_equal(granted, "");
    file.locked_for = "recall";
    sw_file_unlock(&file);
    assert_string_equal(granted, "b");
    assert_null(file.locked_for);
}

#define TEST(name) cmocka_unit_test_setup(name, setup)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_an_exclusive_waiter_waits_for_all_sharers),
        TEST(test_nobody_overtakes_and_neighbouring_sharers_go_together),
        TEST(test_the_mode_is_decided_at_the_head_of_the_queue),
        TEST(test_withdrawing_lets_those_behind_go_on),
        TEST(test_a_thread_queues_among_the_calls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
