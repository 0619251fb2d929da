/* The index in a real Redis, and lookups that combine it with memory and the volume. */
#include "daemons/staging/cleanup/cleanup.h"
#include "daemons/staging/volume/volume.h"
#include "lib/common/hex.h"
#include "tests/unit/staging/fixture.h"

#define IN_VOLUME 0 /* as a record's node */
#define LIVE_NODE 0x1111
#define DEAD_NODE 0x2222

static struct version_ref ref; /* version 1 of a new variable of bytes, for each test */

static int
set_up_variable(void **state)
{
    static unsigned count;
    g_autofree char *name = g_strdup_printf("v%u", count++);
    struct metadata wanted = {geteuid(), SPILLWAY_UINT8, 1};
    uint64_t pieces;

    if (redis_pid == 0)
        start_redis();
    ref = (struct version_ref){key_of(getegid(), name), .version = 1};
    freeReplyObject(index_command("SET %snode:%s {}", index_prefix(), sw_id_text(LIVE_NODE).text));
    return lookup_claim_variable(&ref.key, &wanted, false, &ref.metadata, NULL) &&
                   publisher_restore(&pieces, NULL)
               ? 0
               : -1;
}

static void
add_to_index(uint64_t version, const char *box, uint64_t timestamp, uint64_t node)
{
    g_auto(index_batch) batch = index_begin();

    index_add(&batch, &ref.key, version, &(struct piece_record){box_of(box), timestamp, node});
    assert_true(sw_redis_batch_send(&batch));
}

static void
add_to_memory(const char *box, uint64_t timestamp)
{
    LOCK_SCOPE(&broker.lock);
    struct arena *arena = arena_find_or_create(geteuid(), getegid(), NULL);

    piece_table_add(piece_table_find(&ref.key), ref.version,
                    &(struct piece_record){box_of(box), timestamp, broker.node},
                    arena_allocate(arena, 1, NO_SESSION), true, false);
}

/* Writes all the files of a put, which is then left to the caller to commit and destroy. */
static struct spool *
write_files(const char *box, uint64_t timestamp)
{
    static const char zeros[64 * SW_KIB];
    struct spool *spool =
        spool_create(&ref, &(struct piece_record){box_of(box), timestamp}, false, NULL);

    assert_non_null(spool);
    for (guint i = 0; i < spool->parts->len; i++) {
        const struct spillway_box *part = &record_at(spool->parts, i)->box;

        assert_int_equal(sw_write_all(spool_begin_part(spool, NULL), zeros, sw_box_elements(part),
                                      store_offset(SPILLWAY_UINT8, part)),
                         0);
    }
    return spool;
}

static void
add_to_volume(const char *box, uint64_t timestamp)
{
    struct spool *spool = write_files(box, timestamp);

    assert_true(spool_commit(spool, NULL));
    spool_destroy(spool);
}

static int
compare_boxes(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct spillway_box *)a)->lower[0],
                    ((const struct spillway_box *)b)->lower[0]);
}

/* Records and fragments both begin with a box. */
static void
assert_boxes(GArray *items, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);

    g_array_sort(items, compare_boxes);
    for (size_t i = 0; i < items->len; i++)
        g_string_append_printf(
            text, "[%s]",
            sw_box_text((void *)(items->data + i * g_array_get_element_size(items))).text);
    assert_string_equal(text->str, expected);
}

static void
assert_search(uint64_t version, const char *text, const char *expected)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));
    struct spillway_box box = box_of(text);

    assert_int_equal(index_search(&ref.key, version, &box, records), INDEX_COMPLETE);
    assert_boxes(records, expected);
}

static void
look_up(const char *text, struct lookup *lookup)
{
    struct spillway_box box = box_of(text);

    lookup_box(&ref, &box, lookup);
}

static void
a_search_finds_overlapping_pieces_of_any_size(void **state)
{
    add_to_index(1, "0:1000", 1, IN_VOLUME);
    add_to_index(1, "90:100", 2, IN_VOLUME);
    add_to_index(1, "95:101", 3, LIVE_NODE);
    add_to_index(1, "109:110", 4, IN_VOLUME);
    add_to_index(1, "110:111", 5, IN_VOLUME);
    add_to_index(2, "100:110", 6, IN_VOLUME);
    assert_search(1, "100:110", "[0:1000][95:101][109:110]");
}

static void
the_memory_of_a_dead_node_is_not_found(void **state)
{
    add_to_index(1, "0:10", 1, LIVE_NODE);
    add_to_index(1, "10:20", 2, DEAD_NODE);
    assert_search(1, "0:20", "[0:10]");
}

static void
an_entry_is_only_valid_for_the_version_that_it_was_signed_for(void **state)
{
    add_to_index(1, "0:10", 1, IN_VOLUME);
    add_to_index(2, "10:20", 2, IN_VOLUME);
    g_autoptr(redisReply) copied =
        index_command("ZUNIONSTORE %spieces:%s/2 2 %spieces:%s/1 %spieces:%s/2", index_prefix(),
                      ref.key.text, index_prefix(), ref.key.text, index_prefix(), ref.key.text);

    assert_int_equal(copied->integer, 2);
    assert_search(2, "0:20", "[10:20]");
}

static void
a_deletion_removes_only_its_versions(void **state)
{
    for (uint64_t version = 8; version <= 17; version++)
        add_to_index(version, "0:10", 1, IN_VOLUME);
    assert_true(index_delete(&(struct deletion){ref.key, 9, 16, 1}));

    g_autoptr(GArray) numbers = lookup_versions(&ref.key, 0, SPILLWAY_ALL_VERSIONS);
    assert_int_equal(numbers->len, 2);
    assert_memory_equal(numbers->data, ((uint64_t[]){8, 17}), 2 * sizeof(uint64_t));
    assert_search(16, "0:10", "");
    assert_search(17, "0:10", "[0:10]");
}

static void
a_lookup_takes_each_region_from_the_latest_put(void **state)
{
    g_auto(lookup_t) lookup = {0};

    add_to_index(1, "0:20", 1, IN_VOLUME);
    add_to_index(1, "25:30", 1, LIVE_NODE); /* overwritten */
    add_to_memory("10:30", 2);
    add_to_index(1, "30:40", 3, LIVE_NODE);
    look_up("5:50", &lookup);

    assert_boxes(lookup.files, "[0:20]");
    assert_boxes(lookup.remote, "[30:40]");
    assert_int_equal(lookup.held->len, 1);
    assert_string_equal(sw_box_text(&lookup.missing).text, "40:50");
    assert_int_equal(lookup.missing_elements, 10);

    look_up("5:15", &lookup);
    assert_boxes(lookup.fragments, "[5:10][10:15]");
    assert_int_equal(g_array_index(lookup.fragments, struct sw_fragment, 0).timestamp, 1);
    assert_int_equal(g_array_index(lookup.fragments, struct sw_fragment, 1).timestamp, 0);
}

static void
a_partial_overwrite_on_another_node_makes_a_lookup_ask_the_index(void **state)
{
    struct piece_record later = {box_of("4:6"), 2, LIVE_NODE};
    g_auto(lookup_t) lookup = {0};

    add_to_memory("0:10", 1);
    add_to_index(1, "4:6", later.timestamp, later.node);
    look_up("0:10", &lookup);
    assert_boxes(lookup.remote, ""); /* the event has not arrived */

    g_mutex_lock(&broker.lock);
    overwritten_free_memory(&ref.key, ref.version, &later);
    g_mutex_unlock(&broker.lock);
    look_up("0:10", &lookup);
    assert_boxes(lookup.fragments, "[0:4][6:10]");
    assert_boxes(lookup.remote, "[4:6]");
}

static void
without_redis_a_lookup_uses_memory_and_the_volume(void **state)
{
    g_auto(lookup_t) lookup = {0};

    add_to_volume("0:10", 1);
    add_to_memory("10:20", 2);
    add_to_index(1, "20:30", 3, LIVE_NODE);
    kill_redis();
    look_up("0:30", &lookup);
    assert_boxes(lookup.fragments, "[0:10][10:20]");
    assert_string_equal(sw_box_text(&lookup.missing).text, "20:30");
    assert_true(lookup.lacks_index);
}

static void
an_empty_redis_is_filled_again_from_the_volume(void **state)
{
    g_auto(lookup_t) lookup = {0};
    uint64_t pieces;

    add_to_volume("0:131072", 1);
    kill_redis();
    start_redis();
    assert_int_equal(index_state(), INDEX_REBUILDING);
    look_up("0:131072", &lookup);
    assert_boxes(lookup.files, "[0:65536][65536:131072]");

    assert_true(publisher_restore(&pieces, NULL));
    assert_search(1, "0:131072", "[0:65536][65536:131072]");
}

static void
a_put_that_is_not_committed_leaves_no_file(void **state)
{
    g_autofree char *directory = store_path(&ref);

    spool_destroy(write_files("0:262144", 1));
    assert_int_equal(rmdir(directory), 0);
}

#define TEST(test) cmocka_unit_test_setup(test, set_up_variable)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_search_finds_overlapping_pieces_of_any_size),
        TEST(the_memory_of_a_dead_node_is_not_found),
        TEST(an_entry_is_only_valid_for_the_version_that_it_was_signed_for),
        TEST(a_deletion_removes_only_its_versions),
        TEST(a_lookup_takes_each_region_from_the_latest_put),
        TEST(a_partial_overwrite_on_another_node_makes_a_lookup_ask_the_index),
        TEST(without_redis_a_lookup_uses_memory_and_the_volume),
        TEST(an_empty_redis_is_filled_again_from_the_volume),
        TEST(a_put_that_is_not_committed_leaves_no_file),
    };

    return cmocka_run_group_tests(tests, set_up_broker, tear_down_broker);
}
