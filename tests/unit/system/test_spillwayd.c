#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/free_space.h"
#include "daemons/spillwayd/service.h"
#include "lib/common/brick_socket.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#define WATCHDOG_SECONDS 60

static int
remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
    return remove(path);
}

/* The socket listens and nobody accepts, as when the brick's process is stopped. */
static void
attaching_gives_up_on_a_brick_that_does_not_answer(void **state)
{
    g_autofree char *brick = g_dir_make_tmp("spillway-test-XXXXXX", NULL);
    g_autofree char *metadata = g_build_filename(brick, ".glusterfs", NULL);

    assert_int_equal(mkdir(metadata, S_IRWXU), 0);
    SW_AUTO_FD fd = sw_brick_listen(brick, SW_TIER_SOCKET);
    assert_true(fd >= 0);
    alarm(WATCHDOG_SECONDS);
    assert_null(brick_attach(brick));
    alarm(0);
    assert_int_equal(nftw(brick, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void
a_malformed_request_gets_an_error_that_names_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"not JSON", "different versions"},
        {"{\"version\":2,\"op\":\"status\"}", "different versions"},
        {"{\"version\":1,\"op\":\"dance\"}", "does not know this request"},
        {"{\"version\":1,\"op\":\"start\",\"goal\":\"dance\"}", "names no goal"},
        {"{\"version\":1,\"op\":\"start\",\"goal\":\"drain\",\"paths\":[\"%zz\"]}",
         "malformed path"},
        {"{\"version\":1,\"op\":\"progress\",\"task\":7}", "run it again"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autoptr(json_t) request = json_loads(cases[i][0], 0, NULL);
        g_autoptr(json_t) reply = service_answer(request);

        assert_non_null(strstr(sw_json_text(reply, "error"), cases[i][1]));
    }
}

static uint64_t
measure(struct free_space *space, struct brick *brick, uint64_t available_bytes)
{
    brick->stats.available_bytes = available_bytes;
    return free_space_measure(space, brick);
}

/* One poll can miss blocks that XFS has preallocated, and must not cost a checkpoint its place. */
static void
one_low_figure_is_no_shortage_even_just_after_an_eviction(void **state)
{
    g_autofree struct brick *brick = g_new0(struct brick, 1);
    g_autoptr(GHashTable) preallocated = g_hash_table_new(NULL, NULL);
    struct free_space space = {0};

    brick->index.preallocated = preallocated;
    brick->stats.capacity_bytes = 100;
    assert_int_equal(measure(&space, brick, 40), 40);
    assert_int_equal(measure(&space, brick, 5), 40);
    assert_int_equal(measure(&space, brick, 4), 5);
    brick->totals.freed += 30;
    assert_int_equal(measure(&space, brick, 6), 34);
    assert_int_equal(measure(&space, brick, 6), 6);
}

static void
a_direct_files_space_counts_as_leaving_until_its_mover_is_done(void **state)
{
    struct sw_file_info info = {.kind = SW_KIND_FILE, .record.state = SW_DIRECT, .ssd_bytes = 70};
    struct index index;

    index_init(&index);
    struct entry *entry = index_update(&index, &info, 1);
    index_begin_work(&index, entry);
    info.record.state = SW_STUB;
    info.ssd_bytes = 0;
    index_update(&index, &info, 2);
    index_update(&index, &info, 3);
    assert_int_equal(index.leaving_bytes, 70);
    index_finish_work(&index, entry, false, 4);
    assert_int_equal(index.leaving_bytes, 0);
    index_update(&index, &info, 5);
    assert_int_equal(index.leaving_bytes, 0);
    index_clear(&index);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attaching_gives_up_on_a_brick_that_does_not_answer),
        cmocka_unit_test(a_malformed_request_gets_an_error_that_names_the_cause),
        cmocka_unit_test(one_low_figure_is_no_shortage_even_just_after_an_eviction),
        cmocka_unit_test(a_direct_files_space_counts_as_leaving_until_its_mover_is_done),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
