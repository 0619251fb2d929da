/* A lease's connection, with and without TLS. */
#include "lib/buffer/lease/connection.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <string.h>

#define MESSAGE_BYTES (3 * SW_MIB + 7)

struct end {
    struct sw_connection connection;
    const uint8_t *key; /* NULL for no TLS */
    int rc;
};

static const uint8_t key[32] = "the key of one ticket";
static const uint8_t other_key[32] = "the key of another";

static int
await(struct sw_connection *connection, short events)
{
    return sw_ipc_wait(connection->socket, events, SW_NO_DEADLINE);
}

static gpointer
start_server(gpointer data)
{
    struct end *end = data;

    end->rc = end->key ? sw_connection_start_tls(&end->connection, &sw_tls_ops, end->key, true) : 0;
    return NULL;
}

static void
connect_ends(struct end *client, struct end *server)
{
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    client->connection = (struct sw_connection){sockets[0], await};
    server->connection = (struct sw_connection){sockets[1], await};
    GThread *thread = g_thread_new("server", start_server, server);
    if (client->key)
        client->rc = sw_connection_start_tls(&client->connection, &sw_tls_ops, client->key, false);
    g_thread_join(thread);
}

static void
close_end(struct end *end)
{
    sw_connection_end_tls(&end->connection);
    sw_close(&end->connection.socket);
}

static gpointer
echo(gpointer data)
{
    struct end *end = data;
    g_autofree char *bytes = g_malloc(MESSAGE_BYTES);

    end->rc = sw_connection_receive(&end->connection, bytes, MESSAGE_BYTES);
    if (end->rc == 0)
        end->rc = sw_connection_send(&end->connection, SW_IPC_BYTES(bytes, MESSAGE_BYTES));
    return NULL;
}

static void
messages_arrive_whole_however_they_are_split(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autofree unsigned char *sent = g_malloc(MESSAGE_BYTES);
    g_autofree unsigned char *received = g_malloc(MESSAGE_BYTES);

    fill(random, sent, MESSAGE_BYTES);
    for (int round = 0; round < 8; round++) {
        struct end client = {.key = round % 2 ? key : NULL};
        struct end server = client;
        size_t split = round < 2 ? 0 : below(random, MESSAGE_BYTES);

        connect_ends(&client, &server);
        assert_int_equal(client.rc, 0);
        GThread *thread = g_thread_new("echo", echo, &server);
        assert_int_equal(
            sw_connection_send(&client.connection,
                               SW_IPC_MESSAGE(sent, split, sent + split, MESSAGE_BYTES - split)),
            0);
        assert_int_equal(sw_connection_receive(&client.connection, received, MESSAGE_BYTES), 0);
        g_thread_join(thread);
        assert_memory_equal(sent, received, MESSAGE_BYTES);

        close_end(&server);
        assert_int_equal(sw_connection_receive(&client.connection, received, 1), -ENOTCONN);
        assert_int_equal(sw_connection_send(&client.connection, SW_IPC_BYTES(sent, 1)), -ENOTCONN);
        close_end(&client);
    }
}

static void
tls_needs_the_same_key(void **state)
{
    struct end client = {.key = key};
    struct end server = {.key = other_key};

    connect_ends(&client, &server);
    assert_int_equal(client.rc, -ENOTCONN);
    assert_int_equal(server.rc, -ENOTCONN);
    close_end(&client);
    close_end(&server);
}

static void
tls_hides_the_bytes_and_notices_a_change(void **state)
{
    static const char secret[] = "the only copy of a checkpoint";
    struct end client = {.key = key};
    struct end server = client;
    char wire[256];

    connect_ends(&client, &server);
    assert_int_equal(sw_connection_send(&client.connection, SW_IPC_BYTES(secret, sizeof(secret))),
                     0);
    ssize_t length = recv(server.connection.socket, wire, sizeof(wire), 0);
    assert_true(length > (ssize_t)sizeof(secret));
    assert_null(memmem(wire, (size_t)length, "checkpoint", strlen("checkpoint")));

    wire[length / 2] ^= 1;
    assert_int_equal(send(client.connection.socket, wire, (size_t)length, 0), length);
    assert_int_equal(sw_connection_receive(&server.connection, wire, 1), -ENOTCONN);
    close_end(&client);
    close_end(&server);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_arrive_whole_however_they_are_split),
        cmocka_unit_test(tls_needs_the_same_key),
        cmocka_unit_test(tls_hides_the_bytes_and_notices_a_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
