#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "tests/unit/replay/volume.h"

#include <unistd.h>

/* Of brick 0, whose replayer never runs here. */
static struct tree tree;
static struct backlog backlog;

static int
set_up(void **state)
{
    const char *brick = volume.bricks[0].brick.self.brick;

    volume_set_up(state);
    tree = (struct tree){brick, .control_fd = sw_tier_connect(brick)};
    return backlog_open(&backlog, &tree);
}

static int
tear_down(void **state)
{
    backlog_close(&backlog);
    sw_close(&tree.control_fd);
    return volume_tear_down(state);
}

/* The expected names are those that the file has, and then with a minus those that it has lost. */
static void
assert_view(struct sw_gfid gfid, uint64_t time_ns, uint64_t copy_id, const char *expected)
{
    g_auto(file_view_t) view = {0};
    g_autoptr(GString) found = g_string_new("");

    assert_int_equal(backlog_view_file(&backlog, gfid, time_ns, true, &view), 0);
    for (guint i = 0; i < view.names->len; i++)
        g_string_append(found, g_array_index(view.names, struct sw_dentry, i).name);
    for (guint i = 0; i < view.lost_names->len; i++)
        g_string_append_printf(found, "-%s",
                               g_array_index(view.lost_names, struct sw_dentry, i).name);
    assert_string_equal(found->str, expected);
    assert_int_equal(view.copy_id, copy_id);
}

static void
a_file_has_the_name_and_copy_that_it_had_at_the_time(void **state)
{
    uint64_t at_start = sw_unix_ns();
    struct object *file = volume_write("a", 0, SMALL, "1");
    struct sw_gfid gfid = file->gfid;
    volume_demote(file);
    uint64_t first_copy = file->record.copy_id;
    uint64_t after_write = sw_unix_ns();
    volume_rename("a", "b");
    uint64_t after_rename = sw_unix_ns();
    volume_write("b", 0, SMALL, "2");
    uint64_t after_rewrite = sw_unix_ns();
    volume_demote(file); /* later, but a copy counts from the time of its revision */
    uint64_t second_copy = file->record.copy_id;

    assert_view(gfid, BACKLOG_NOW, second_copy, "b-a");
    volume_remove("b");
    assert_view(gfid, at_start, 0, "a");
    assert_view(gfid, after_write, first_copy, "a");
    assert_view(gfid, after_rename, first_copy, "b-a");
    assert_view(gfid, after_rewrite, second_copy, "b-a");
    assert_view(gfid, BACKLOG_NOW, second_copy, "-b-a");
    assert_int_equal(backlog_copy_at(&backlog, gfid, after_rename), first_copy);
    assert_int_equal(backlog_copy_at(&backlog, gfid, BACKLOG_NOW), second_copy);
}

static void
a_directory_has_the_name_that_it_had_at_the_time(void **state)
{
    struct sw_dentry dentry;
    uint64_t at_start = sw_unix_ns();
    struct sw_gfid parent = volume_mkdir("parent")->gfid;
    struct sw_gfid gfid = volume_mkdir("a")->gfid;
    uint64_t after_mkdir = sw_unix_ns();
    volume_rename("a", "parent/b");
    uint64_t after_rename = sw_unix_ns();
    volume_remove("parent/b");

    assert_int_equal(backlog_view_directory(&backlog, gfid, at_start, &dentry), -ENOENT);
    assert_int_equal(backlog_view_directory(&backlog, gfid, after_mkdir, &dentry), 0);
    assert_true(sw_dentry_equal(&dentry, &(struct sw_dentry){sw_root_gfid, "a"}));
    assert_int_equal(backlog_view_directory(&backlog, gfid, after_rename, &dentry), 0);
    assert_true(sw_dentry_equal(&dentry, &(struct sw_dentry){parent, "b"}));
    assert_int_equal(backlog_view_directory(&backlog, gfid, BACKLOG_NOW, &dentry), -ENOENT);
    assert_false(backlog_has_renamed(&backlog, gfid, after_mkdir));
    assert_true(backlog_has_renamed(&backlog, gfid, after_rename));
}

static void
an_entry_of_a_failed_rename_changes_nothing(void **state)
{
    struct test_brick *on = &volume.bricks[0];
    struct object *file = volume_write("a", 0, SMALL, "1");
    struct sw_journal_entry loss = {SW_JOURNAL_NAME, .existed = true, .gfid = file->gfid,
                                    .dentry = {sw_root_gfid, "a"}};

    volume_demote(file);
    assert_int_equal(sw_journal_put(on->journal_fd, on->journal_end++, &loss), 0);
    assert_view(file->gfid, BACKLOG_NOW, file->record.copy_id, "a");
}

static void
only_retired_changes_leave_the_journal(void **state)
{
    struct sw_gfid gfid = volume_mkdir("a")->gfid;
    uint64_t first;
    uint64_t end;

    volume_rename("a", "b");
    assert_int_equal(backlog_refresh(&backlog), 0);
    backlog_retire(&backlog, backlog_first(&backlog, gfid)->next->next);
    volume_rename("b", "c");
    assert_int_equal(backlog_refresh(&backlog), 0);
    backlog_retire_object(&backlog, gfid, 4);
    assert_int_equal(backlog.length, 1);
    assert_int_equal(backlog_first(&backlog, gfid)->sequence, 4);
    assert_int_equal(sw_journal_bounds(backlog.journal_fd, &first, &end), 0);
    assert_true(first == 0 && end == 5);

    backlog_trim_journal(&backlog);
    backlog_close(&backlog);
    assert_int_equal(backlog_open(&backlog, &tree), 0);
    assert_int_equal(backlog_refresh(&backlog), 0);
    assert_int_equal(backlog.length, 1);
    assert_string_equal(backlog_first(&backlog, gfid)->dentry->name, "b");
    backlog_retire_object(&backlog, gfid, UINT64_MAX);
    assert_null(backlog_first(&backlog, gfid));
    assert_null(backlog_of_job(&backlog, JOB));
}

static void
a_damaged_entry_is_dropped_and_a_newer_one_is_kept(void **state)
{
    struct test_brick *on = &volume.bricks[0];
    uint64_t first;
    uint64_t end;

    assert_int_equal(symlinkat("2rubbish", on->journal_fd, "0000000000000000"), 0);
    assert_int_equal(symlinkat("3future", on->journal_fd, "0000000000000001"), 0);
    on->journal_end = 2;
    struct sw_gfid gfid = volume_mkdir("a")->gfid;

    assert_int_equal(backlog_refresh(&backlog), 0);
    assert_int_equal(backlog.newer, 1);
    assert_true(backlog_is_directory(&backlog, gfid));
    backlog_trim_journal(&backlog);
    assert_int_equal(sw_journal_bounds(on->journal_fd, &first, &end), 0);
    assert_true(first == 1 && end == 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_has_the_name_and_copy_that_it_had_at_the_time),
        TEST(a_directory_has_the_name_that_it_had_at_the_time),
        TEST(an_entry_of_a_failed_rename_changes_nothing),
        TEST(only_retired_changes_leave_the_journal),
        TEST(a_damaged_entry_is_dropped_and_a_newer_one_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
