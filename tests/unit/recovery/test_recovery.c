#include "daemons/recovery/hook.h"
#include "lib/recovery/label.h"
#include "lib/recovery/report.h"
#include "lib/recovery/segment_map.h"
#include "tests/unit/unit.h"

#include <sys/socket.h>

#define SEGMENTS 200

static uint64_t
patch_next(struct sw_segment_map *map)
{
    uint64_t segment = sw_segment_map_next(map);

    if (segment != SW_NO_SEGMENT)
        sw_segment_map_set(map, segment, SW_SEGMENT_PATCHED);
    return segment;
}

static void
readers_are_read_ahead_of_in_turn_and_in_their_direction(void **state)
{
    static const uint64_t expected[] = {4, 7, 5, 6, 8, 3, 9, 2, 1, 0, SW_NO_SEGMENT};
    unsigned char states[10] = {0};
    struct sw_segment_map map;

    sw_segment_map_init(&map, states, SW_COUNT(states));
    sw_segment_map_note_read(&map, 1, 4);
    sw_segment_map_note_read(&map, 2, 9);
    sw_segment_map_note_read(&map, 2, 7);
    for (size_t i = 0; i < SW_COUNT(expected); i++)
        assert_int_equal(patch_next(&map), expected[i]);
}

static void
every_lost_segment_is_chosen_once_whatever_the_readers_do(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 200; round++) {
        unsigned char states[SEGMENTS] = {0};
        struct sw_segment_map map;
        uint64_t left = 0;

        sw_segment_map_init(&map, states, 1 + below(random, SEGMENTS));
        for (uint64_t i = 0; i < map.count; i++) {
            sw_segment_map_set(&map, i, below(random, 4) ? SW_SEGMENT_PRESENT : SW_SEGMENT_LOST);
            left += states[i] == SW_SEGMENT_LOST;
        }
        for (; left > 0; left--) {
            assert_true(sw_segment_map_expected_left(&map) == (double)left &&
                        !sw_segment_map_is_complete(&map));
            for (uint64_t reads = below(random, 9); reads > 0; reads--)
                sw_segment_map_note_read(&map, below(random, 100), below(random, map.count));
            assert_int_equal(states[sw_segment_map_next(&map)], SW_SEGMENT_LOST);
            patch_next(&map);
        }
        assert_true(sw_segment_map_is_complete(&map) && sw_segment_map_next(&map) == SW_NO_SEGMENT);
    }
}

static void
a_job_is_requeued_only_if_waiting_is_worse(void **state)
{
    const uint64_t s = SW_SECOND_NS;

    assert_false(hook_should_requeue(1e6, &(struct job_times){UINT64_MAX, UINT64_MAX, UINT64_MAX}));
    assert_false(hook_should_requeue(60, &(struct job_times){100 * s, 30 * s, 40 * s}));
    assert_true(hook_should_requeue(80, &(struct job_times){100 * s, 30 * s, 40 * s}));
    assert_true(hook_should_requeue(60, &(struct job_times){50 * s, UINT64_MAX, 0}));
}

static void
a_label_reads_back_and_a_cut_or_newer_one_does_not(void **state)
{
    const struct sw_label label = {3, 4, 1, 5, 24020, {{1, 2, 255}}, "head.example.org"};
    char text[SW_LABEL_TEXT_SIZE];
    struct sw_label copy;

    sw_label_format(&label, text);
    assert_true(g_str_has_prefix(text, "1 3 4 1 5 24020 0102ff00"));
    assert_int_equal(sw_label_parse(text, &copy), 0);
    assert_memory_equal(&copy, &label, sizeof(label));
    for (size_t length = 0; length < strlen(text) - strlen(label.host); length++) {
        g_autofree char *cut = g_strndup(text, length);
        assert_int_equal(sw_label_parse(cut, &copy), -EPROTO);
    }
    text[0] = '2';
    assert_int_equal(sw_label_parse(text, &copy), -EPROTO);
}

/* A letter for each brick: labelled (s), blank or down. The labels say that there are three. */
static struct sw_health
health_of(const char *bricks)
{
    struct sw_health health = {.bricks = (unsigned)strlen(bricks)};

    for (; *bricks; bricks++) {
        health.down += *bricks == 'd';
        if (*bricks == 's')
            sw_health_add(&health, &(struct sw_label){.epoch = 7, .bricks = 3});
    }
    return health;
}

static void
only_a_brick_that_has_lost_its_label_begins_an_epoch(void **state)
{
    static const struct {
        const char *bricks;
        bool settled;
        bool revised;
        uint64_t epoch;
    } cases[] = {{"sss", true, false, 7},  {"ssd", false, false, 7}, {"sbs", false, true, 8},
                 {"sbd", false, false, 7}, {"sssb", false, true, 7}, {"ssbb", false, true, 8}};

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        struct sw_health health = health_of(cases[i].bricks);

        assert_int_equal(sw_health_is_intact(health), cases[i].settled);
        assert_int_equal(sw_health_revise(&health), cases[i].revised);
        assert_int_equal(health.label.epoch, cases[i].epoch);
        assert_int_equal(health.label.pending, cases[i].epoch == 8);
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
    assert_string_equal(again.dentry.name, "");
    for (size_t length = strlen(text); length-- > 0;) {
        text[length] = '\0';
        assert_int_equal(sw_report_parse(text, &again), -EPROTO);
    }

    assert_int_equal(sw_dentry_set(&report.dentry, sw_root_gfid, memset(name, ' ', NAME_MAX)), 0);
    sw_report_format(&report, text);
    assert_int_equal(sw_report_parse(text, &again), 0);
    assert_memory_equal(&again.dentry, &report.dentry, sizeof(report.dentry));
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
        cmocka_unit_test(every_lost_segment_is_chosen_once_whatever_the_readers_do),
        cmocka_unit_test(a_job_is_requeued_only_if_waiting_is_worse),
        cmocka_unit_test(a_label_reads_back_and_a_cut_or_newer_one_does_not),
        cmocka_unit_test(only_a_brick_that_has_lost_its_label_begins_an_epoch),
        cmocka_unit_test(a_report_reads_back_and_a_cut_or_newer_one_does_not),
        cmocka_unit_test(a_message_cannot_be_read_altered_replayed_or_reflected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
