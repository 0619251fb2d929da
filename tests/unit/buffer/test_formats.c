#include "lib/buffer/journal.h"
#include "lib/buffer/record.h"
#include "lib/common/brick.h"
#include "lib/common/directory_walk.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#define GFID_A "0a1b2c3d-0000-4000-8000-00000000000a"
#define GFID_B "0a1b2c3d-0000-4000-8000-00000000000b"

/* What version 1 stores. These bytes must stay readable for ever. */
static const unsigned char version_1[] = {
    1, 3, 3, 4, 3, 2, 1, 5, 0, 0, 0, 6, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0,    0x80, 8,    0,   0,
    0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0x13, 0x89, 0x35, 0x99};

static void
a_version_1_record_reads_back(void **state)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    struct sw_record record;

    assert_int_equal(sw_record_decode(version_1, sizeof(version_1), &record), 0);
    assert_int_equal(record.state, SW_DIRECT);
    assert_true(record.sum_is_inline);
    assert_int_equal(record.inline_sum, 0x01020304);
    assert_int_equal(record.activation, 5);
    assert_int_equal(record.session, 6);
    assert_int_equal(record.copy_id, UINT64_C(0x8000000000000007));
    assert_int_equal(record.spill_id, 8);
    assert_int_equal(record.local_bytes, 65536);
    assert_int_equal(record.blocks, 9);
    assert_true(record.unsynced.from == 0 && record.unsynced.to == SW_SPAN_END);
    assert_int_equal(sw_record_encode(&record, bytes), sizeof(version_1));
    /* Only the flag "released" is not written back, which changes the checksum too. */
    assert_true(bytes[0] == 1 && bytes[1] == version_1[1] && bytes[2] == (version_1[2] & ~1));
    assert_memory_equal(bytes + 3, version_1 + 3, sizeof(version_1) - 3 - sizeof(uint32_t));
}

static void
a_direct_record_keeps_its_spans(void **state)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    struct sw_record record = {SW_DIRECT, .copy_id = 7, .spill_id = 8, .unsynced = {65536, 196608},
                               .inherited = {131072, 200000}};
    size_t length = sw_record_encode(&record, bytes);

    record = (struct sw_record){0};
    assert_int_equal(bytes[0], 2);
    assert_int_equal(sw_record_decode(bytes, length, &record), 0);
    assert_true(record.unsynced.from == 65536 && record.unsynced.to == 196608);
    assert_true(record.inherited.from == 131072 && record.inherited.to == 200000);
    for (size_t bit = 8; bit < length * 8; bit++) {
        bytes[bit / 8] ^= 1U << (bit % 8);
        assert_int_equal(sw_record_decode(bytes, length, &record), -EBADMSG);
        bytes[bit / 8] ^= 1U << (bit % 8);
    }
}

static void
a_foreign_copy_keeps_its_stamp_and_links(void **state)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    struct sw_record record = {SW_STUB, .copy_id = SW_ADOPTED_COPY_ID, .stamp = UINT64_MAX - 1,
                               .link_count = 70000};
    size_t length = sw_record_encode(&record, bytes);

    record = (struct sw_record){0};
    assert_int_equal(bytes[0], 3);
    assert_int_equal(sw_record_decode(bytes, length, &record), 0);
    assert_true(record.stamp == UINT64_MAX - 1 && record.link_count == 70000);
    assert_false(sw_record_is_valid(&(struct sw_record){SW_DIRTY, .copy_id = SW_IMPORTED_COPY_ID}));
}

static void
every_damaged_record_is_refused(void **state)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    struct sw_record record;

    for (size_t bit = 0; bit < sizeof(version_1) * 8; bit++) {
        memcpy(bytes, version_1, sizeof(version_1));
        bytes[bit / 8] ^= 1U << (bit % 8);
        assert_int_equal(sw_record_decode(bytes, sizeof(version_1), &record),
                         bytes[0] == 0 || bytes[0] > 3 ? -EPROTONOSUPPORT : -EBADMSG);
    }
    for (size_t length = 0; length < sizeof(version_1); length++)
        assert_int_equal(sw_record_decode(version_1, length, &record), -EBADMSG);

    size_t length = sw_record_encode(&(struct sw_record){.state = SW_STUB}, bytes);
    assert_int_equal(sw_record_decode(bytes, length, &record), -EBADMSG);
}

static void
a_version_1_entry_reads_back(void **state)
{
    struct sw_journal_entry entry;

    assert_int_equal(
        sw_journal_entry_parse("1Nk " GFID_A " 00000000000000ff " GFID_B "/a b", &entry), 0);
    assert_int_equal(entry.kind, SW_JOURNAL_NAME);
    assert_true(entry.keep);
    assert_int_equal(entry.copy_id, 255);
    assert_string_equal(sw_gfid_text(entry.gfid).text, GFID_A);
    assert_string_equal(sw_gfid_text(entry.dentry.parent).text, GFID_B);
    assert_string_equal(entry.dentry.name, "a b");
    assert_int_equal(sw_journal_entry_parse("3N", &entry), -EPROTONOSUPPORT);
}

static void
entries_carry_any_name(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (size_t round = 0; round < 2000; round++) {
        struct sw_journal_entry entry = {.kind = SW_JOURNAL_NAME,
                                         .copy_id = below(random, UINT64_MAX)};
        struct sw_journal_entry read;
        char text[SW_JOURNAL_TEXT_SIZE];

        fill(random, entry.gfid.bytes, sizeof(entry.gfid.bytes));
        fill(random, entry.dentry.parent.bytes, sizeof(entry.dentry.parent.bytes));
        for (size_t i = 0; i < 3 + round % (NAME_MAX - 2); i++)
            entry.dentry.name[i] = (char)(1 + below(random, 255));
        g_strdelimit(entry.dentry.name, "/", '\n');

        sw_journal_entry_format(&entry, text);
        assert_int_equal(sw_journal_entry_parse(text, &read), 0);
        assert_true(sw_gfid_equal(read.gfid, entry.gfid));
        assert_true(sw_gfid_equal(read.dentry.parent, entry.dentry.parent));
        assert_string_equal(read.dentry.name, entry.dentry.name);
        assert_int_equal(read.copy_id, entry.copy_id);
    }
}

static void
no_name_leads_out_of_its_directory(void **state)
{
    static const char *const texts[] = {GFID_B "/", GFID_B "/.", GFID_B "/..", GFID_B "/a/b",
                                        GFID_B};
    struct sw_dentry dentry;

    for (size_t i = 0; i < SW_COUNT(texts); i++)
        assert_int_equal(sw_dentry_parse(texts[i], &dentry), -EINVAL);
}

static void
a_path_is_within_whole_names_only(void **state)
{
    assert_true(sw_is_within("/a/b", "/a"));
    assert_true(sw_is_within("/a", "/a"));
    assert_true(sw_is_within("/a", "/"));
    assert_false(sw_is_within("/ab", "/a"));
    assert_false(sw_is_within("/a", "/a/b"));
}

/* The directory at the top is the root, and each below it is "..", which leads there again. */
static int
open_top(struct sw_gfid directory, struct sw_dentry *dentry, void *steps_left)
{
    *dentry = (struct sw_dentry){.name = ".."};
    return (*(int *)steps_left)-- > 0 ? SW_WALK_UP : open("/", O_RDONLY | O_CLOEXEC);
}

static void *
walk(void *steps)
{
    *(int *)steps = sw_walk_to_directory(sw_root_gfid, open_top, sw_open_subdirectory, steps);
    return NULL;
}

static void
the_deepest_directory_opens_on_a_small_stack(void **state)
{
    int result = SW_MAX_DEPTH;
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * SW_KIB); /* as Gluster's I/O threads have */
    assert_int_equal(pthread_create(&thread, &attributes, walk, &result), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_int_equal(close(result), 0);

    result = INT_MAX;
    walk(&result);
    assert_int_equal(result, -ELOOP);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_1_record_reads_back),
        cmocka_unit_test(a_direct_record_keeps_its_spans),
        cmocka_unit_test(a_foreign_copy_keeps_its_stamp_and_links),
        cmocka_unit_test(every_damaged_record_is_refused),
        cmocka_unit_test(a_version_1_entry_reads_back),
        cmocka_unit_test(entries_carry_any_name),
        cmocka_unit_test(no_name_leads_out_of_its_directory),
        cmocka_unit_test(the_deepest_directory_opens_on_a_small_stack),
        cmocka_unit_test(a_path_is_within_whole_names_only),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
