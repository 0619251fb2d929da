#include "lib/buffer/pfs/overlay.h"
#include "tests/unit/buffer/pfs.h"

#include <unistd.h>

#define SPAN (24 * SW_BLOCK_BYTES)
#define BASE_SIZE (20 * SW_BLOCK_BYTES + 1234)

struct fixture {
    struct test_pfs on;
    struct sw_record record;
    struct sw_overlay overlay;
    GRand *random;
    unsigned char original[SPAN];
    unsigned char model[SPAN];
    unsigned char found[SPAN];
};

static int
open_overlay(struct fixture *f, struct sw_span unverified)
{
    struct sw_copy copy;

    assert_int_equal(sw_copy_open(&copy, &f->on.pfs, sw_root_gfid, &f->record, true), 0);
    copy.unverified = f->record.unsynced = unverified;
    return sw_overlay_open(&f->overlay, copy, &f->on.pfs, sw_root_gfid, &f->record);
}

static void
create_copy(struct fixture *f, uint64_t id, const void *bytes, uint64_t size)
{
    struct sw_copy copy;

    assert_int_equal(sw_copy_create(&copy, &f->on.pfs,
                                    &(struct sw_new_file){NULL, sw_root_gfid, geteuid(), getegid()},
                                    id, true),
                     0);
    if (bytes) {
        assert_int_equal(sw_copy_write(&copy, bytes, BASE_SIZE, 0), 0);
        assert_int_equal(sw_copy_zero(&copy, 4 * SW_BLOCK_BYTES, 3 * SW_BLOCK_BYTES), 0);
    }
    assert_int_equal(sw_copy_resize(&copy, size), 0);
    sw_copy_close(&copy);
}

/* A new overlay over the fixture's base. */
static void
start(struct fixture *f, uint64_t size)
{
    f->record.spill_id++;
    f->record.inherited = (struct sw_span){0, size};
    create_copy(f, f->record.spill_id, NULL, size);
    assert_int_equal(
        sw_overlay_create_map(&f->on.pfs, sw_root_gfid, &f->record, (struct sw_span){0}), 0);
    assert_int_equal(open_overlay(f, (struct sw_span){0}), 0);
    memcpy(f->model, f->original, SPAN);
}

static int
set_up(void **state)
{
    struct fixture *f = *state = g_new0(struct fixture, 1);

    test_pfs_create(&f->on);
    f->random = g_rand_new_with_seed(SEED);
    f->record = (struct sw_record){SW_DIRECT, .copy_id = 10, .spill_id = 10};
    fill(f->random, f->original, BASE_SIZE);
    memset(f->original + 4 * SW_BLOCK_BYTES, 0, 3 * SW_BLOCK_BYTES);
    create_copy(f, f->record.copy_id, f->original, BASE_SIZE);
    start(f, BASE_SIZE);
    return 0;
}

static int
tear_down(void **state)
{
    struct fixture *f = *state;

    sw_overlay_close(&f->overlay);
    test_pfs_remove(&f->on);
    g_rand_free(f->random);
    g_free(f);
    return 0;
}

static void
assert_matches_model(struct fixture *f)
{
    assert_int_equal(sw_overlay_read(&f->overlay, f->found, SPAN, 0), 0);
    assert_int_equal(memcmp(f->found, f->model, SPAN), 0);

    for (int64_t hole = 0, data; hole < (int64_t)SPAN;) {
        assert_in_range(data = sw_overlay_seek(&f->overlay, (uint64_t)hole, SPAN, true), hole,
                        SPAN);
        while (hole < data)
            assert_int_equal(f->model[hole++], 0);
        hole = sw_overlay_seek(&f->overlay, (uint64_t)data, SPAN, false);
        assert_true(hole > data || hole == SPAN);
    }
}

static void
change(struct fixture *f, bool may_zero)
{
    uint64_t offset = near_block_boundary(f->random, SPAN);
    uint64_t length = near_block_boundary(f->random, sw_min(SPAN - offset, 2 * SW_BLOCK_BYTES));
    uint64_t choice = may_zero ? below(f->random, 4) : 3;

    if (choice < 2)
        memset(f->model + offset, 0, length);
    else
        fill(f->random, f->model + offset, length);
    assert_int_equal(
        sw_overlay_write(&f->overlay, choice ? f->model + offset : NULL, length, offset), 0);
}

static void
set_inherited(struct fixture *f, uint64_t from, uint64_t to)
{
    assert_int_equal(sw_overlay_sync(&f->overlay), 0);
    f->overlay.inherited = f->record.inherited = (struct sw_span){from, to};
}

static uint64_t
fill_step(struct fixture *f, uint64_t length)
{
    struct sw_span step;

    assert_int_equal(sw_overlay_next_fill(&f->overlay, length, &step), 0);
    assert_int_equal(sw_overlay_fill(&f->overlay, &f->overlay.base, step), 0);
    set_inherited(f, step.to, f->record.inherited.to);
    return step.to - step.from;
}

/* As when the brick's process is killed: nothing is synced, and nothing is lost. */
static void
reopen(struct fixture *f)
{
    sw_overlay_close(&f->overlay);
    assert_int_equal(open_overlay(f, (struct sw_span){0, SW_SPAN_END}), 0);
}

static void
any_changes_read_back_and_leave_the_base_alone(void **state)
{
    struct fixture *f = *state;

    for (int round = 0; round < 30; round++) {
        while (sw_has_overlay(&f->record)) {
            uint64_t choice = below(f->random, 20);
            uint64_t size = near_block_boundary(f->random, SPAN);

            if (choice == 0) {
                set_inherited(f, f->record.inherited.from, sw_min(f->record.inherited.to, size));
                assert_int_equal(sw_copy_resize(&f->overlay.copy, size), 0);
                memset(f->model + size, 0, SPAN - size);
            } else if (choice < 4) {
                fill_step(f, 3 * SW_BLOCK_BYTES);
            } else if (choice < 7) {
                reopen(f);
            } else {
                change(f, true);
            }
            assert_matches_model(f);
        }
        f->overlay.copy.unverified = (struct sw_span){0};
        assert_int_equal(sw_copy_read(&f->overlay.copy, f->found, SPAN, 0), 0);
        assert_int_equal(memcmp(f->found, f->model, SPAN), 0);
        sw_overlay_close(&f->overlay);
        start(f, BASE_SIZE);
        assert_matches_model(f);
    }
}

static void
a_power_failure_leaves_each_page_old_or_new(void **state)
{
    struct fixture *f = *state;
    g_autofree unsigned char *synced = g_malloc(SPAN);
    g_autofree unsigned char *on_disk = g_malloc(SPAN);

    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < 3; i++)
            change(f, true);
        assert_int_equal(sw_overlay_sync(&f->overlay), 0);
        memcpy(synced, f->model, SPAN);
        assert_int_equal(sw_read_padded(f->overlay.copy.data_fd, on_disk, SPAN, 0), 0);

        for (int i = 0; i < 4; i++)
            change(f, false);
        for (uint64_t at = 0; at < SPAN; at += SW_PAGE_BYTES) {
            if (g_rand_boolean(f->random))
                assert_int_equal(
                    sw_write_all(f->overlay.copy.data_fd, on_disk + at, SW_PAGE_BYTES, at), 0);
        }
        reopen(f);
        assert_int_equal(sw_overlay_read(&f->overlay, f->found, SPAN, 0), 0);
        for (uint64_t at = 0; at < SPAN; at += SW_PAGE_BYTES)
            assert_true(memcmp(f->found + at, synced + at, SW_PAGE_BYTES) == 0 ||
                        memcmp(f->found + at, f->model + at, SW_PAGE_BYTES) == 0);
        sw_overlay_close(&f->overlay);
        start(f, BASE_SIZE);
    }
}

static void
a_file_that_is_overwritten_whole_has_nothing_to_fill(void **state)
{
    struct fixture *f = *state;

    fill(f->random, f->model, BASE_SIZE);
    assert_int_equal(sw_overlay_write(&f->overlay, f->model, BASE_SIZE, 0), 0);
    assert_int_equal(fill_step(f, SW_BLOCK_BYTES), 0);
    assert_false(sw_has_overlay(&f->record));
    assert_matches_model(f);
}

static void
a_huge_hole_costs_nothing(void **state)
{
    struct fixture *f = *state;
    const uint64_t size = UINT64_C(1) << 42;

    sw_overlay_close(&f->overlay);
    start(f, size);
    assert_int_equal(sw_overlay_write(&f->overlay, NULL, size - SW_MIB, SW_MIB), 0);
    memset(f->model + SW_MIB, 0, SPAN - SW_MIB);
    reopen(f);
    assert_int_equal(fill_step(f, SPAN) + fill_step(f, SPAN), SPAN);
    assert_false(sw_has_overlay(&f->record));
    assert_matches_model(f);
}

static void
damage_to_the_base_or_the_map_is_not_passed_on(void **state)
{
    struct fixture *f = *state;
    struct sw_copy base;

    assert_int_equal(
        sw_copy_open(&base, &f->on.pfs, sw_root_gfid, &(struct sw_record){.copy_id = 10}, true), 0);
    assert_int_equal(sw_write_all(base.data_fd, "damage", 6, 0), 0);
    sw_copy_close(&base);
    assert_int_equal(sw_overlay_read(&f->overlay, f->found, SW_BLOCK_BYTES, 0), -EBADMSG);
    assert_int_equal(sw_overlay_write(&f->overlay, "x", 1, 100), -EBADMSG);
    assert_int_equal(sw_overlay_fill(&f->overlay, &f->overlay.base, f->record.inherited), -EBADMSG);
    assert_int_equal(sw_overlay_write(&f->overlay, f->model, SW_BLOCK_BYTES, 0), 0);
    assert_matches_model(f);

    assert_int_equal(sw_write_all(f->overlay.map_fd, "\3", 1, 24), 0);
    assert_int_equal(sw_overlay_read(&f->overlay, f->found, SW_BLOCK_BYTES, 0), -EBADMSG);
    assert_int_equal(sw_write_all(f->overlay.map_fd, "\2", 1, 0), 0);
    sw_overlay_close(&f->overlay);
    assert_int_equal(open_overlay(f, (struct sw_span){0}), -EPROTONOSUPPORT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_changes_read_back_and_leave_the_base_alone),
        TEST(a_power_failure_leaves_each_page_old_or_new),
        TEST(a_file_that_is_overwritten_whole_has_nothing_to_fill),
        TEST(a_huge_hole_costs_nothing),
        TEST(damage_to_the_base_or_the_map_is_not_passed_on),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
