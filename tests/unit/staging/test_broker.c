/* A whole broker with its threads, used through the library over its socket. */
#include "daemons/staging/requests/session.h"
#include "lib/common/ipc.h"
#include "tests/unit/staging/fixture.h"

#include <glob.h>
#include <inttypes.h>

#define NAME "a"
#define QUARTER "0:262144" /* of the broker's memory */

static spillway_staging *staging;

static bool
is_subscribed(void)
{
    g_autoptr(redisReply) reply = index_command("PUBSUB NUMSUB %sevents", index_prefix());

    return reply && reply->element[1]->integer == 1;
}

static int
start_broker(void **state)
{
    (void)set_up_broker(state);
    g_setenv("SPILLWAY_STAGING_SOCKET", broker.config.staging_socket, TRUE);
    g_unsetenv("SPILLWAY_STAGING_GROUP");
    assert_true(broker_start(NULL));
    EVENTUALLY(index_state() == INDEX_COMPLETE && is_subscribed());
    return 0;
}

static uint64_t
status_count(const char *member)
{
    g_autoptr(json_t) status = broker_describe();

    return sw_json_count(status, member);
}

static int
attach(void **state)
{
    return spillway_staging_attach("test", &staging);
}

/* Every test also shows that deleting and detaching frees all memory. */
static int
delete_and_detach(void **state)
{
    int rc = broker.stopping ? 0 : spillway_staging_delete(staging, NAME, SPILLWAY_ALL_VERSIONS);

    g_clear_pointer(&staging, spillway_staging_detach);
    EVENTUALLY(broker.stopping || status_count("used_bytes") == 0);
    return rc;
}

/* Puts a box in which every byte has the value. */
static int
put(uint64_t version, const char *text, char value, unsigned flags)
{
    struct spillway_box box = box_of(text);
    g_autofree char *data = g_strnfill(sw_box_elements(&box), value);

    return spillway_staging_put(staging, NAME, version, SPILLWAY_UINT8, &box, data, flags);
}

/* Returns the box's bytes as a string, or else the error message. */
static char *
get(spillway_staging *client, uint64_t version, struct spillway_box box, int64_t timeout_ms)
{
    g_autofree char *data = g_malloc0(sw_box_elements(&box) + 1);
    int rc = spillway_staging_get(client, NAME, version, SPILLWAY_UINT8, &box, data, timeout_ms);

    return rc == 0 ? g_steal_pointer(&data) : g_strdup(spillway_staging_error());
}

static void
assert_get(uint64_t version, const char *box, const char *expected)
{
    g_autofree char *found = get(staging, version, box_of(box), 0);

    assert_string_equal(found, expected);
}

/* The versions, with a * after each that is wholly in the volume. */
static void
assert_versions(const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree struct spillway_entry *entries = NULL;
    size_t count;

    assert_int_equal(spillway_staging_list(staging, NAME, SPILLWAY_ALL_VERSIONS, &entries, &count),
                     0);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%s%" PRIu64 "%s", i ? " " : "", entries[i].version,
                               entries[i].durable_bytes == entries[i].bytes ? "*" : "");
    assert_string_equal(text->str, expected);
}

/* Counts the paths under the variable's directory that match. */
static size_t
count_files(const char *pattern)
{
    g_autofree char *path =
        g_strdup_printf("%s/staging/%u/" NAME "/%s", broker.mount, getegid(), pattern);
    glob_t found;
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;

    globfree(&found);
    return count;
}

static void
a_get_assembles_its_box_from_memory_and_files(void **state)
{
    assert_int_equal(put(0, "0:2,0:4", 'a', 0), 0);
    assert_int_equal(put(0, "2:4,0:4", 'b', SPILLWAY_DURABLE), 0);
    assert_int_equal(put(0, "1:3,2:3", 'c', 0), 0);
    assert_get(0, "0:4,1:4", "aaaacabcbbbb");
    assert_get(0, "3:6,0:2", "version 0 of a is missing [4:6,0:2]");
    assert_get(0, "0:4", "a has 2 dimensions, not 1");
}

static void
a_view_keeps_its_memory_after_a_deletion(void **state)
{
    struct spillway_box box = box_of("0:4");
    const struct spillway_view *view;

    assert_int_equal(put(0, "0:4", 'a', 0), 0);
    assert_int_equal(spillway_staging_view(staging, NAME, 0, SPILLWAY_UINT8, &box, 0, &view), 0);
    assert_int_equal(spillway_staging_delete(staging, NAME, 0), 0);
    for (uint64_t version = 1; version <= 3; version++)
        assert_int_equal(put(version, "0:4", 'b', 0), 0);
    assert_false(view->is_copy);
    assert_memory_equal(view->data, "aaaa", 4);
}

static void
an_overwritten_piece_leaves_memory(void **state)
{
    assert_int_equal(put(0, "0:4", 'a', 0), 0);
    assert_int_equal(put(0, "4:8", 'b', 0), 0);
    assert_int_equal(put(0, "0:6", 'c', 0), 0);
    assert_int_equal(status_count("pieces"), 2);
    assert_get(0, "0:8", "ccccccbb");
}

static void
an_overwritten_file_is_removed_once_its_replacements_are_files(void **state)
{
    assert_int_equal(put(0, "1:9", 'a', SPILLWAY_DURABLE), 0);
    assert_int_equal(put(0, "0:5", 'b', 0), 0);
    assert_int_equal(count_files("0/*-1.npy"), 1);
    assert_int_equal(put(0, "5:9", 'c', 0), 0);
    EVENTUALLY(count_files("0/*-1.npy") == 0);
    assert_int_equal(count_files("0/*-[05].npy"), 2);
    assert_get(0, "0:9", "bbbbbcccc");
}

static gpointer
get_when_whole(gpointer client)
{
    return get(client, 1, (struct spillway_box){1, {0}, {4}}, 60000);
}

static void
a_get_waits_until_its_box_is_whole(void **state)
{
    spillway_staging *reader;

    assert_int_equal(spillway_staging_attach("reader", &reader), 0);
    GThread *thread = g_thread_new("reader", get_when_whole, reader);
    assert_int_equal(put(1, "0:2", 'a', 0), 0);
    assert_get(1, "0:4", "version 1 of a is missing [2:4]");
    assert_int_equal(put(1, "2:4", 'b', 0), 0);

    g_autofree char *found = g_thread_join(thread);
    spillway_staging_detach(reader);
    assert_string_equal(found, "aabb");
}

static void
a_subscription_reports_whole_versions_in_order(void **state)
{
    struct spillway_box box = box_of("0:4");
    spillway_subscription *subscription;
    uint64_t version;

    assert_int_equal(put(7, "0:4", 'a', 0), 0);
    assert_int_equal(put(2, "0:3", 'a', 0), 0);
    assert_int_equal(put(5, "0:4", 'a', 0), 0);
    assert_int_equal(spillway_staging_subscribe(staging, NAME, &box, 0, &subscription), 0);
    for (uint64_t expected = 5; expected <= 7; expected += 2) {
        assert_int_equal(spillway_staging_next(subscription, 0, &version), 0);
        assert_int_equal(version, expected);
    }
    assert_int_equal(spillway_staging_next(subscription, 0, &version), -ENOENT);
}

static void
retention_keeps_the_newest_versions(void **state)
{
    assert_int_equal(spillway_staging_retain(staging, NAME, 2), 0);
    for (uint64_t version = 0; version < 5; version++)
        assert_int_equal(put(version, "0:4", 'a', 0), 0);
    assert_versions("3 4");
    assert_int_equal(put(2, "0:4", 'a', 0), -ESTALE);
}

static void
a_retention_of_one_keeps_a_version_until_the_next_is_as_large(void **state)
{
    assert_int_equal(spillway_staging_retain(staging, NAME, 1), 0);
    assert_int_equal(put(0, "0:4", 'a', 0), 0);
    assert_int_equal(put(1, "0:3", 'b', 0), 0);
    assert_versions("0 1");
    assert_int_equal(put(1, "3:4", 'b', 0), 0);
    assert_versions("1");
}

static void
retention_spares_the_last_durable_version(void **state)
{
    assert_int_equal(spillway_staging_retain(staging, NAME, 2), 0);
    for (uint64_t version = 0; version < 4; version++)
        assert_int_equal(put(version, "0:4", 'a', version == 0 ? SPILLWAY_DURABLE : 0), 0);
    assert_versions("0* 2 3");
    assert_int_equal(put(4, "0:4", 'a', SPILLWAY_DURABLE), 0);
    assert_versions("3 4*");
    EVENTUALLY(count_files("0") == 0);
}

static void
a_full_memory_spills_what_has_been_read_and_then_the_oldest(void **state)
{
    for (uint64_t version = 0; version < 4; version++)
        assert_int_equal(put(version, QUARTER, (char)('a' + version), 0), 0);
    assert_get(2, "0:1", "c");
    assert_versions("0 1 2 3");

    assert_int_equal(put(4, QUARTER, 'e', 0), 0);
    assert_versions("0 1 2* 3 4");
    assert_int_equal(put(5, QUARTER, 'f', 0), 0);
    assert_versions("0* 1 2* 3 4 5");
    assert_int_equal(count_files("2/*.npy"), 4);
    assert_get(2, "65535:65537", "cc");
}

static void
a_put_that_is_larger_than_the_memory_goes_to_the_volume(void **state)
{
    assert_int_equal(put(0, "0:2097152", 'a', 0), 0);
    assert_int_equal(count_files("0/*.npy"), 32);
    assert_int_equal(count_files("0/.durable"), 0);
    assert_get(0, "2097150:2097152", "aa");
}

static void
persist_writes_the_version_as_one_file(void **state)
{
    g_autofree char *path = NULL;
    g_autofree char *content = NULL;
    size_t length;

    assert_int_equal(put(3, "0:2", 'a', 0), 0);
    assert_int_equal(put(3, "2:4", 'b', 0), 0);
    assert_int_equal(spillway_staging_persist(staging, NAME, 3, &path), 0);
    assert_true(g_file_get_contents(path, &content, &length, NULL));
    assert_string_equal(content + length - 5, "\naabb");
    assert_versions("3*");
}

static void
a_request_before_attaching_is_refused(void **state)
{
    struct sw_staging_request request = {SW_STAGING_PROTOCOL, SW_STAGE_STATUS};
    struct sw_staging_reply reply;
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    SW_AUTO_FD client = pair[0];
    SW_AUTO_FD server = pair[1];
    assert_int_equal(sw_ipc_send(client, SW_IPC_BYTES(&request, sizeof(request)), SW_NO_DEADLINE),
                     0);
    assert_int_equal(shutdown(client, SHUT_WR), 0);
    session_serve(server, NULL);
    assert_int_equal(sw_ipc_receive(client, &reply, sizeof(reply), NULL, SW_NO_DEADLINE), 0);
    assert_int_equal(reply.error, -EINVAL);
}

static void
stopping_writes_the_memory_to_the_volume(void **state)
{
    assert_int_equal(put(0, "0:4", 'a', 0), 0);
    assert_int_equal(count_files("0/*.npy"), 0);
    assert_true(broker_stop(NULL));
    assert_int_equal(count_files("0/*.npy"), 1);
    assert_int_equal(put(1, "0:4", 'a', 0), -ENOTCONN);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, attach, delete_and_detach)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_get_assembles_its_box_from_memory_and_files),
        TEST(a_view_keeps_its_memory_after_a_deletion),
        TEST(an_overwritten_piece_leaves_memory),
        TEST(an_overwritten_file_is_removed_once_its_replacements_are_files),
        TEST(a_get_waits_until_its_box_is_whole),
        TEST(a_subscription_reports_whole_versions_in_order),
        TEST(retention_keeps_the_newest_versions),
        TEST(a_retention_of_one_keeps_a_version_until_the_next_is_as_large),
        TEST(retention_spares_the_last_durable_version),
        TEST(a_full_memory_spills_what_has_been_read_and_then_the_oldest),
        TEST(a_put_that_is_larger_than_the_memory_goes_to_the_volume),
        TEST(persist_writes_the_version_as_one_file),
        TEST(a_request_before_attaching_is_refused),
        TEST(stopping_writes_the_memory_to_the_volume), /* last: a broker cannot start again */
    };

    return cmocka_run_group_tests(tests, start_broker, tear_down_broker);
}
