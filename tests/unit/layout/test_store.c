/* The layout translator's replicas: admission, invalidation by fops, and eviction. */
#include "tests/unit/translator.h"

#include "tests/unit/layout/patterns.h"
#include "xlators/layout/layout.h"

#define ACTIVATION 7
#define COLUMN "4096+8192 128x65536"
#define FOOTPRINT (SW_PAGE_BYTES + SW_MIB) /* of COLUMN */
#define UNLIMITED ((struct store_limits){UINT64_MAX, UINT64_MAX})

static const struct sw_gfid file = {{1}};
static const struct sw_gfid other_file = {{2}}; /* in the same hash bucket */
static struct test_graph *graph;
static struct layout *layout;

static void
reopen(uint64_t activation)
{
    store_close(layout->store);
    assert_int_equal(store_open(layout->directory_fd, activation, &layout->store), 0);
}

static bool
is_on_disk(struct sw_gfid gfid, uint64_t id, bool is_unfinished)
{
    return faccessat(layout->directory_fd, sw_replica_name(gfid, id, is_unfinished).text, F_OK,
                     0) == 0;
}

/* The child of the translator. Each fop notes whether the replica of `file` was still there. */
static bool had_replica;

#define FAILING_FOP(fop, ...)                                                                      \
    static int child_##fop(call_frame_t *frame, xlator_t *this, __VA_ARGS__, dict_t *xdata)        \
    {                                                                                              \
        had_replica = is_on_disk(file, 1, false);                                                  \
        return default_##fop##_failure_cbk(frame, EROFS);                                          \
    }

FAILING_FOP(writev, fd_t *fd, struct iovec *vector, int count, off_t offset, uint32_t flags,
            struct iobref *iobref)
FAILING_FOP(truncate, loc_t *loc, off_t offset)
FAILING_FOP(ftruncate, fd_t *fd, off_t offset)
FAILING_FOP(fallocate, fd_t *fd, int keep_size, off_t offset, size_t length)
FAILING_FOP(discard, fd_t *fd, off_t offset, size_t length)
FAILING_FOP(zerofill, fd_t *fd, off_t offset, off_t length)
FAILING_FOP(open, loc_t *loc, int flags, fd_t *fd)
FAILING_FOP(unlink, loc_t *loc, int flags)
FAILING_FOP(rename, loc_t *from, loc_t *to)

static int
create(void **state)
{
    static struct xlator_fops child = {.writev = child_writev,
                                       .truncate = child_truncate,
                                       .ftruncate = child_ftruncate,
                                       .fallocate = child_fallocate,
                                       .discard = child_discard,
                                       .zerofill = child_zerofill,
                                       .open = child_open,
                                       .unlink = child_unlink,
                                       .rename = child_rename};

    graph = test_graph_create(&child, (const char *[]){"epoch", G_STRINGIFY(ACTIVATION), NULL});
    layout = THIS->private;
    assert_int_equal(sw_brick_id(graph->brick.path, &graph->brick.id), 0);
    return sw_translator.start(THIS, &graph->brick);
}

static int
destroy(void **state)
{
    sw_translator.stop(&graph->translator);
    test_graph_destroy(graph, layout);
    return 0;
}

/* An unfinished replica, each of whose blocks begins with its offset in the file. */
static struct replica *
write_replica(struct sw_gfid gfid, uint64_t id, const char *text, uint32_t parts)
{
    struct sw_pattern pattern = parsed(text);
    struct sw_replica stored = {{.activation = ACTIVATION, .patterns = 1, .parts = parts},
                                &pattern};
    SW_AUTO_FD fd = openat(layout->directory_fd, sw_replica_name(gfid, id, true).text,
                           O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    struct replica *replica;

    assert_int_equal(sw_replica_write(fd, &stored), 0);
    for (uint64_t i = 0; i < sw_pattern_blocks(&pattern) && i < 128; i++)
        assert_int_equal(sw_write_all(fd, &(uint64_t){sw_pattern_block(&pattern, i)},
                                      sizeof(uint64_t),
                                      sw_replica_data_offset(&stored) + i * pattern.length),
                         0);
    assert_int_equal(replica_load(layout->directory_fd, gfid, id, true, ACTIVATION, &replica), 0);
    return replica;
}

static struct replica *
begin(struct sw_gfid gfid, uint64_t id, const char *pattern, uint32_t parts)
{
    struct replica *replica = write_replica(gfid, id, pattern, parts);

    assert_int_equal(store_begin_build(layout->store, replica, UNLIMITED), 0);
    return replica;
}

/* The result is the store's reference. */
static struct replica *
build(struct sw_gfid gfid, uint64_t id, const char *pattern, uint32_t parts)
{
    struct replica *replica = begin(gfid, id, pattern, parts);

    assert_int_equal(store_end_build(layout->store, replica, true), 0);
    return replica;
}

/* The id of the replica that has the range, or 0. */
static uint64_t
served_by(struct sw_gfid gfid, uint64_t offset, uint64_t length)
{
    uint64_t position;
    struct replica *replica = store_find(layout->store, gfid, offset, length, &position);
    uint64_t id = replica ? replica->id : 0;

    replica_unref(replica);
    return id;
}

static void
change(struct sw_gfid gfid)
{
    struct store_bucket *under_way;

    assert_int_equal(store_begin_change(layout->store, gfid, &under_way), 0);
    store_end_change(under_way);
}

static void
a_replica_serves_its_blocks_once_it_is_finished(void **state)
{
    const uint64_t offset = 4096 + 5 * 65536;
    struct replica *replica = begin(file, 1, COLUMN, 0);
    uint64_t position;
    uint64_t stored_offset;

    assert_int_equal(served_by(file, offset, 8192), 0);
    assert_int_equal(store_end_build(layout->store, replica, true), 0);
    assert_true(is_on_disk(file, 1, false) && !is_on_disk(file, 1, true));

    assert_ptr_equal(store_find(layout->store, file, offset, 8192, &position), replica);
    assert_int_equal(replica_read(replica, &stored_offset, sizeof(stored_offset), position), 0);
    assert_int_equal(stored_offset, offset);
    assert_int_equal(replica_read(replica, &stored_offset, sizeof(stored_offset), SW_MIB), -EIO);
    replica_unref(replica);
    assert_int_equal(served_by(file, offset, 8193), 0);
    assert_int_equal(served_by(other_file, offset, 8192), 0);
    replica->failed = true;
    assert_int_equal(served_by(file, offset, 8192), 0);
}

static void
a_sequential_reader_is_left_to_the_file(void **state)
{
    build(file, 1, COLUMN, 0);
    assert_int_equal(served_by(file, 0, 4096), 0);
    assert_int_equal(served_by(file, 4096, 4096), 0);
    assert_int_equal(served_by(file, 4096, 4096), 1);
}

static void
a_replica_in_parts_is_found_only_by_its_pattern(void **state)
{
    struct replica *replica = build(file, 1, COLUMN, 2);
    struct sw_pattern shorter = parsed("4096+8192 127x65536");

    assert_int_equal(served_by(file, 4096, 8192), 0);
    assert_null(store_find_parts(layout->store, file, &shorter));
    assert_ptr_equal(store_find_parts(layout->store, file, replica->stored.patterns), replica);
    replica_unref(replica);
}

static int
try_to_admit(const char *pattern, struct store_limits limits)
{
    struct replica *replica = write_replica(other_file, 9, pattern, 0);
    int rc = store_begin_build(layout->store, replica, limits);

    if (rc == 0)
        assert_int_equal(store_end_build(layout->store, replica, false), -ECANCELED);
    return rc;
}

static void
admission_counts_unfinished_replicas_against_the_budget(void **state)
{
    struct replica *unfinished = begin(file, 1, COLUMN, 0);

    assert_int_equal(try_to_admit(COLUMN, (struct store_limits){2 * FOOTPRINT - 1, SW_GIB}),
                     -EDQUOT);
    assert_int_equal(try_to_admit(COLUMN, (struct store_limits){SW_GIB, FOOTPRINT - 1}), -ENOSPC);
    assert_int_equal(try_to_admit(COLUMN, (struct store_limits){2 * FOOTPRINT, FOOTPRINT}), 0);
    assert_int_equal(store_totals(layout->store)->used_bytes, FOOTPRINT);

    assert_int_equal(store_end_build(layout->store, unfinished, false), -ECANCELED);
    assert_int_equal(store_totals(layout->store)->used_bytes, 0);
    assert_false(is_on_disk(file, 1, true));
}

static void
admission_bounds_the_index(void **state)
{
    const char *half = "0+68719476736"; /* 2^22 bins */
    struct replica *replicas[] = {begin(file, 1, half, 0), begin(file, 2, half, 0)};

    assert_int_equal(try_to_admit("0+1", UNLIMITED), -EDQUOT);
    (void)store_end_build(layout->store, replicas[0], false);
    assert_int_equal(try_to_admit("0+1", UNLIMITED), 0);
    (void)store_end_build(layout->store, replicas[1], false);
}

static void
a_change_begins_only_when_all_replicas_of_its_file_are_gone(void **state)
{
    struct store_bucket *under_way;

    build(file, 1, COLUMN, 0);
    build(file, 2, COLUMN, 2);
    build(other_file, 3, COLUMN, 0);
    assert_int_equal(store_begin_change(layout->store, file, &under_way), 0);
    assert_false(is_on_disk(file, 1, false) || is_on_disk(file, 2, false));
    assert_int_equal(served_by(file, 4096, 8192), 0);
    assert_int_equal(served_by(other_file, 4096, 8192), 3);
    assert_int_equal(store_totals(layout->store)->used_bytes, FOOTPRINT);
    store_end_change(under_way);
}

static void
a_change_is_refused_while_a_replica_cannot_be_removed(void **state)
{
    struct sw_replica_name name = sw_replica_name(file, 1, false);
    struct store_bucket *under_way;

    build(file, 1, COLUMN, 0);
    assert_int_equal(unlinkat(layout->directory_fd, name.text, 0), 0);
    assert_int_equal(mkdirat(layout->directory_fd, name.text, S_IRWXU), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(store_begin_change(layout->store, file, &under_way), -EISDIR);
    assert_int_equal(unlinkat(layout->directory_fd, name.text, AT_REMOVEDIR), 0);
    change(file);
    build(file, 2, COLUMN, 0); /* which would wait for a refused change that was still counted */
}

static void
a_change_cancels_a_build_and_dropping_another_replica_does_not(void **state)
{
    struct replica *replica = begin(file, 1, COLUMN, 0);

    build(file, 2, "0+100 20x65536", 0);
    assert_int_equal(store_drop(layout->store, file, 2), 0);
    change(other_file);
    assert_true(store_build_is_current(layout->store, replica));

    change(file);
    assert_false(store_build_is_current(layout->store, replica));
    assert_int_equal(store_end_build(layout->store, replica, true), -ECANCELED);
    assert_false(is_on_disk(file, 1, true) || is_on_disk(file, 1, false));
    assert_int_equal(store_totals(layout->store)->replicas, 0);
}

static _Atomic bool build_has_begun;

static gpointer
begin_in_thread(gpointer replica)
{
    int rc = store_begin_build(layout->store, replica, UNLIMITED);

    build_has_begun = true;
    return GINT_TO_POINTER(rc);
}

static void
a_build_waits_for_a_change_that_is_under_way(void **state)
{
    struct replica *replica = write_replica(file, 1, COLUMN, 0);
    struct store_bucket *under_way;

    assert_int_equal(store_begin_change(layout->store, file, &under_way), 0);
    GThread *thread = g_thread_new("build", begin_in_thread, replica);
    while (store_totals(layout->store)->waiting_builds == 0 && !build_has_begun)
        g_thread_yield();
    build((struct sw_gfid){{[12] = 1}}, 2, COLUMN, 0); /* of another bucket, so it need not wait */
    assert_false(build_has_begun);
    store_end_change(under_way);
    assert_int_equal(GPOINTER_TO_INT(g_thread_join(thread)), 0);
    assert_int_equal(store_end_build(layout->store, replica, true), 0);
}

static void
a_restart_keeps_only_finished_undamaged_replicas_of_its_activation(void **state)
{
    build(file, 1, COLUMN, 0);
    build(other_file, 2, COLUMN, 0);
    replica_unref(write_replica(file, 3, COLUMN, 0));
    SW_AUTO_FD fd =
        openat(layout->directory_fd, sw_replica_name(other_file, 2, false).text, O_WRONLY);
    assert_int_equal(sw_write_all(fd, "x", 1, sizeof(struct sw_replica_header)), 0);

    reopen(ACTIVATION);
    assert_int_equal(served_by(file, 4096, 8192), 1);
    assert_int_equal(store_totals(layout->store)->replicas, 1);
    assert_false(is_on_disk(other_file, 2, false) || is_on_disk(file, 3, true));

    reopen(ACTIVATION + 1);
    assert_int_equal(served_by(file, 4096, 8192), 0);
    assert_false(is_on_disk(file, 1, false));
}

static void
writes_to_a_full_brick_evict_the_least_recently_used_and_no_more_than_they_take(void **state)
{
    build(file, 1, COLUMN, 0)->used_ns = 40;
    build(file, 2, COLUMN, 0)->used_ns = 20;
    build(other_file, 3, COLUMN, 0)->used_ns = 30;
    build(other_file, 4, COLUMN, 2)->used_ns = 10;
    layout->free_percent = 100; /* which no file system has */

    space_evict_for_write(layout, SW_MIB - 1);
    assert_int_equal(store_totals(layout->store)->replicas, 4);
    space_evict_for_write(layout, 1);
    assert_true(!is_on_disk(file, 2, false) && store_totals(layout->store)->replicas == 3);
    space_evict_for_write(layout, SW_MIB);
    assert_true(!is_on_disk(other_file, 3, false) && store_totals(layout->store)->replicas == 2);
    space_evict_for_write(layout, SW_GIB);
    assert_true(is_on_disk(other_file, 4, false) && store_totals(layout->store)->replicas == 1);
    assert_int_equal(layout->shortages, 3);
}

static void
writes_to_a_brick_with_space_evict_nothing(void **state)
{
    if (space_limits(layout).available_bytes < 100 * SW_MIB)
        skip();
    build(file, 1, COLUMN, 0);
    space_evict_for_write(layout, 2 * SW_MIB);
    assert_int_equal(served_by(file, 4096, 8192), 1);
    assert_int_equal(layout->shortages, 0);
}

static int
on_reply(call_frame_t *frame)
{
    STACK_DESTROY(frame->root);
    return 0;
}

/* Builds a replica, makes the call, and tells whether the child still found the replica. */
#define KEEPS_REPLICA(fop, ...)                                                                    \
    ({                                                                                             \
        call_frame_t *call = test_frame(graph);                                                    \
        xlator_t *translator = &graph->translator;                                                 \
        change(file);                                                                              \
        build(file, 1, COLUMN, 0);                                                                 \
        had_replica = true;                                                                        \
        STACK_WIND(call, (fop_##fop##_cbk_t)(void (*)(void))on_reply, translator,                  \
                   translator->fops->fop, __VA_ARGS__, NULL);                                      \
        had_replica;                                                                               \
    })

static void
each_fop_that_changes_a_file_drops_its_replicas_before_it_is_passed_down(void **state)
{
    loc_t loc = {.inode = test_inode(graph, 1)};
    loc_t nothing = {0};

    gf_uuid_copy(loc.inode->gfid, file.bytes);
    fd_t *fd = fd_create(loc.inode, 1);
    assert_false(KEEPS_REPLICA(writev, fd, &(struct iovec){"x", 1}, 1, 0, 0, NULL));
    assert_false(KEEPS_REPLICA(truncate, &loc, 0));
    assert_false(KEEPS_REPLICA(ftruncate, fd, 0));
    assert_false(KEEPS_REPLICA(fallocate, fd, 0, 0, 1));
    assert_false(KEEPS_REPLICA(discard, fd, 0, 1));
    assert_false(KEEPS_REPLICA(zerofill, fd, 0, 1));
    assert_false(KEEPS_REPLICA(open, &loc, O_WRONLY | O_TRUNC, fd));
    assert_false(KEEPS_REPLICA(unlink, &loc, 0));
    assert_false(KEEPS_REPLICA(rename, &nothing, &loc));
    assert_true(KEEPS_REPLICA(open, &loc, O_WRONLY, fd));
    assert_true(KEEPS_REPLICA(rename, &loc, &nothing));
    fd_unref(fd);
    inode_unref(loc.inode);
}

static uint64_t
budget_after_setting(const char *text)
{
    assert_int_equal(dict_set_str(THIS->options, "budget", (char *)text), 0);
    assert_int_equal(xlator_api.reconfigure(THIS, THIS->options), 0);
    return space_limits(layout).budget_bytes;
}

static void
the_budget_is_a_size_or_a_percentage_and_a_bad_one_changes_nothing(void **state)
{
    uint64_t ten_percent = space_limits(layout).budget_bytes;

    assert_int_equal(budget_after_setting("3M"), 3 * SW_MIB);
    assert_int_equal(budget_after_setting("101%"), 3 * SW_MIB);
    assert_int_equal(budget_after_setting("20%"), 2 * ten_percent);
    assert_int_equal(budget_after_setting("0"), 2 * ten_percent);
    assert_int_equal(budget_after_setting("0%"), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_replica_serves_its_blocks_once_it_is_finished, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(a_sequential_reader_is_left_to_the_file, create, destroy),
        cmocka_unit_test_setup_teardown(a_replica_in_parts_is_found_only_by_its_pattern, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(admission_counts_unfinished_replicas_against_the_budget,
                                        create, destroy),
        cmocka_unit_test_setup_teardown(admission_bounds_the_index, create, destroy),
        cmocka_unit_test_setup_teardown(a_change_begins_only_when_all_replicas_of_its_file_are_gone,
                                        create, destroy),
        cmocka_unit_test_setup_teardown(a_change_is_refused_while_a_replica_cannot_be_removed,
                                        create, destroy),
        cmocka_unit_test_setup_teardown(
            a_change_cancels_a_build_and_dropping_another_replica_does_not, create, destroy),
        cmocka_unit_test_setup_teardown(a_build_waits_for_a_change_that_is_under_way, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(
            a_restart_keeps_only_finished_undamaged_replicas_of_its_activation, create, destroy),
        cmocka_unit_test_setup_teardown(
            writes_to_a_full_brick_evict_the_least_recently_used_and_no_more_than_they_take, create,
            destroy),
        cmocka_unit_test_setup_teardown(writes_to_a_brick_with_space_evict_nothing, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(
            each_fop_that_changes_a_file_drops_its_replicas_before_it_is_passed_down, create,
            destroy),
        cmocka_unit_test_setup_teardown(
            the_budget_is_a_size_or_a_percentage_and_a_bad_one_changes_nothing, create, destroy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
