#include "daemons/spillwayd/coders.h"

#include "daemons/spillwayd/coder/coder.h"
#include "daemons/spillwayd/hand.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/format/socket.h"

#include <fcntl.h>
#include <poll.h>

static int
add_brick(int directory_fd, const char *name, void *paths)
{
    char path[SW_BRICK_PATH_MAX];

    if (sw_read_link(directory_fd, name, path, sizeof(path)) == 0)
        g_hash_table_add(paths, g_strdup(path));
    return 0;
}

/* Those that have ever had the translator since the server started. */
static GHashTable *
list_bricks(void)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    (void)sw_each_name(AT_FDCWD, SW_RUN_CODERS, add_brick, paths);
    return paths;
}

static void
tend(gpointer brick, gpointer unused, gpointer hands)
{
    struct hand *hand = g_hash_table_lookup(hands, brick);

    if (!hand)
        g_hash_table_insert(hands, g_strdup(brick), hand = g_new0(struct hand, 1));
    if (hand->pid && poll(&(struct pollfd){.fd = hand->fd}, 1, 0) <= 0)
        return;
    hand_stop(hand);

    SW_AUTO_FD fd = sw_socket_connect(brick, SW_RESILIENCE_SOCKET);
    if (fd >= 0) {
        throttle_add_device(brick);
        (void)hand_spawn(hand, "--coder", brick);
    }
}

void
coders_tend(void)
{
    static GHashTable *hands;
    g_autoptr(GHashTable) bricks = list_bricks();

    if (!hands)
        hands = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_foreach(bricks, tend, hands);
}

json_t *
coders_ask(const json_t *request)
{
    g_autoptr(GHashTable) bricks = list_bricks();
    json_t *answers = json_array();
    GHashTableIter iterator;
    gpointer brick;

    g_hash_table_iter_init(&iterator, bricks);
    while (g_hash_table_iter_next(&iterator, &brick, NULL)) {
        SW_AUTO_FD fd = sw_socket_connect(brick, CODER_SOCKET);
        g_autoptr(json_t) answer =
            fd >= 0 && sw_rpc_send(fd, request) == 0 ? sw_rpc_receive(fd) : NULL;

        if (json_object_size(answer) > 0)
            json_array_append(answers, answer);
    }
    return answers;
}
