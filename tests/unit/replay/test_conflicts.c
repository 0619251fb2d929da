#include "daemons/spillwayd/buffer/replay/conflicts.h"
#include "tests/unit/replay/volume.h"

/* For the first object of a test, whose gfid begins with these digits. */
#define CONFLICT ".spillway-conflict-01000003"

static unsigned
conflict_count(void)
{
    return g_hash_table_size(volume.bricks[0].brick.conflicts);
}

static void
a_foreign_file_keeps_its_name_until_it_is_removed(void **state)
{
    pfs_write("f", "theirs");
    volume_write("f", 0, SMALL, "1");
    volume_drain();
    assert_pfs("f" CONFLICT "=1 f=theirs");

    volume_restart_replayer(0);
    assert_int_equal(conflict_count(), 1);
    volume_write("f", 0, SMALL, "2");
    volume_drain();
    assert_pfs("f" CONFLICT "=2 f=theirs");

    pfs_remove("f");
    volume_replay();
    assert_replayed();
    assert_int_equal(conflict_count(), 0);
}

static void
an_edited_file_is_neither_replaced_nor_removed(void **state)
{
    volume_write("f", 0, SMALL, "1");
    volume_drain();
    pfs_write("f", "edited");
    volume_write("f", 0, SMALL, "2");
    volume_drain();
    assert_pfs("f" CONFLICT "=2 f=edited");

    volume_remove("f");
    volume_replay();
    assert_pfs("f=edited");
    assert_int_equal(conflict_count(), 0);
}

static void
a_foreign_file_with_the_same_bytes_is_no_conflict(void **state)
{
    pfs_write("f", "same");
    volume_write("f", 0, SMALL, "same");
    volume_drain();
    assert_replayed();
}

static void
a_conflict_name_that_is_taken_too_is_skipped(void **state)
{
    pfs_write("f", "theirs");
    pfs_write("f" CONFLICT, "also");
    volume_write("f", 0, SMALL, "1");
    volume_drain();
    assert_pfs("f" CONFLICT "-2=1 f" CONFLICT "=also f=theirs");
}

static void
foreign_files_outlast_their_directory(void **state)
{
    volume_mkdir("again");
    volume_mkdir("gone");
    volume_write("again/f", 1, SMALL, "1");
    volume_write("gone/f", 2, SMALL, "1");
    volume_drain();
    pfs_write("again/theirs", "a");
    pfs_write("gone/theirs", "b");

    volume_remove("again");
    volume_remove("gone");
    volume_mkdir("again");
    volume_write("again/f", 0, SMALL, "2");
    volume_drain();
    assert_pfs("again/ again/f=2 again/theirs=a gone/ gone/theirs=b");
}

static void
the_conflict_name_of_the_longest_name_fits(void **state)
{
    struct sw_dentry dentry = {sw_root_gfid};

    memset(dentry.name, 'x', NAME_MAX);
    dentry = conflict_dentry(&dentry, volume_mkdir("d")->gfid, 8);
    assert_int_equal(strlen(dentry.name), NAME_MAX);
    assert_true(g_str_has_suffix(dentry.name, "x" CONFLICT "-8"));
}

static void
a_name_that_goes_while_attributes_are_copied_does_not_turn_foreign(void **state)
{
    volume_write("old", 0, SMALL, "1");
    volume_drain();
    volume_set_attributes("old");
    volume.has_pass_before_entry = true;
    volume_rename("old", "new");
    volume_remove("new");
    volume_replay();
    assert_replayed();
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        VOLUME_TEST(a_foreign_file_keeps_its_name_until_it_is_removed),
        VOLUME_TEST(an_edited_file_is_neither_replaced_nor_removed),
        VOLUME_TEST(a_foreign_file_with_the_same_bytes_is_no_conflict),
        VOLUME_TEST(a_conflict_name_that_is_taken_too_is_skipped),
        VOLUME_TEST(foreign_files_outlast_their_directory),
        VOLUME_TEST(the_conflict_name_of_the_longest_name_fits),
        VOLUME_TEST(a_name_that_goes_while_attributes_are_copied_does_not_turn_foreign),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
