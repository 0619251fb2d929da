#include "daemons/spillwayd/listener.h"

#include "daemons/spillwayd/daemon.h"
#include "daemons/spillwayd/service.h"
#include "lib/admin/redis.h"
#include "lib/base/io.h"

#include <glib-unix.h>
#include <sys/socket.h>

#define MAX_REQUESTS 32 /* of each transport at a time; the rest wait */

static GThreadPool *socket_pool;
static GThreadPool *redis_pool;
static GThread *redis_thread;

static void
serve_socket(gpointer fd_plus_one, gpointer unused)
{
    SW_AUTO_FD fd = GPOINTER_TO_INT(fd_plus_one) - 1;
    g_autoptr(json_t) request = sw_rpc_receive(fd);
    g_autoptr(json_t) reply = service_answer(request);

    (void)sw_rpc_send(fd, reply);
}

static gboolean
on_connection(gint listen_fd, GIOCondition condition, gpointer unused)
{
    int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0)
        g_thread_pool_push(socket_pool, GINT_TO_POINTER(fd + 1), NULL);
    return G_SOURCE_CONTINUE;
}

static void
serve_redis(gpointer taken, gpointer unused)
{
    g_autofree char *text = taken;
    g_autoptr(json_t) request = strlen(text) > SW_RPC_MAX_BYTES ? NULL : json_loads(text, 0, NULL);
    const char *id = sw_json_text(request, "reply");
    if (!g_uuid_string_is_valid(id))
        return;

    struct sw_config config = daemon_config();
    g_autoptr(json_t) reply = service_answer(request);
    g_autofree char *answer = json_dumps(reply, JSON_COMPACT);
    g_autofree char *list = g_strdup_printf(SW_REDIS_REPLY, id);
    g_autoptr(redisContext) redis = sw_redis_connect(&config, NULL);
    if (redis && answer)
        sw_redis_push(redis, list, answer);
}

static bool
is_current(const struct sw_config *config)
{
    struct sw_config current = daemon_config();

    return sw_redis_is_same(config, &current);
}

static gpointer
listen_on_redis(gpointer unused)
{
    do {
        struct sw_config config = daemon_config();
        g_autofree char *id = sw_server_id();
        g_autofree char *list = id ? g_strdup_printf(SW_REDIS_REQUESTS, id) : NULL;
        g_autoptr(redisContext) redis = id ? sw_redis_connect(&config, NULL) : NULL;
        char *text;

        while (redis && daemon_pause(0) && is_current(&config) &&
               sw_redis_pop(redis, list, &text)) {
            if (text)
                g_thread_pool_push(redis_pool, text, NULL);
        }
    } while (daemon_pause(SW_SECOND_NS / 2));
    return NULL;
}

bool
listener_start(GError **error)
{
    int fd = sw_rpc_listen();

    if (fd < 0)
        return sw_fail(error, "cannot listen on " SW_RPC_SOCKET ": %s", g_strerror(-fd));
    socket_pool = g_thread_pool_new(serve_socket, NULL, MAX_REQUESTS, FALSE, NULL);
    redis_pool = g_thread_pool_new(serve_redis, NULL, MAX_REQUESTS, FALSE, NULL);
    g_unix_fd_add(fd, G_IO_IN, on_connection, NULL);
    redis_thread = g_thread_new("requests", listen_on_redis, NULL);
    return true;
}

void
listener_stop(void)
{
    (void)unlink(SW_RPC_SOCKET);
    g_thread_join(redis_thread);
}
