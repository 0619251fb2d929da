#include "daemons/spillwayd/aides.h"

#include "daemons/spillwayd/arranger/arranger.h"
#include "daemons/spillwayd/coder/coder.h"
#include "daemons/spillwayd/hand.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/format/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

static struct kind {
    const char *register_directory;
    const char *translator_socket;
    const char *own_socket;
    const char *flag;
    GHashTable *hands; /* by brick */
} kinds[AIDE_KINDS] = {
    [AIDE_CODER] = {SW_RUN_CODERS, SW_RESILIENCE_SOCKET, CODER_SOCKET, "--coder"},
    [AIDE_ARRANGER] = {SW_RUN_ARRANGERS, SW_LAYOUT_SOCKET, ARRANGER_SOCKET, "--arranger"},
};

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
list_bricks(const struct kind *kind)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    (void)sw_each_name(AT_FDCWD, kind->register_directory, add_brick, paths);
    return paths;
}

static void
tend(gpointer brick, gpointer unused, gpointer context)
{
    const struct kind *kind = context;
    struct hand *hand = g_hash_table_lookup(kind->hands, brick);

    if (!hand)
        g_hash_table_insert(kind->hands, g_strdup(brick), hand = g_new0(struct hand, 1));
    if (hand->pid && poll(&(struct pollfd){.fd = hand->fd}, 1, 0) <= 0)
        return;
    hand_stop(hand);

    SW_AUTO_FD fd = sw_socket_connect(brick, kind->translator_socket);
    if (fd >= 0) {
        throttle_add_device(brick);
        (void)hand_spawn(hand, kind->flag, brick);
    }
}

void
aides_tend(void)
{
    for (struct kind *kind = kinds; kind < kinds + AIDE_KINDS; kind++) {
        g_autoptr(GHashTable) bricks = list_bricks(kind);

        if (!kind->hands)
            kind->hands = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_foreach(bricks, tend, kind);
    }
}

json_t *
aides_ask(enum aide kind, const json_t *request)
{
    g_autoptr(GHashTable) bricks = list_bricks(&kinds[kind]);
    json_t *answers = json_array();
    GHashTableIter iterator;
    gpointer brick;

    g_hash_table_iter_init(&iterator, bricks);
    while (g_hash_table_iter_next(&iterator, &brick, NULL)) {
        SW_AUTO_FD fd = sw_socket_connect(brick, kinds[kind].own_socket);
        g_autoptr(json_t) answer =
            fd >= 0 && sw_rpc_send(fd, request) == 0 ? sw_rpc_receive(fd) : NULL;

        if (json_object_size(answer) > 0)
            json_array_append(answers, answer);
    }
    return answers;
}

void
aide_serve(enum aide kind, const char *brick, json_t *(*answer)(const json_t *request))
{
    int listen_fd = sw_socket_listen(brick, kinds[kind].own_socket);

    if (listen_fd < 0) {
        g_warning("%s: its %s cannot listen: %s", brick, kinds[kind].own_socket,
                  g_strerror(-listen_fd));
        return;
    }
    for (;;) {
        SW_AUTO_FD fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
        g_autoptr(json_t) request = fd < 0 ? NULL : sw_rpc_receive(fd);
        g_autoptr(json_t) reply = request ? answer(request) : NULL;

        if (reply)
            (void)sw_rpc_send(fd, reply);
    }
}
