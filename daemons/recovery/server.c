/* The listening socket, and the requests of one connection. */
#include "daemons/recovery/requests.h"

#include "daemons/recovery/target_monitor.h"
#include "lib/common/server.h"

#define MAX_CONNECTIONS 4096
#define FIRST_REQUEST_NS (3 * SW_SECOND_NS)
#define IDLE_NS (15 * SW_SECOND_NS) /* clients stop reusing a connection after 10 s */

static int listen_fd = -1;
static request_handler *answer;
static struct sw_server *server;

bool
server_bind(const char *host, int port, GError **error)
{
    listen_fd = sw_channel_listen(host, &(unsigned){(unsigned)port});
    return listen_fd >= 0 ||
           sw_fail(error, "cannot listen on %s:%d: %s", host, port, g_strerror(-listen_fd));
}

static void
warn_of_bad_key(void)
{
    static _Atomic uint64_t warned_ns;

    if (!warned_ns || sw_now_ns() - warned_ns > 60 * SW_SECOND_NS) {
        warned_ns = sw_now_ns();
        g_warning("refused a request that was not signed with the volume's key");
    }
}

static void
serve(int fd, void *unused)
{
    struct sw_key_bytes key = target_monitor_key();
    struct sw_channel channel;
    int rc = sw_channel_accept(&channel, fd, &key);

    for (uint64_t timeout_ns = FIRST_REQUEST_NS; rc == 0; timeout_ns = IDLE_NS) {
        g_autoptr(json_t) request = NULL;

        rc = sw_channel_receive(&channel, timeout_ns, &request);
        g_autoptr(json_t) reply = rc == 0 ? answer(request) : NULL;
        /* A request may have failed only because the daemon is stopping. With no reply, the client
         * repeats it to the next daemon. */
        rc = rc < 0 ? rc : recoverd_is_stopping() ? -ECANCELED : sw_channel_send(&channel, reply);
    }
    if (rc == -EACCES || rc == -EPROTONOSUPPORT)
        warn_of_bad_key();
}

void
server_start(request_handler *handler)
{
    answer = handler;
    int rc = sw_server_start(sw_steal(&listen_fd),
                             (struct sw_service){"request", MAX_CONNECTIONS, serve}, &server);
    if (rc < 0)
        g_error("cannot accept connections: %s", g_strerror(-rc));
}

void
server_stop(void)
{
    g_clear_pointer(&server, sw_server_stop);
}
