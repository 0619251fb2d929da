#include "lib/common/io.h"
#include "lib/recovery/fetch_order.h"
#include "lib/recovery/label.h"
#include "lib/recovery/report.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <sys/socket.h>

#define STRIPES 200

static uint64_t
patch_next(struct sw_stripe_map *map)
{
    uint64_t stripe = sw_map_next(map);

    if (stripe != SW_NO_STRIPE)
        sw_map_set(map, stripe, SW_STRIPE_PATCHED);
    return stripe;
}

static void
readers_are_read_ahead_of_in_turn_and_in_their_direction(void **state)
{
    static const uint64_t expected[] = {4, 7, 5, 6, 8, 3, 9, 2, 1, 0, SW_NO_STRIPE};
    unsigned char states[10] = {0};
    struct sw_stripe_map map;

    sw_map_init(&map, states, SW_COUNT(states));
    sw_map_note_read(&map, 1, 4);
    sw_map_note_read(&map, 2, 9);
    sw_map_note_read(&map, 2, 7);
    for (size_t i = 0; i < SW_COUNT(expected); i++)
        assert_int_equal(patch_next(&map), expected[i]);
}

static void
every_lost_stripe_is_chosen_once_whatever_the_readers_do(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 200; round++) {
        unsigned char states[STRIPES] = {0};
        struct sw_stripe_map map;
        uint64_t left = 0;

        sw_map_init(&map, states, 1 + below(random, STRIPES));
        for (uint64_t i = 0; i < map.count; i++) {
            sw_map_set(&map, i, below(random, 4) ? SW_STRIPE_PRESENT : SW_STRIPE_LOST);
            left += states[i] == SW_STRIPE_LOST;
        }
        for (; left > 0; left--) {
            assert_true(sw_map_expected_left(&map) == (double)left && !sw_map_is_complete(&map));
            for (uint64_t reads = below(random, 9); reads > 0; reads--)
                sw_map_note_read(&map, below(random, 100), below(random, map.count));
            assert_int_equal(states[sw_map_next(&map)], SW_STRIPE_LOST);
            patch_next(&map);
        }
        assert_true(sw_map_is_complete(&map) && sw_map_next(&map) == SW_NO_STRIPE);
    }
}

static void
a_job_is_requeued_only_if_waiting_is_worse(void **state)
{
    assert_false(sw_should_requeue(1e6, &(struct sw_job_times){INFINITY, INFINITY, INFINITY}));
    assert_false(sw_should_requeue(60, &(struct sw_job_times){100, 30, 40}));
    assert_true(sw_should_requeue(80, &(struct sw_job_times){100, 30, 40}));
    assert_true(sw_should_requeue(60, &(struct sw_job_times){50, INFINITY, 0}));
}

static void
a_stamp_reads_back_and_a_cut_or_newer_one_does_not(void **state)
{
    const struct sw_label stamp = {3, 4, 1, 5, 24020, {{1, 2, 255}}, "head.example.org"};
    char text[SW_STAMP_TEXT_SIZE];
    struct sw_label copy;

    sw_label_format(&stamp, text);
    assert_true(g_str_has_prefix(text, "1 3 4 1 5 24020 0102ff00"));
    assert_int_equal(sw_label_parse(text, &copy), 0);
    assert_memory_equal(&copy, &stamp, sizeof(stamp));
    for (size_t length = 0; length < strlen(text) - strlen(stamp.host); length++) {
        g_autofree char *cut = g_strndup(text, length);
        assert_int_equal(sw_label_parse(cut, &copy), -EPROTO);
    }
    text[0] = '2';
    assert_int_equal(sw_label_parse(text, &copy), -EPROTO);
}

/* A letter for each brick: stamped, blank or down. The stamps say that there are three. */
static struct sw_census
census_of(const char *bricks)
{
    struct sw_census census = {.bricks = (unsigned)strlen(bricks)};

    for (; *bricks; bricks++) {
        census.down += *bricks == 'd';
        sw_census_add(&census, *bricks == 's' ? &(struct sw_label){.epoch = 7, .bricks = 3} : NULL);
    }
    return census;
}

static void
only_a_brick_that_has_lost_its_stamp_begins_an_epoch(void **state)
{
    static const struct {
        const char *bricks;
        bool settled;
        bool revised;
        uint64_t epoch;
    } cases[] = {{"sss", true, false, 7},  {"ssd", false, false, 7}, {"sbs", false, true, 8},
                 {"sbd", false, false, 7}, {"sssb", false, true, 7}, {"ssbb", false, true, 8}};

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        struct sw_census census = census_of(cases[i].bricks);

        assert_int_equal(sw_census_is_settled(&census), cases[i].settled);
        assert_int_equal(sw_census_revise(&census), cases[i].revised);
        assert_int_equal(census.stamp.epoch, cases[i].epoch);
        assert_int_equal(census.stamp.pending, cases[i].epoch == 8);
    }
}

static void
a_report_reads_back_and_a_cut_or_newer_one_does_not(void **state)
{
    struct sw_report report = {.id = UINT64_MAX, .done = true, .file = {{7}}};
    char text[SW_REPORT_TEXT_SIZE];
    char name[NAME_MAX + 1] = "";
    struct sw_report again;

    sw_report_format(&report, text);
    assert_int_equal(sw_report_parse(text, &again), 0);
    assert_true(again.id == report.id && again.done && sw_gfid_equal(again.file, report.file));
    assert_string_equal(again.place.name, "");
    for (size_t length = strlen(text); length-- > 0;) {
        text[length] = '\0';
        assert_int_equal(sw_report_parse(text, &again), -EPROTO);
    }

    assert_int_equal(sw_dentry_set(&report.place, sw_root_gfid, memset(name, ' ', NAME_MAX)), 0);
    sw_report_format(&report, text);
    assert_int_equal(sw_report_parse(text, &again), 0);
    assert_memory_equal(&again.place, &report.place, sizeof(report.place));
    text[0] = '2';
    assert_int_equal(sw_report_parse(text, &again), -EPROTO);
}

/* What a new channel makes of those bytes. */
static int
deliver(const struct sw_channel *receiver, const char *bytes, size_t length)
{
    struct sw_channel channel = *receiver;
    json_t *message = NULL;
    int fds[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    assert_int_equal(write(fds[0], bytes, length), length);
    sw_close(&fds[0]);
    channel.fd = fds[1];
    int rc = sw_channel_receive(&channel, 60 * SW_SECOND_NS, &message);
    assert_true(rc < 0 || strcmp(sw_json_text(message, "op"), "find") == 0);
    json_decref(message);
    sw_close(&fds[1]);
    return rc;
}

static void
a_message_cannot_be_read_altered_replayed_or_reflected(void **state)
{
    const struct sw_channel server = {.accepted = true, .key = {{1}}};
    json_t *message = json_pack("{ss}", "op", "find");
    char bytes[256];
    int fds[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    assert_int_equal(sw_channel_send(&(struct sw_channel){fds[0], .key = {{1}}}, message), 0);
    size_t length = (size_t)read(fds[1], bytes, sizeof(bytes));
    json_decref(message);
    sw_close(&fds[0]);
    sw_close(&fds[1]);

    assert_null(memmem(bytes, length, "find", 4));
    assert_int_equal(deliver(&server, bytes, length), 0);
    assert_int_equal(deliver(&(struct sw_channel){.accepted = true, .key = {{2}}}, bytes, length),
                     -EACCES);
    assert_int_equal(deliver(&(struct sw_channel){.key = {{1}}}, bytes, length), -EACCES);
    assert_int_equal(
        deliver(&(struct sw_channel){.accepted = true, .received = 1, .key = {{1}}}, bytes, length),
        -EACCES);
    for (size_t i = 0; i < length; i++) {
        bytes[i] ^= 1;
        assert_true(deliver(&server, bytes, length) < 0);
        bytes[i] ^= 1;
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_are_read_ahead_of_in_turn_and_in_their_direction),
        cmocka_unit_test(every_lost_stripe_is_chosen_once_whatever_the_readers_do),
        cmocka_unit_test(a_job_is_requeued_only_if_waiting_is_worse),
        cmocka_unit_test(a_stamp_reads_back_and_a_cut_or_newer_one_does_not),
        cmocka_unit_test(only_a_brick_that_has_lost_its_stamp_begins_an_epoch),
        cmocka_unit_test(a_report_reads_back_and_a_cut_or_newer_one_does_not),
        cmocka_unit_test(a_message_cannot_be_read_altered_replayed_or_reflected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
