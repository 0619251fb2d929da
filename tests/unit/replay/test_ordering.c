/* The order in which the PFS tree shows a job's changes, seen between any two system calls. */
#include "daemons/spillwayd/buffer/replay/point_report.h"
#include "lib/buffer/journal.h"
#include "tests/unit/replay/volume.h"

#define RANKS 3

#define assert_states(expected) assert_string_equal(volume.pfs_states->str, expected)

static void
start_from_here(void)
{
    volume_drain();
    assert_replayed();
    volume_begin_states();
}

static void
a_rename_over_a_file_replaces_it_in_one_step(void **state)
{
    for (unsigned round = 0; round < 4; round++) {
        volume.lacks_exchange = round >= 2;
        volume_write("model", 0, LARGE, "old");
        start_from_here();

        volume_write("model.tmp", round % 2, LARGE, "new");
        volume_rename("model.tmp", "model");
        volume_replay();
        assert_states("model=old");
        volume_drain();
        assert_states("model=old -> model=new");
        volume_remove("model");
    }
}

static void
a_renamed_directory_appears_with_all_its_files(void **state)
{
    volume_mkdir("step.tmp");
    volume_write("step.tmp/a", 0, SMALL, "1");
    volume_write("step.tmp/b", 1, LARGE, "1");
    volume_write("step.tmp/c", 2, SMALL, "1");
    volume_rename("step.tmp", "step");
    volume_drain();
    assert_states(" -> step/ step/a=1 step/b=1 step/c=1");
}

static void
a_directory_that_replaces_another_is_exchanged_with_it(void **state)
{
    volume_mkdir("step");
    volume_write("step/a", 0, SMALL, "1");
    start_from_here();

    volume_mkdir("next");
    volume_write("next/a", 1, SMALL, "2");
    volume_write("next/b", 2, SMALL, "2");
    volume_remove("step");
    volume_rename("next", "step");
    volume_drain();
    assert_states("step/ step/a=1 -> step/ step/a=2 step/b=2");
    assert_replayed();
}

static void
a_removal_waits_for_newer_data_on_another_brick(void **state)
{
    volume_write("old", 0, LARGE, "1");
    start_from_here();

    volume_write("new", 2, LARGE, "2");
    volume_remove("old");
    volume_replay();
    assert_states("old=1");
    volume_drain();
    assert_states("old=1 -> new=2 old=1 -> new=2");
    assert_replayed();
}

static void
large_files_come_before_markers_and_those_before_pointers(void **state)
{
    volume_write("latest", 0, SMALL, "1");
    volume_write("done", 1, SMALL, "1");
    volume_write("data", 2, LARGE, "1");
    volume_drain();
    assert_states(" -> data=1 -> data=1 done=1 -> data=1 done=1 latest=1");
}

static void
names_stay_while_a_brick_is_down(void **state)
{
    volume_write("old", 0, SMALL, "1");
    start_from_here();

    volume.bricks[1].is_down = true;
    volume_remove("old");
    volume_replay();
    assert_pfs("old=1");
    volume.bricks[1].is_down = false;
    volume_replay();
    assert_replayed();
}

static int
count_copy(struct sw_gfid gfid, uint64_t copy_id, void *count)
{
    ++*(unsigned *)count;
    return 0;
}

static unsigned
copies_of_first_brick(void)
{
    SW_AUTO_FD fd = sw_pfs_open(&volume.pfs.pfs);
    unsigned count = 0;

    assert_int_equal(sw_pfs_each_copy(&volume.bricks[0].brick.pfs, fd, count_copy, &count), 0);
    return count;
}

static void
rewrite_and_demote(const char *path, const char *texts)
{
    for (const char *text = texts; *text; text++) {
        volume_demote(volume_write(path, 0, LARGE, (char[]){*text, 0}));
        volume_replay();
    }
}

static void
copies_that_no_point_can_show_do_not_pile_up(void **state)
{
    volume_write("model", 0, LARGE, "0");
    start_from_here();

    volume.bricks[1].is_down = true;
    rewrite_and_demote("model", "12345");
    assert_int_equal(copies_of_first_brick(), 2);
    volume.bricks[1].is_down = false;
    volume_replay();
    assert_states("model=0 -> model=5");

    volume_write("slow", 1, LARGE, "6");
    rewrite_and_demote("model", "6789");
    assert_int_equal(copies_of_first_brick(), 3);
    volume_drain();
    assert_non_null(strstr(volume.pfs_states->str, "model=6 slow=6 -> model=9 slow=6"));
    assert_replayed();
}

static void
a_point_is_abandoned_if_its_copy_went_before_the_brick_heard_of_it(void **state)
{
    volume_write("model", 0, LARGE, "0");
    volume_write("marker", 1, SMALL, "0");
    start_from_here();

    volume_demote(volume_write("model", 0, LARGE, "1"));
    volume_demote(volume_write("marker", 1, SMALL, "1"));
    volume_run_pass(1);
    volume_demote(volume_write("model", 0, LARGE, "2"));
    volume.bricks[1].is_down = true;
    volume_run_pass(0);
    assert_int_equal(copies_of_first_brick(), 2);
    volume.bricks[1].is_down = false;
    volume_replay();
    assert_states("marker=0 model=0 -> marker=0 model=2 -> marker=1 model=2");
    assert_replayed();
}

static void
the_last_copy_is_shown_whatever_the_times_of_the_revisions(void **state)
{
    const int64_t shifts_ns[] = {-(int64_t)SW_SECOND_NS, 3600 * SW_SECOND_NS};

    for (size_t i = 0; i < SW_COUNT(shifts_ns); i++) {
        volume_demote(volume_write("model", 0, LARGE, "old"));
        struct object *file = volume_write("model", 0, LARGE, "new");
        file->revision_ns += (uint64_t)shifts_ns[i];
        volume_drain();
        assert_pfs("model=new");
        assert_replayed();
    }
}

static void
a_removal_is_dropped_when_the_brick_with_the_newer_data_comes_back_empty(void **state)
{
    volume_write("old", 0, LARGE, "1");
    start_from_here();

    volume_write("new", 1, LARGE, "2");
    volume_remove("old");
    volume_replay();
    volume_remove("new");
    volume.bricks[1].brick.pfs.brick_id = volume.bricks[1].brick.self.brick_id = 99;
    volume_restart_replayer(1);
    volume_replay();
    assert_pfs("old=1");
    assert_int_equal(volume.bricks[0].brick.backlog_length, 0);
}

/* Some demotions, passes and restarts, in any order. Returns whether a replayer was restarted. */
static bool
run_randomly(GRand *random, uint64_t most_steps)
{
    bool has_restarted = false;

    for (uint64_t left = below(random, most_steps); left > 0; left--) {
        uint64_t choice = below(random, 200);

        has_restarted = has_restarted || choice == 0;
        if (choice == 0)
            volume_restart_replayer(below(random, BRICKS));
        else if (choice < 60 && volume.objects->len > 0)
            volume_demote(volume.objects->pdata[below(random, volume.objects->len)]);
        else
            volume_run_pass(below(random, BRICKS));
    }
    return has_restarted;
}

static unsigned shown_step;
static unsigned advances;

static void
check_restartable(const char *listing)
{
    const char *pointer = strstr(listing, "latest=");
    unsigned step = pointer ? (unsigned)strtoul(pointer + strlen("latest="), NULL, 10) : 0;

    if (step < shown_step)
        fail_msg("the pointer has gone back from %u: %s", shown_step, listing);
    advances += step > shown_step;
    shown_step = step;
    for (unsigned rank = 0; step > 0 && rank < RANKS; rank++) {
        g_autofree char *file = g_strdup_printf("step%03u/rank%u=%03u", step, rank, step);

        if (!strstr(listing, file))
            fail_msg("%s is missing: %s", file, listing);
    }
}

/* The job writes a directory, perhaps renames it, moves a pointer to it, and removes the last. */
static void
a_job_can_restart_from_the_pfs_at_every_moment(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    volume.on_pfs_change = check_restartable;
    for (unsigned step = 1; step <= 40; step++) {
        g_autofree char *text = g_strdup_printf("%03u", step);
        g_autofree char *name = g_strdup_printf("step%03u", step);
        g_autofree char *last = g_strdup_printf("step%03u", step - 1);
        const char *directory = g_rand_boolean(random) ? name : "tmp";

        volume.lacks_exchange = g_rand_boolean(random);
        volume_mkdir(directory);
        for (unsigned rank = 0; rank < RANKS; rank++) {
            g_autofree char *path = g_strdup_printf("%s/rank%u", directory, rank);

            volume_write(path, below(random, BRICKS), below(random, 2), text);
            run_randomly(random, 8);
        }
        if (directory != name)
            volume_rename(directory, name);
        run_randomly(random, 8);
        volume_write("next", below(random, BRICKS), SMALL, text);
        volume_rename("next", "latest");
        run_randomly(random, 8);
        if (step > 1)
            volume_remove(last);
        run_randomly(random, 150);
    }
    volume_drain();
    assert_replayed();
    assert_in_range(advances, 10, 40);
}

static char *
random_path(GRand *random)
{
    char name = (char)('a' + below(random, 3));
    uint64_t index = below(random, volume.objects->len + 1);
    const struct object *object = index < volume.objects->len ? volume.objects->pdata[index] : NULL;
    g_autofree char *directory = object && object->is_directory ? volume_path(object) : NULL;

    return directory ? g_strdup_printf("%s/%c", directory, name) : g_strdup_printf("%c", name);
}

/* There are only three names, so files and directories keep taking each other's. */
static void
change_randomly(GRand *random, unsigned number)
{
    g_autofree char *path = random_path(random);
    g_autofree char *other = random_path(random);
    g_autofree char *text = g_strdup_printf("%u", number);
    const struct object *object = volume_find(path);
    const struct object *replaced = volume_find(other);
    uint64_t choice = below(random, 6);

    if (!object && choice < 3)
        volume_mkdir(path);
    else if (!object || (!object->is_directory && choice == 0))
        volume_write(path, below(random, BRICKS), below(random, 2), text);
    else if (choice == 1)
        volume_remove(path);
    else if (!sw_is_within(other, path) &&
             (!replaced || (!replaced->is_directory && !object->is_directory)))
        volume_rename(path, other);
}

/* The number of the point that all bricks have completed, or 0. */
static uint64_t
completed_point(void)
{
    struct point_report point = volume_point(JOB);

    return point.phase == PHASE_DONE && point.error == 0 ? point.number : 0;
}

static void
after_any_changes_a_point_shows_a_state_that_the_job_was_in(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(GPtrArray) history = g_ptr_array_new_with_free_func(g_free);
    guint shown = 0;
    unsigned checks = 0;

    g_ptr_array_add(history, volume_listing());
    for (unsigned round = 0; round < 150; round++) {
        volume.lacks_exchange = g_rand_boolean(random);
        for (uint64_t left = 1 + below(random, 5); left > 0; left--) {
            change_randomly(random, history->len);
            g_ptr_array_add(history, volume_listing());
            run_randomly(random, 6);
        }
        run_randomly(random, 60);
        if (completed_point() == 0)
            continue;

        g_autofree char *listing = pfs_listing(true);
        while (shown < history->len && strcmp(listing, history->pdata[shown]) != 0)
            shown++;
        if (shown == history->len)
            fail_msg("round %u shows \"%s\", and the volume has \"%s\"", round, listing,
                     (char *)history->pdata[shown - 1]);
        checks++;
    }
    volume_drain();
    assert_replayed();
    assert_in_range(checks, 20, 150);
}

static void
a_late_point_of_its_former_job_does_not_bring_back_a_file_s_old_copy(void **state)
{
    volume_mkdir(OTHER_JOB);
    start_from_here();

    volume_write("slow", 1, LARGE, "1");
    volume_demote(volume_write("model", 0, LARGE, "old"));
    volume_rename("model", OTHER_JOB "/model");
    volume_replay();
    volume_begin_states();
    volume_demote(volume_write(OTHER_JOB "/model", 0, LARGE, "new"));
    volume_replay();
    volume_drain();
    assert_states(
        "other/ other/model=old -> other/ other/model=new -> other/ other/model=new slow=1");
    assert_replayed();
}

static void
files_that_move_between_jobs_end_with_their_last_names_and_copies(void **state)
{
    static const char *const paths[] = {"a", "b", OTHER_JOB "/a", OTHER_JOB "/b"};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    volume_mkdir(OTHER_JOB);
    for (unsigned number = 1; number <= 1200; number++) {
        g_autofree char *text = g_strdup_printf("%u", number);
        const char *path = paths[below(random, SW_COUNT(paths))];
        const char *other = paths[below(random, SW_COUNT(paths))];
        uint64_t choice = below(random, 8);

        if (!volume_find(path) || choice < 3)
            volume_demote(volume_write(path, below(random, BRICKS), below(random, 2), text));
        else if (choice == 3)
            volume_remove(path);
        else if (path != other)
            volume_rename(path, other);
        run_randomly(random, 16);
        if (number % 8 == 0) {
            volume_drain();
            assert_replayed();
        }
    }
}

static void
what_an_abandoned_point_has_shown_stays_until_the_next(void **state)
{
    volume_write("old", 0, LARGE, "0");
    start_from_here();

    volume_demote(volume_write("model", 0, LARGE, "1"));
    volume_remove("old");
    for (unsigned pass = 0; !strstr(volume.pfs_states->str, "model") && pass < 1000; pass++)
        volume_run_pass(pass % BRICKS);
    volume_write("next", 2, LARGE, "2");
    volume_remove("model");
    volume.bricks[1].is_down = true;
    volume_replay();
    assert_pfs("model=1 old=0");
    volume.bricks[1].is_down = false;
    volume_drain();
    assert_replayed();
}

static void
an_old_copy_is_not_forgotten_while_it_has_the_name(void **state)
{
    struct test_brick *on = &volume.bricks[0];

    volume_write("model", 0, LARGE, "old");
    start_from_here();

    uint64_t copy_entry = on->journal_end;
    volume_demote(volume_write("model", 0, LARGE, "new"));
    assert_int_equal(sw_journal_remove(on->journal_fd, copy_entry), 0);
    volume_replay();
    assert_states("model=old -> model=new");
    assert_replayed();
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        VOLUME_TEST(a_rename_over_a_file_replaces_it_in_one_step),
        VOLUME_TEST(a_renamed_directory_appears_with_all_its_files),
        VOLUME_TEST(a_directory_that_replaces_another_is_exchanged_with_it),
        VOLUME_TEST(a_removal_waits_for_newer_data_on_another_brick),
        VOLUME_TEST(large_files_come_before_markers_and_those_before_pointers),
        VOLUME_TEST(names_stay_while_a_brick_is_down),
        VOLUME_TEST(copies_that_no_point_can_show_do_not_pile_up),
        VOLUME_TEST(a_point_is_abandoned_if_its_copy_went_before_the_brick_heard_of_it),
        VOLUME_TEST(the_last_copy_is_shown_whatever_the_times_of_the_revisions),
        VOLUME_TEST(a_removal_is_dropped_when_the_brick_with_the_newer_data_comes_back_empty),
        VOLUME_TEST(a_job_can_restart_from_the_pfs_at_every_moment),
        VOLUME_TEST(after_any_changes_a_point_shows_a_state_that_the_job_was_in),
        VOLUME_TEST(a_late_point_of_its_former_job_does_not_bring_back_a_file_s_old_copy),
        VOLUME_TEST(files_that_move_between_jobs_end_with_their_last_names_and_copies),
        VOLUME_TEST(what_an_abandoned_point_has_shown_stays_until_the_next),
        VOLUME_TEST(an_old_copy_is_not_forgotten_while_it_has_the_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
