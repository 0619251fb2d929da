/* The encoder's plan for one file, on five bricks with two copies and RS(4,3). */
#include "daemons/resilience/plan.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>

#define BRICKS 5
#define CHUNK SW_CODING_CHUNK_BYTES
#define NOW_NS (100000 * SW_SECOND_NS)
#define HOUR_NS (3600 * SW_SECOND_NS)
#define PLAIN .local_bytes = CHUNK
#define CODED .coded_bytes = CHUNK, .code = {4, 3}

static struct topology topology;
static struct chunk_table table;
static struct file_entry *file;
static struct repair_window window;
static json_t *stats;

static int
set_up(void **state)
{
    encoder.brick = g_dir_make_tmp(NULL, NULL);
    encoder.id = 1;
    g_autofree char *directory = g_build_filename(encoder.brick, ".glusterfs", NULL);
    assert_int_equal(g_mkdir(directory, 0700), 0);

    topology =
        (struct topology){{{4, 3}, .cold_after_ns = 30 * SW_SECOND_NS, .mtbf_ns = 24 * HOUR_NS},
                          {BRICKS, 2},
                          .set = topology.membership.members};
    for (uint32_t i = 0; i < BRICKS; i++) {
        topology.membership.members[i] = (struct sw_member){.up = true, .status.id = i + 1};
        topology.sites[i] = (struct sw_brick_location){.id = i + 1, true, true, i, i};
    }
    window = (struct repair_window){0};
    chunk_table_init(&table);
    chunk_table_note(&table, &(struct timed_event){{sw_root_gfid, 0, SW_EVENT_FILE}});
    file = chunk_table_find(&table, sw_root_gfid);
    file->code = topology.settings.code;
    return 0;
}

static int
tear_down(void **state)
{
    const char *command[] = {"rm", "-rf", encoder.brick, NULL};

    assert_true(g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                             NULL, NULL, NULL));
    g_free((char *)encoder.brick);
    g_hash_table_unref(table.files);
    g_clear_pointer(&stats, json_decref);
    return 0;
}

/* Chunks are numbered 0, 10, 20 and so on, so that none warms another. */
static void
add(double written_seconds_ago, struct chunk chunk)
{
    struct sw_chunk_heat heat = {NOW_NS - (uint64_t)(written_seconds_ago * SW_SECOND_NS)};

    chunk.number = 10 * file->chunks->len;
    chunk.touched_ns = heat.written_ns;
    file->size = sw_chunk_start(chunk.number + 1);
    g_array_append_val(file->chunks, chunk);
    g_array_append_val(file->heats, heat);
}

static void
assert_plan(const char *expected)
{
    static const char *const names[] = {"slot", "now", "repair", "decode", "encode"};
    struct plan plan = plan_make(&table, &topology, &window, NOW_NS);
    g_autoptr(GArray) tasks = plan.tasks;
    g_autoptr(GString) text = g_string_new("");

    for (guint i = 0; i < tasks->len; i++) {
        const struct task *task = &g_array_index(tasks, struct task, i);

        g_string_append_printf(text, "%s%s %u", i ? ", " : "", names[task->kind], task->chunk);
    }
    json_decref(stats);
    stats = plan.stats;
    assert_string_equal(text->str, expected);
}

static void
cold_chunks_are_coded_the_coldest_first(void **state)
{
    add(40, (struct chunk){PLAIN});
    add(5, (struct chunk){PLAIN});
    add(90, (struct chunk){PLAIN});
    add(90, (struct chunk){CODED});
    add(90, (struct chunk){.local_bytes = CHUNK / 2}); /* its holes make coding a loss */
    add(90, (struct chunk){PLAIN, .retry_ns = NOW_NS + 1});
    assert_plan("encode 20, encode 0");
    assert_int_equal(sw_json_count(stats, "user_bytes"), 5 * CHUNK + CHUNK / 2);
    assert_int_equal(sw_json_count(stats, "stored_bytes"), 9 * CHUNK + SW_PAGE_BYTES * 343 * 4);
    assert_int_equal(sw_json_count(stats, "coded_bytes"), CHUNK);
}

static void
the_bound_codes_hot_chunks_but_none_that_is_being_written(void **state)
{
    add(0.1, (struct chunk){PLAIN});
    add(1, (struct chunk){PLAIN});
    add(2, (struct chunk){PLAIN});
    add(3, (struct chunk){PLAIN});
    assert_plan("");
    topology.settings.bound_percent = 59; /* two coded chunks give 59.9% */
    assert_plan("encode 30, encode 20");
    topology.settings.bound_percent = 74;
    assert_plan("encode 30, encode 20, encode 10");
}

static void
a_mixed_chunk_is_decoded_while_hot_and_coded_again_once_cold(void **state)
{
    add(2,
        (struct chunk){CODED, .local_bytes = SW_PAGE_BYTES, .mixed_ns = NOW_NS - 2 * SW_SECOND_NS});
    add(0, (struct chunk){CODED, .local_bytes = SW_PAGE_BYTES, .mixed_ns = NOW_NS});
    add(90, (struct chunk){CODED, .local_bytes = SW_PAGE_BYTES, .mixed_ns = 1});
    assert_plan("decode 0, encode 20");
}

static void
coded_chunks_follow_their_class(void **state)
{
    add(90, (struct chunk){CODED});
    assert_plan("");
    file->code = (struct sw_code){5, 4};
    assert_plan("encode 0");
    topology.sites[0].may_keep = false;
    assert_plan("");
    file->code = (struct sw_code){0};
    assert_plan("decode 0");
}

static void
urgent_repairs_come_first_and_lazy_ones_wait(void **state)
{
    add(90, (struct chunk){PLAIN});
    add(90, (struct chunk){CODED, .absent_shards = 1});
    add(90, (struct chunk){CODED, .absent_shards = 1, .holder_gone = true});
    add(90, (struct chunk){CODED, .misplaced = true});
    add(90, (struct chunk){CODED, .read_failed = true});
    add(90, (struct chunk){.slot_damaged = true});
    add(90, (struct chunk){CODED, .absent_shards = 2});
    assert_plan("slot 50, now 40, repair 20, repair 30, encode 0");
    assert_int_equal(sw_json_count(stats, "degraded_chunks"), 2);
    assert_int_equal(sw_json_count(stats, "misplaced_chunks"), 1);
    assert_int_equal(sw_json_count(stats, "lost_chunks"), 2);
}

static void
without_a_spare_brick_chunks_are_stranded(void **state)
{
    add(90, (struct chunk){PLAIN});
    add(90, (struct chunk){CODED, .absent_shards = 1});
    topology.settings.eager = true;
    topology.sites[4].may_keep = false;
    assert_plan("repair 10, encode 0");
    topology.sites[3].may_keep = false;
    assert_plan("");
    assert_int_equal(sw_json_count(stats, "stranded_chunks"), 1);
}

static void
lazy_repair_keeps_its_pace_across_a_restart(void **state)
{
    for (int i = 0; i < 4; i++)
        add(90, (struct chunk){CODED, .absent_shards = 1});
    assert_plan("");
    assert_int_equal(encoder_load_time("damaged-since"), window.began_ns);

    /* Three hours into the 5.4 that it takes, two of the four are due. */
    encoder_store_time("damaged-since", window.began_ns - 3 * HOUR_NS);
    window = (struct repair_window){0};
    assert_plan("repair 0, repair 10");
    chunk_table_chunk(file, 0)->absent_shards = 0;
    assert_plan("repair 10");

    for (uint32_t number = 10; number < 40; number += 10)
        chunk_table_chunk(file, number)->absent_shards = 0;
    assert_plan("");
    assert_int_equal(encoder_load_time("damaged-since"), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cold_chunks_are_coded_the_coldest_first),
        TEST(the_bound_codes_hot_chunks_but_none_that_is_being_written),
        TEST(a_mixed_chunk_is_decoded_while_hot_and_coded_again_once_cold),
        TEST(coded_chunks_follow_their_class),
        TEST(urgent_repairs_come_first_and_lazy_ones_wait),
        TEST(without_a_spare_brick_chunks_are_stranded),
        TEST(lazy_repair_keeps_its_pace_across_a_restart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
