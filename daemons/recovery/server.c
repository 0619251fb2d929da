#include "daemons/recovery/server.h"

#include "daemons/recovery/target_monitor.h"

#include <netdb.h>
#include <poll.h>

#define MAX_CONNECTIONS 4096
#define FIRST_REQUEST_NS (3 * SW_SECOND_NS)
#define IDLE_SECONDS 15 /* clients stop using a connection before that */

static int listen_fd = -1;
static answerer *answer;
static GThread *listener;
static GThreadPool *connections;
static _Atomic unsigned connection_count;

bool
server_bind(const char *host, int port, GError **error)
{
    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo *found = NULL;
    int rc = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (rc != 0)
        return sw_fail(error, "cannot resolve %s: %s", host, gai_strerror(rc));
    listen_fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool bound = listen_fd >= 0 &&
                 setsockopt(listen_fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                 bind(listen_fd, found->ai_addr, found->ai_addrlen) == 0 &&
                 listen(listen_fd, SOMAXCONN) == 0;
    int cause = errno;
    freeaddrinfo(found);
    return bound || sw_fail(error, "cannot listen on %s:%d: %s", host, port, g_strerror(cause));
}

static bool
has_more(int fd)
{
    for (int waited = 0; waited < 4 * IDLE_SECONDS && !recoverd_is_stopping(); waited++) {
        if (poll(&(struct pollfd){fd, POLLIN}, 1, 250) > 0)
            return true;
    }
    return false;
}

static void
note_stranger(void)
{
    static _Atomic uint64_t noted_ns;

    if (!noted_ns || sw_now_ns() - noted_ns > 60 * SW_SECOND_NS) {
        noted_ns = sw_now_ns();
        g_warning("refused a request that was not signed with the volume's key");
    }
}

static void
serve(gpointer item, gpointer unused)
{
    SW_AUTO_FD fd = GPOINTER_TO_INT(item) - 1;
    struct sw_key_bytes key = patrol_key();
    struct sw_channel channel;
    int rc = sw_channel_accept(&channel, fd, &key);

    for (bool first = true; rc == 0 && (first || has_more(fd)); first = false) {
        g_autoptr(json_t) request = NULL;

        rc = sw_channel_receive(&channel, FIRST_REQUEST_NS, &request);
        g_autoptr(json_t) reply = rc == 0 ? answer(request) : NULL;
        /* What fails because the daemon is stopping should be asked of the next one. */
        rc = rc < 0 ? rc : recoverd_is_stopping() ? -ECANCELED : sw_channel_send(&channel, reply);
    }
    if (rc == -EACCES || rc == -EPROTONOSUPPORT)
        note_stranger();
    connection_count--;
}

static gpointer
accept_all(gpointer unused)
{
    while (!recoverd_is_stopping()) {
        bool ready = poll(&(struct pollfd){listen_fd, POLLIN}, 1, 250) > 0;
        SW_AUTO_FD fd = ready ? accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC) : -1;

        if (fd >= 0 && connection_count < MAX_CONNECTIONS) {
            connection_count++;
            g_thread_pool_push(connections, GINT_TO_POINTER(sw_steal(&fd) + 1), NULL);
        } else if (ready) {
            recoverd_pause(10 * SW_MILLISECOND_NS);
        }
    }
    return NULL;
}

void
server_start(answerer *function)
{
    answer = function;
    connections = g_thread_pool_new(serve, NULL, -1, FALSE, NULL);
    listener = g_thread_new("listener", accept_all, NULL);
}

void
server_stop(void)
{
    g_thread_join(listener);
    sw_close(&listen_fd);
    g_thread_pool_free(connections, FALSE, TRUE);
}
