#include "daemons/spillwayd/supervisor.h"

#include "daemons/spillwayd/subprocess.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/brick_socket.h"
#include "lib/common/io.h"
#include "lib/layout/protocol.h"
#include "lib/program/foreach.h"
#include "lib/resilience/protocol.h"

#include <fcntl.h>

static struct kind {
    const char *brick_links;
    const char *translator_socket;
    const char *own_socket; /* for its status, if it has any */
    const char *program;
    GHashTable *processes; /* by brick */
} kinds[SW_HELPER_COUNT] = {
    [SW_HELPER_ENCODER] = {SW_RUN_ENCODERS, SW_RESILIENCE_SOCKET, SW_ENCODER_SOCKET,
                           "spillway-encoder"},
    [SW_HELPER_LAYOUT_BUILDER] = {SW_RUN_LAYOUT_BUILDERS, SW_LAYOUT_SOCKET,
                                  SW_LAYOUT_BUILDER_SOCKET, "spillway-layout"},
    [SW_HELPER_IMPORTER] = {SW_RUN_BRICKS, SW_TIER_SOCKET, NULL, "spillway-importer"},
};

static int
add_brick(int directory_fd, const char *name, void *paths)
{
    char path[SW_BRICK_PATH_MAX];

    if (sw_read_link(directory_fd, name, path, sizeof(path)) == 0)
        g_hash_table_add(paths, g_strdup(path));
    return 0;
}

/* The bricks that have loaded the translator at any time since the server booted. */
static GHashTable *
list_bricks(const struct kind *kind)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    (void)sw_each_name(AT_FDCWD, kind->brick_links, add_brick, paths);
    return paths;
}

static void
ensure_running(gpointer brick, gpointer unused, gpointer context)
{
    const struct kind *kind = context;
    struct subprocess *process = g_hash_table_lookup(kind->processes, brick);

    if (!process)
        g_hash_table_insert(kind->processes, g_strdup(brick),
                            process = g_new0(struct subprocess, 1));
    if (subprocess_is_running(process))
        return;
    subprocess_stop(process);

    SW_AUTO_FD fd = sw_brick_connect(brick, kind->translator_socket);
    if (fd >= 0) {
        throttle_add_device(brick);
        (void)subprocess_start(process, kind->program, brick);
    }
}

void
supervisor_start_helpers(void)
{
    for (struct kind *kind = kinds; kind < kinds + SW_HELPER_COUNT; kind++) {
        g_autoptr(GHashTable) bricks = list_bricks(kind);

        if (!kind->processes)
            kind->processes = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_foreach(bricks, ensure_running, kind);
    }
}

json_t *
supervisor_ask_helpers(enum sw_helper kind, const json_t *request)
{
    g_autoptr(GHashTable) bricks = list_bricks(&kinds[kind]);
    json_t *answers = json_array();

    SW_FOREACH_KEY (const char, brick, bricks) {
        SW_AUTO_FD fd = sw_brick_connect(brick, kinds[kind].own_socket);
        g_autoptr(json_t) answer =
            fd >= 0 && sw_rpc_send(fd, request) == 0 ? sw_rpc_receive(fd) : NULL;

        if (json_object_size(answer) > 0)
            json_array_append(answers, answer);
    }
    return answers;
}
