/*
 * The whole coordinator with its threads and fetchers, on a back end that keeps a volume in the
 * working directory. Input N has the files N.record, N.STRIPE for each stripe, and N.substitute. A
 * stripe is lost if its file is missing.
 */
#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/recovery.h"
#include "daemons/recovery/requests.h"
#include "daemons/recovery/target_monitor.h"
#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/uri.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#define STRIPE_BYTES (2 * SW_SEGMENT_BYTES)
#define FILE_BYTES (7 * SW_SEGMENT_BYTES + 100)
#define STRIPES 4

#define WAIT_UNTIL(condition)                                                                      \
    for (uint64_t deadline_ns = sw_now_ns() + 120 * SW_SECOND_NS; !(condition); g_usleep(5000))    \
    assert_true(sw_now_ns() < deadline_ns)

static char *root;
static unsigned char contents[FILE_BYTES];
static _Atomic unsigned bricks_down;
static struct sw_label stored_label;

struct name {
    char text[32];
};

static struct name
name_of(struct sw_gfid file, const char *suffix)
{
    struct name name;

    (void)sw_format(name.text, sizeof(name.text), "%u.%s", file.bytes[0], suffix);
    return name;
}

static struct name
stripe_name(struct sw_gfid file, uint64_t stripe)
{
    return name_of(file, (char[]){(char)('0' + stripe), '\0'});
}

static int
read_file(struct name name, void *bytes, size_t length, uint64_t offset)
{
    SW_AUTO_FD fd = sw_check(open(name.text, O_RDONLY));

    return fd < 0 ? fd : sw_read_padded(fd, bytes, length, offset);
}

static bool
write_file(const char *path, const void *bytes, size_t length)
{
    return g_file_set_contents_full(
        path, bytes, (gssize)length,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0700, NULL);
}

static char *
format_id(struct sw_gfid file)
{
    return g_strdup(sw_gfid_text(file).text);
}

static int
read_health(struct sw_health *health)
{
    unsigned down = bricks_down;

    *health = (struct sw_health){stored_label, .bricks = 2, .down = down, .labelled = 2 - down};
    return 0;
}

static int
write_label(const struct sw_label *label)
{
    stored_label = *label;
    return 0;
}

static int
inspect(struct input *input, const struct sw_dentry *hint)
{
    if (!g_file_get_contents(name_of(input->file, "record").text, &input->record, NULL, NULL))
        return -ENODATA;
    if (hint && input_find_dentry(input, hint) < 0)
        g_array_append_vals(input->dentries, hint, 1);
    input->owner = getuid();
    input->size = FILE_BYTES;
    input->version = g_strdup("1");
    input->layout = json_object();
    return 0;
}

static int
list_stripes(struct input *input)
{
    return 0;
}

static int
read_segment(const struct input *input, uint64_t segment, void *bytes)
{
    struct extent extent = segment_extent(input, segment);

    return read_file(stripe_name(input->file, extent.offset / STRIPE_BYTES), bytes, extent.length,
                     extent.offset % STRIPE_BYTES);
}

static int
is_lost(const struct input *input, struct extent extent)
{
    for (uint64_t i = extent.offset / STRIPE_BYTES;
         i * STRIPE_BYTES < extent.offset + extent.length; i++) {
        if (access(stripe_name(input->file, i).text, F_OK) < 0)
            return 1;
    }
    return 0;
}

static int
create_substitute(const struct input *input, struct sw_gfid *substitute)
{
    *substitute = (struct sw_gfid){{input->file.bytes[0], 1}};
    return write_file(name_of(input->file, "substitute").text, "", 0) ? 0 : -EIO;
}

static int
patch(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment, const void *bytes,
      size_t length)
{
    SW_AUTO_FD fd = open(name_of(file, "substitute").text, O_WRONLY);

    return fd < 0 ? -ESTALE : sw_write_all(fd, bytes, length, segment * SW_SEGMENT_BYTES);
}

static int
read_back(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment, void *bytes,
          size_t length)
{
    return read_file(name_of(file, "substitute"), bytes, length, segment * SW_SEGMENT_BYTES);
}

static int
list_substitutes(GArray *pairs)
{
    return 0;
}

static int
discard(struct sw_gfid file, struct sw_gfid substitute)
{
    return sw_check(unlink(name_of(file, "substitute").text));
}

static struct extent
stripe_extent(const struct input *input, uint64_t stripe)
{
    uint64_t offset = sw_min(stripe * STRIPE_BYTES, FILE_BYTES);

    return (struct extent){offset, sw_min(STRIPE_BYTES, FILE_BYTES - offset)};
}

static json_t *
describe(const struct input *input, uint64_t stripe)
{
    return json_pack("{ss}", "gfid", sw_gfid_text(input->file).text);
}

static int
restore(const struct input *input, uint64_t stripe, struct sw_gfid substitute)
{
    struct extent extent = stripe_extent(input, stripe);
    g_autofree char *bytes = g_malloc(extent.length);
    int rc = read_file(name_of(input->file, "substitute"), bytes, extent.length, extent.offset);

    return rc < 0 || write_file(stripe_name(input->file, stripe).text, bytes, extent.length) ? rc
                                                                                             : -EIO;
}

static void
abandon(const struct input *input)
{
}

static const struct backend directory_backend = {
    .targets = "bricks",
    .name_of = format_id,
    .read_health = read_health,
    .write_label = write_label,
    .inspect = inspect,
    .list_stripes = list_stripes,
    .read = read_segment,
    .is_lost = is_lost,
    .create_substitute = create_substitute,
    .patch = patch,
    .read_back = read_back,
    .list_substitutes = list_substitutes,
    .discard = discard,
    .extent = stripe_extent,
    .describe = describe,
    .restore = restore,
    .abandon = abandon,

};

/* Sources in `sources` are allowed. So is logged://host, which notes each segment that is read. */
static int
start_coordinator(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    root = g_dir_make_tmp("coordinator.XXXXXX", NULL);
    g_autofree char *rules = g_strdup_printf("%s/sources\nlogged://host %s/command\n", root, root);
    g_autofree char *command =
        g_strdup_printf("#!/bin/sh\ncd %s\n[ $1 = read ] || exec stat -c %%s sources/${2##*/}\n"
                        "printf '%%s ' $(($3 >> 20)) >>log\n"
                        "exec dd if=sources/${2##*/} bs=1M skip=$(($3 >> 20)) count=1\n",
                        root);

    fill(random, contents, sizeof(contents));
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *build = g_canonicalize_filename("../../../..", self);
    g_setenv("SPILLWAY_LIBEXEC", build, TRUE);
    recoverd = (struct recoverd){
        {.recovery_sources = "rules", .recovery_state = ".", .recovery_streams = 1},
        &directory_backend};
    return chdir(root) == 0 && mkdir("sources", S_IRWXU) == 0 &&
                   write_file("rules", rules, strlen(rules)) &&
                   write_file("command", command, strlen(command)) &&
                   recoverd_start("volume", &(struct sw_label){.port = 1}, NULL)
               ? 0
               : -1;
}

static int
remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    return remove(path);
}

static int
stop_coordinator(void **state)
{
    recoverd_begin_stop();
    target_monitor_stop();
    recoverd_finish_stop();
    fetcher_stop_all();
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Takes the reference of `members`. Repeats the request for as long as the reply is "again". */
static json_t *
ask(const char *op, struct sw_gfid file, json_t *members)
{
    g_autoptr(json_t) request = members ? members : json_object();
    json_t *reply = NULL;

    json_object_set_new(request, "op", json_string(op));
    sw_json_set_gfid(request, "file", file);
    WAIT_UNTIL(
        (json_decref(reply), reply = requests_answer(request), !json_object_get(reply, "again")));
    return reply;
}

static bool
answers(const char *op, struct sw_gfid file, const char *member, const char *expected)
{
    g_autoptr(json_t) reply = ask(op, file, NULL);

    return strcmp(sw_json_text(reply, member), expected) == 0;
}

static uint64_t
error_of(json_t *reply)
{
    g_autoptr(json_t) owned = reply;

    return sw_json_count(owned, "error");
}

static json_t *
ask_to_read(struct sw_gfid file, uint64_t segment)
{
    uint64_t offset = segment * SW_SEGMENT_BYTES;

    return ask("read", file,
               json_pack("{si si si s{ss si}}", "piece", (int)(offset / STRIPE_BYTES), "offset",
                         (int)(offset % STRIPE_BYTES), "length", 4096, "reader", "host", "node",
                         "pid", 1));
}

static json_t *
named(struct sw_gfid directory, const char *name)
{
    struct sw_dentry dentry;

    assert_int_equal(sw_dentry_set(&dentry, directory, name), 0);
    return json_pack("{so}", "place", sw_json_dentry(&dentry));
}

static void
set_bricks_down(unsigned count)
{
    bricks_down = count;
    target_monitor_poll();
}

/* Writes a source at `path`, and an input with its record. It is read as `uri`, unless that is
 * NULL. */
static struct sw_gfid
stage(const char *path, const char *uri)
{
    static unsigned char last_id;
    struct sw_gfid file = {{++last_id}};
    g_autoptr(GArray) rules = sw_rules_load("rules", NULL);
    g_autoptr(sw_session_t) session = sw_session_create(rules, false);
    g_auto(sw_source_t)
        source = {.mirror_count = 1, .mirrors = {{sw_uri_normalize(uri ? uri : path, NULL)}}};
    struct sw_sum sums[2 * STRIPES];

    set_bricks_down(0);
    assert_true(write_file(path, contents, FILE_BYTES));
    assert_true(sw_session_stat(session, source.mirrors, NULL, &source.size, NULL));
    for (uint64_t i = 0; i < SW_COUNT(sums); i++)
        sums[i] = sw_sum_of(contents + i * SW_SEGMENT_BYTES, sw_segment_length(FILE_BYTES, i));
    source.sums = sw_sum_of_file(sums, FILE_BYTES);
    for (uint64_t i = 0; i < STRIPES; i++)
        assert_true(write_file(stripe_name(file, i).text, contents + i * STRIPE_BYTES,
                               stripe_extent(NULL, i).length));
    g_autofree char *record = sw_source_format(&source, NULL);
    assert_true(write_file(name_of(file, "record").text, record, strlen(record)));
    return file;
}

static struct sw_gfid
protect(struct sw_gfid file)
{
    WAIT_UNTIL(!answers("show", file, "state", "checking"));
    assert_true(answers("show", file, "state", "protected"));
    return file;
}

static void
lose_stripe(struct sw_gfid file, uint64_t stripe)
{
    set_bricks_down(1);
    assert_int_equal(unlink(stripe_name(file, stripe).text), 0);
}

static bool
holds(struct name name, uint64_t at, struct extent extent)
{
    g_autofree char *bytes = g_malloc(extent.length);

    return read_file(name, bytes, extent.length, at) == 0 &&
           memcmp(bytes, contents + extent.offset, extent.length) == 0;
}

static void
only_an_unmodified_file_with_an_allowed_source_is_protected(void **state)
{
    struct sw_gfid modified = stage("sources/modified", NULL);
    struct sw_gfid outside = stage("outside", NULL);

    assert_true(write_file(stripe_name(modified, 2).text, "other", 5));
    WAIT_UNTIL(!answers("show", modified, "state", "checking") &&
               !answers("show", outside, "state", "checking"));
    assert_true(answers("show", modified, "cause", SW_CAUSE_MODIFIED));
    assert_true(answers("show", outside, "state", "unprotected"));
    assert_true(answers("show", (struct sw_gfid){{255}}, "state", "none"));

    lose_stripe(outside, 0);
    g_autoptr(json_t) reply = ask_to_read(outside, 0);
    assert_true(g_str_has_suffix(sw_json_text(reply, "message"),
                                 "it is not on the admin's list of allowed sources"));
}

static void
a_reported_name_is_found_and_listed_until_the_file_changes(void **state)
{
    const struct sw_gfid directory = {{0xdd}};
    struct sw_gfid file = protect(stage("sources/named", NULL));

    assert_int_equal(error_of(ask("changed", file, named(directory, "a"))), 0);
    g_autoptr(json_t) found = ask("find", (struct sw_gfid){0}, named(directory, "a"));
    g_autoptr(json_t) listed =
        ask("list", file, json_pack("{ss}", "directory", sw_gfid_text(directory).text));
    assert_true(sw_gfid_equal(sw_json_gfid(found, "gfid"), file));
    assert_true(sw_gfid_equal(
        sw_json_gfid(json_array_get(json_object_get(listed, "names"), 0), "file"), file));
    assert_int_equal(error_of(ask("find", file, named(directory, "b"))), ENOENT);
    assert_int_equal(error_of(ask("new request", file, NULL)), EOPNOTSUPP);

    assert_int_equal(error_of(ask("changing", file, NULL)), 0);
    assert_int_equal(error_of(ask_to_read(file, 0)), ENOENT);
}

static void
lost_stripes_are_read_from_a_substitute_and_restored_on_an_empty_brick(void **state)
{
    struct sw_gfid file = protect(stage("sources/lost", NULL));

    lose_stripe(file, 1);
    lose_stripe(file, 3);
    g_autoptr(json_t) present = ask_to_read(file, 0);
    g_autoptr(json_t) lost = ask_to_read(file, 3);
    struct extent range = {sw_json_count(lost, "from"),
                           sw_json_count(lost, "to") - sw_json_count(lost, "from")};
    assert_true(!json_object_get(present, "holder") && json_object_get(lost, "holder"));
    assert_in_range(range.offset, 2 * SW_SEGMENT_BYTES, 3 * SW_SEGMENT_BYTES);
    assert_int_equal(range.offset + range.length, 4 * SW_SEGMENT_BYTES);
    assert_true(holds(name_of(file, "substitute"), range.offset, range));

    WAIT_UNTIL(answers("recover", file, "state", "patched"));
    g_autoptr(json_t) progress = ask("recover", file, NULL);
    assert_int_equal(sw_json_count(progress, "fetched_bytes"), 3 * SW_SEGMENT_BYTES + 100);
    assert_int_equal(access(stripe_name(file, 1).text, F_OK), -1);
    assert_int_equal(error_of(ask("changing", file, NULL)), ENOTCONN);

    assert_int_equal(unlink("sources/lost"), 0);
    set_bricks_down(0);
    WAIT_UNTIL(answers("recover", file, "state", "whole"));
    assert_true(holds(stripe_name(file, 1), 0, stripe_extent(NULL, 1)));
    assert_true(holds(stripe_name(file, 3), 0, stripe_extent(NULL, 3)));
    WAIT_UNTIL(access(name_of(file, "substitute").text, F_OK) < 0);
}

static void
a_source_with_other_bytes_but_the_same_time_is_never_patched_in(void **state)
{
    struct sw_gfid file = protect(stage("sources/changed", NULL));
    SW_AUTO_FD fd = open("sources/changed", O_WRONLY);
    struct stat before;
    char byte = 0;

    assert_int_equal(fstat(fd, &before), 0);
    assert_int_equal(sw_write_all(fd, "other", 5, 2 * SW_SEGMENT_BYTES + 1), 0);
    assert_int_equal(futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}), 0);
    lose_stripe(file, 1);

    g_autoptr(json_t) reply = ask_to_read(file, 2);
    assert_int_equal(sw_json_count(reply, "error"), EIO);
    assert_true(
        g_str_has_suffix(sw_json_text(reply, "message"), "the checksum at offset 2097152 differs"));
    (void)read_file(name_of(file, "substitute"), &byte, 1, 2 * SW_SEGMENT_BYTES + 1);
    assert_int_equal(byte, 0);
}

static void
a_waiting_reader_is_served_before_the_read_ahead_and_that_before_the_rest(void **state)
{
    struct sw_gfid file = protect(stage("sources/ordered", "logged://host/ordered"));
    g_autoptr(json_t) reader = json_object();
    g_autofree char *log = NULL;

    for (uint64_t i = 0; i < STRIPES; i++)
        lose_stripe(file, i);
    /* All at once, and with nothing left to probe, so that only one order is right. */
    g_autoptr(recovery_t) recovery = recovery_get(file);
    g_mutex_lock(&recoveries.lock);
    sw_segment_map_replace(&recovery->map, SW_SEGMENT_UNKNOWN, SW_SEGMENT_LOST);
    recovery_note_reader(recovery, reader, 3);
    recovery_demand(recovery, 6, 7);
    g_mutex_unlock(&recoveries.lock);

    WAIT_UNTIL(answers("recover", file, "state", "patched"));
    assert_true(g_file_get_contents("log", &log, NULL, NULL));
    assert_string_equal(log, "6 3 4 5 7 0 1 2 ");
}

static void
a_substitute_from_before_a_crash_keeps_the_segments_that_are_right(void **state)
{
    struct sw_gfid file = protect(stage("sources/resumed", NULL));

    lose_stripe(file, 0);
    assert_true(write_file(name_of(file, "substitute").text, contents, SW_SEGMENT_BYTES + 4096));
    assert_true(recovery_adopt_substitute(file, (struct sw_gfid){{file.bytes[0], 1}}));
    WAIT_UNTIL(answers("recover", file, "state", "patched"));

    g_autoptr(json_t) progress = ask("recover", file, NULL);
    assert_int_equal(sw_json_count(progress, "fetched_bytes"), SW_SEGMENT_BYTES);
    assert_true(holds(name_of(file, "substitute"), 0, stripe_extent(NULL, 0)));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_unmodified_file_with_an_allowed_source_is_protected),
        cmocka_unit_test(a_reported_name_is_found_and_listed_until_the_file_changes),
        cmocka_unit_test(lost_stripes_are_read_from_a_substitute_and_restored_on_an_empty_brick),
        cmocka_unit_test(a_source_with_other_bytes_but_the_same_time_is_never_patched_in),
        cmocka_unit_test(a_waiting_reader_is_served_before_the_read_ahead_and_that_before_the_rest),
        cmocka_unit_test(a_substitute_from_before_a_crash_keeps_the_segments_that_are_right),
    };
    return cmocka_run_group_tests(tests, start_coordinator, stop_coordinator);
}
