/* The accounting of the SSD's space, and the queue of writes that are held for it. */
#include "tests/unit/tier/brick.h"
#include "xlators/buffer/tier/space.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define PENDING INT_MIN
#define WRITE_BYTES (64 * SW_KIB)

/* Tests keep these static, since a failed one leaves writes for the teardown to answer. */
struct write {
    _Atomic int result; /* the length, a negative errno, or PENDING */
    struct tier_file *file;
};

static int
on_written(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    ((struct write *)cookie)->result = result < 0 ? -error : result;
    STACK_DESTROY(frame->root);
    return 0;
}

static void
settle(void)
{
    while (sw_pool_wait_idle(brick.tier->local_pool) || sw_pool_wait_idle(brick.tier->pfs_pool))
        continue;
}

static void
write_to(struct write *write, inode_t *inode, size_t length, int flags, client_t *client)
{
    static char bytes[4 * WRITE_BYTES];
    xlator_t *translator = &brick.graph->translator;
    call_frame_t *frame = test_frame(brick.graph);
    fd_t *fd = fd_create(inode, 0);

    *write = (struct write){PENDING, brick_load(inode)};
    fd->flags = O_RDWR | flags;
    frame->root->client = client;
    STACK_WIND_COOKIE(frame, on_written, write, translator, translator->fops->writev, fd,
                      (&(struct iovec){bytes, length}), 1, 0, 0, NULL, NULL);
    fd_unref(fd);
    settle();
}

static void
write_new_file(struct write *write, size_t length)
{
    write_to(write, brick_create(0, NULL), length, 0, NULL);
}

/* The tick is told that this much more time has passed. */
static bool
tick(uint64_t later_ns)
{
    bool has_held = tier_space_tick(brick.tier, sw_now_ns() + later_ns);

    settle();
    return has_held;
}

static struct sw_brick_stats
stats(void)
{
    static struct sw_poll poll;

    poll.stats = (struct sw_brick_stats){0};
    tier_space_describe(brick.tier, &poll);
    return poll.stats;
}

static void
set_available(uint64_t bytes)
{
    brick.free_bytes = FLOOR_BYTES + bytes;
    (void)stats();
}

static void
test_reservations_count_until_they_end(void **state)
{
    uint64_t reserved = 700;

    set_available(1000);
    assert_int_equal(stats().capacity_bytes, SSD_BYTES - FLOOR_BYTES);
    assert_true(tier_space_reserve(brick.tier, reserved));
    assert_int_equal(stats().available_bytes, 300);
    assert_false(tier_space_reserve(brick.tier, 301));
    tier_space_unreserve(brick.tier, &reserved);
    assert_int_equal(reserved, 0);
    assert_true(tier_space_reserve(brick.tier, 1000));
    assert_false(tier_space_reserve(brick.tier, 1));
}

static void
test_a_write_with_space_goes_through_and_keeps_no_reservation(void **state)
{
    static struct write write;

    set_available(WRITE_BYTES);
    write_new_file(&write, WRITE_BYTES);
    assert_int_equal(write.result, WRITE_BYTES);
    assert_int_equal(stats().total_holds, 0);
    assert_int_equal(stats().available_bytes, WRITE_BYTES);
}

static void
test_a_held_write_goes_on_when_there_is_space_for_its_pages(void **state)
{
    static struct write write;

    set_available(SW_PAGE_BYTES);
    write_new_file(&write, SW_PAGE_BYTES + 1);
    assert_true(tick(0));
    assert_int_equal(write.result, PENDING);
    assert_false(brick_has_data(write.file));
    assert_int_equal(stats().held_writes, 1);
    assert_int_equal(stats().held_bytes, 2 * SW_PAGE_BYTES);

    /* It does not keep the file lock, which eviction and demotion need. */
    assert_int_equal(write.file->base.shared, 0);
    assert_false(write.file->base.exclusive);

    set_available(2 * SW_PAGE_BYTES);
    assert_false(tick(0));
    assert_int_equal(write.result, SW_PAGE_BYTES + 1);
    assert_int_equal(write.file->record.state, SW_DIRTY);
    assert_int_equal(stats().held_writes, 0);
    assert_int_equal(stats().total_holds, 1);
}

static void
test_space_goes_to_the_oldest_writes_that_fit(void **state)
{
    static struct write large;
    static struct write first;
    static struct write second;

    set_available(0);
    write_new_file(&large, 2 * WRITE_BYTES);
    write_new_file(&first, WRITE_BYTES);
    write_new_file(&second, WRITE_BYTES);
    set_available(WRITE_BYTES);
    assert_true(tick(0));
    assert_int_equal(large.result, PENDING);
    assert_int_equal(first.result, WRITE_BYTES);
    assert_int_equal(second.result, PENDING);
    set_available(3 * WRITE_BYTES);
    assert_false(tick(0));
    assert_int_equal(large.result, 2 * WRITE_BYTES);
    assert_int_equal(second.result, WRITE_BYTES);
}

static void
test_an_overwrite_needs_no_space_but_an_append_does(void **state)
{
    inode_t *inode = brick_create(WRITE_BYTES, NULL);
    SW_AUTO_FD fd = tier_file_open(brick_load(inode));
    static struct write write;

    if (ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){.fm_length = 1}) < 0) {
        sw_close(&fd);
        skip(); /* the temporary directory is on tmpfs */
    }
    set_available(0);
    write_to(&write, inode, WRITE_BYTES, 0, NULL);
    assert_int_equal(write.result, WRITE_BYTES);
    write_to(&write, inode, WRITE_BYTES, O_APPEND, NULL);
    assert_int_equal(write.result, PENDING);
    tier_space_stop(brick.tier);
}

static void
test_a_write_spills_after_hold_time(void **state)
{
    static struct write write;

    brick.tier->hold_ns = 100 * SW_SECOND_NS;
    set_available(0);
    write_new_file(&write, WRITE_BYTES);
    assert_true(tick(0));
    assert_int_equal(write.result, PENDING);
    assert_false(tick(100 * SW_SECOND_NS));
    assert_int_equal(write.result, WRITE_BYTES);
    assert_int_equal(write.file->record.state, SW_DIRECT);
    assert_false(brick_has_data(write.file));
    assert_int_equal(brick.tier->counters.direct_bytes, WRITE_BYTES);
    assert_true(stats().stalled_ns >= 100 * SW_SECOND_NS);
}

static void
test_a_write_spills_at_once_if_no_space_is_coming(void **state)
{
    static struct write write;

    set_available(0);
    write_new_file(&write, WRITE_BYTES);
    tier_space_advise(brick.tier, false, 0);
    assert_false(tick(0));
    assert_int_equal(write.result, WRITE_BYTES);
    assert_int_equal(write.file->record.state, SW_DIRECT);
}

static void
test_enospc_from_the_brick_holds_the_write_instead_of_failing_it(void **state)
{
    static struct write write;

    brick.write_error = ENOSPC;
    write_new_file(&write, WRITE_BYTES);
    assert_int_equal(write.result, PENDING);
    assert_int_equal(stats().available_bytes, SSD_BYTES - FLOOR_BYTES);

    /* Although statvfs still reports space, it now spills. */
    tier_space_advise(brick.tier, false, 0);
    assert_false(tick(0));
    assert_int_equal(write.result, WRITE_BYTES);
    assert_int_equal(write.file->record.state, SW_DIRECT);
}

static void
test_a_disconnect_drops_only_that_clients_writes(void **state)
{
    static client_t clients[2];
    static struct write gone;
    static struct write staying;

    set_available(0);
    write_to(&gone, brick_create(0, NULL), WRITE_BYTES, 0, &clients[0]);
    write_to(&staying, brick_create(0, NULL), WRITE_BYTES, 0, &clients[1]);
    sw_translator.cbks->client_disconnect(&brick.graph->translator, &clients[0]);
    assert_int_equal(gone.result, -ENOTCONN);
    assert_int_equal(staying.result, PENDING);
    set_available(2 * WRITE_BYTES);
    assert_false(tick(0));
    assert_int_equal(staying.result, WRITE_BYTES);
    assert_false(brick_has_data(gone.file));
}

static void
test_stopping_fails_held_writes_and_later_ones(void **state)
{
    static struct write write;

    set_available(0);
    write_new_file(&write, WRITE_BYTES);
    tier_space_stop(brick.tier);
    assert_int_equal(write.result, -ENOTCONN);
    write_new_file(&write, WRITE_BYTES);
    assert_int_equal(write.result, -ENOTCONN);
}

static void
test_a_held_call_is_listed_with_what_it_waits_for(void **state)
{
    inode_t *inode = brick_create(0, NULL);
    struct sw_file *file = &brick_load(inode)->base;
    static struct write write;

    set_available(0);
    assert_int_equal(sw_file_lock(file), 0);
    write_to(&write, inode, WRITE_BYTES, 0, NULL);
    assert_false(list_empty(&file->calls));
    const struct sw_held_call *call = list_first_entry(&file->calls, struct sw_held_call, link);
    assert_string_equal(call->waits_for, "file lock");
    sw_file_unlock(file);
    settle();
    assert_string_equal(call->waits_for, "SSD space");
    set_available(WRITE_BYTES);
    assert_false(tick(0));
    assert_true(list_empty(&file->calls));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, brick_setup, brick_teardown)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_reservations_count_until_they_end),
        TEST(test_a_write_with_space_goes_through_and_keeps_no_reservation),
        TEST(test_a_held_write_goes_on_when_there_is_space_for_its_pages),
        TEST(test_space_goes_to_the_oldest_writes_that_fit),
        TEST(test_an_overwrite_needs_no_space_but_an_append_does),
        TEST(test_a_write_spills_after_hold_time),
        TEST(test_a_write_spills_at_once_if_no_space_is_coming),
        TEST(test_enospc_from_the_brick_holds_the_write_instead_of_failing_it),
        TEST(test_a_disconnect_drops_only_that_clients_writes),
        TEST(test_stopping_fails_held_writes_and_later_ones),
        TEST(test_a_held_call_is_listed_with_what_it_waits_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
