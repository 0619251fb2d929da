/* The arenas and the waiters, which need neither a volume nor Redis. */
#include "daemons/staging/memory/memory.h"
#include "tests/unit/staging/fixture.h"

#include <sys/mman.h>

#define QUARTER (SW_MIB / 4) /* of the budget */
#define WRITER 7
#define OTHER_WRITER 8

static int
set_up_arena(void **state)
{
    broker.config.staging_memory_bytes = SW_MIB;
    *state = arena_find_or_create(1000, 100, NULL);
    return *state ? 0 : -1;
}

static int
check_all_is_free(void **state)
{
    arena_trim(UINT64_MAX);
    return arena_used_bytes == 0 && arena_idle_bytes == 0 ? 0 : -1;
}

static struct extent *
allocate_for(struct arena *arena, uint64_t bytes, uint64_t writer)
{
    struct extent *extent = arena_allocate(arena, bytes, writer);

    assert_non_null(extent);
    assert_int_equal(arena_allocate_pages(extent), 0);
    extent->writer = writer;
    return extent;
}

static uint64_t
resident_bytes(const struct arena *arena)
{
    struct stat status;

    assert_int_equal(fstat(arena->fd, &status), 0);
    return (uint64_t)status.st_blocks * 512;
}

static void
sizes_are_rounded_up_by_a_page_or_a_sixteenth(void **state)
{
    assert_int_equal(arena_size_class(1), getpagesize());
    assert_int_equal(arena_size_class(16 * SW_MIB), 16 * SW_MIB);
    assert_int_equal(arena_size_class(16 * SW_MIB + 1), 17 * SW_MIB);
}

static void
all_arenas_share_one_budget(void **state)
{
    struct arena *other = arena_find_or_create(1000, 101, NULL);
    struct extent *first = allocate_for(*state, 3 * QUARTER, WRITER);

    assert_ptr_not_equal(other, *state);
    assert_null(arena_allocate(other, QUARTER + 1, WRITER));
    arena_free(allocate_for(other, QUARTER, WRITER));
    arena_free(first);
}

static void
a_freed_extent_keeps_its_pages_and_goes_back_to_its_writer(void **state)
{
    struct extent *mine = allocate_for(*state, QUARTER, WRITER);
    struct extent *theirs = allocate_for(*state, QUARTER, OTHER_WRITER);

    arena_free(mine);
    arena_free(theirs);
    assert_int_equal(arena_idle_bytes, 2 * QUARTER);
    assert_int_equal(resident_bytes(*state), 2 * QUARTER);
    assert_null(arena_reuse(*state, 2 * QUARTER, WRITER));
    assert_ptr_equal(arena_reuse(*state, QUARTER, WRITER), mine);
    assert_ptr_equal(arena_reuse(*state, QUARTER, WRITER), theirs);
    arena_free(mine);
    arena_free(theirs);
}

static void
idle_pages_are_freed_for_a_new_size_and_with_age(void **state)
{
    arena_free(allocate_for(*state, 3 * QUARTER, WRITER));
    struct extent *extent = allocate_for(*state, 2 * QUARTER, WRITER);
    assert_int_equal(resident_bytes(*state), 2 * QUARTER);

    arena_free(extent);
    uint64_t freed_ns = extent->freed_ns;
    arena_trim(freed_ns);
    assert_int_equal(resident_bytes(*state), 2 * QUARTER);
    arena_trim(freed_ns + 1);
    assert_int_equal(resident_bytes(*state), 0);
}

static void
extents_never_overlap_and_their_holes_merge(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct arena *arena = *state;
    struct extent *slots[8] = {NULL};

    for (int round = 0; round < 1000; round++) {
        size_t i = below(random, SW_COUNT(slots));

        g_clear_pointer(&slots[i], arena_free);
        slots[i] = arena_allocate(arena, 1 + below(random, SW_MIB / SW_COUNT(slots)), WRITER);
        assert_non_null(slots[i]);
        for (size_t j = 0; j < SW_COUNT(slots); j++)
            assert_true(j == i || !slots[j] ||
                        slots[j]->offset + slots[j]->bytes <= slots[i]->offset ||
                        slots[i]->offset + slots[i]->bytes <= slots[j]->offset);
    }
    for (size_t i = 0; i < SW_COUNT(slots); i++)
        g_clear_pointer(&slots[i], arena_free);
    assert_int_equal(arena->holes->len, 1);
}

static void
a_reader_cannot_map_the_arena_for_writing(void **state)
{
    SW_AUTO_FD fd = arena_share(*state, false);

    assert_true(fd >= 0);
    assert_ptr_equal(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0), MAP_FAILED);
    assert_int_equal(errno, EACCES);
}

static bool
wakes(struct waiter *waiter, const char *name, uint64_t version, const char *text)
{
    struct key key = key_of(100, name);
    struct spillway_box box = box_of(text);

    LOCK_SCOPE(&broker.lock);
    waiter->is_woken = false;
    waiters_wake(&key, version, &box);
    return waiter->is_woken;
}

static void
only_a_put_that_a_waiter_needs_wakes_it(void **state)
{
    struct key key = key_of(100, "a");
    struct spillway_box box = box_of("10:20");
    waiter_t waiter = {.key = &key, 3, 4, &box};

    waiters_begin(&waiter);
    assert_false(wakes(&waiter, "b", 3, "10:20"));
    assert_false(wakes(&waiter, "a", 2, "10:20"));
    assert_false(wakes(&waiter, "a", 5, "10:20"));
    assert_false(wakes(&waiter, "a", 3, "0:10"));
    assert_true(wakes(&waiter, "a", 4, "19:30"));

    assert_true(waiters_wait(&waiter, UINT64_MAX));
    assert_false(waiter.is_woken);
    assert_false(waiters_wait(&waiter, 0));
    waiters_end(&waiter);
    assert_false(wakes(&waiter, "a", 4, "19:30"));
}

#define ARENA_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_arena, check_all_is_free)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_rounded_up_by_a_page_or_a_sixteenth),
        ARENA_TEST(all_arenas_share_one_budget),
        ARENA_TEST(a_freed_extent_keeps_its_pages_and_goes_back_to_its_writer),
        ARENA_TEST(idle_pages_are_freed_for_a_new_size_and_with_age),
        ARENA_TEST(extents_never_overlap_and_their_holes_merge),
        ARENA_TEST(a_reader_cannot_map_the_arena_for_writing),
        cmocka_unit_test(only_a_put_that_a_waiter_needs_wakes_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
