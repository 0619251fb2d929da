#include "xlators/common/server.h"

#include "lib/base/io.h"
#include "lib/format/socket.h"

#include <sys/socket.h>

#define MAX_CONNECTIONS 128

static const struct timeval idle_time = {.tv_sec = 5};

struct sw_server {
    xlator_t *xlator;
    const struct sw_protocol *protocol;
    int listen_fd;
    pthread_t acceptor;
    pthread_mutex_t lock;
    pthread_cond_t closed;
    struct list_head connections;
    unsigned count;
};

struct connection {
    struct list_head link;
    struct sw_server *server;
    int fd;
};

static void
forget_connection(struct connection *connection)
{
    struct sw_server *server = connection->server;

    pthread_mutex_lock(&server->lock);
    list_del(&connection->link);
    server->count--;
    pthread_cond_signal(&server->closed);
    pthread_mutex_unlock(&server->lock);
    sw_close(&connection->fd);
    free(connection);
}

static void *
serve(void *argument)
{
    struct connection *connection = argument;
    const struct sw_protocol *protocol = connection->server->protocol;
    void *session = calloc(1, protocol->session_size + 1);
    void *request = calloc(1, protocol->request_size);
    void *reply = calloc(1, protocol->reply_size);

    THIS = connection->server->xlator;
    if (protocol->idle)
        (void)setsockopt(connection->fd, SOL_SOCKET, SO_RCVTIMEO, &idle_time, sizeof(idle_time));
    while (session && request && reply) {
        ssize_t length =
            TEMP_FAILURE_RETRY(recv(connection->fd, request, protocol->request_size, 0));
        if (length < 0 && errno == EAGAIN && protocol->idle) {
            protocol->idle(session);
            continue;
        }
        if (length <= 0)
            break;
        size_t size = protocol->answer(THIS, session, request, (size_t)length, reply);
        if (TEMP_FAILURE_RETRY(send(connection->fd, reply, size, MSG_NOSIGNAL)) < 0)
            break;
    }
    if (session && protocol->end)
        protocol->end(session);
    free(session);
    free(request);
    free(reply);
    forget_connection(connection);
    return NULL;
}

static void
adopt(struct sw_server *server, int fd)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    pthread_t thread;

    if (!connection) {
        close(fd);
        return;
    }
    connection->server = server;
    connection->fd = fd;
    pthread_mutex_lock(&server->lock);
    list_add(&connection->link, &server->connections);
    bool too_many = ++server->count > MAX_CONNECTIONS;
    pthread_mutex_unlock(&server->lock);
    if (too_many || gf_thread_create_detached(&thread, serve, connection, "swctl") != 0)
        forget_connection(connection);
}

static void *
accept_connections(void *argument)
{
    struct sw_server *server = argument;

    THIS = server->xlator;
    for (;;) {
        int fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
            adopt(server, fd);
        else if (errno == EINVAL)
            return NULL; /* shut down */
        else if (errno != EINTR)
            sleep(1); /* out of descriptors or memory */
    }
}

int
sw_server_start(xlator_t *this, const char *brick, const struct sw_protocol *protocol,
                struct sw_server **started)
{
    struct sw_server *server = calloc(1, sizeof(*server));
    if (!server)
        return -ENOMEM;

    server->xlator = this;
    server->protocol = protocol;
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->closed, NULL);
    INIT_LIST_HEAD(&server->connections);
    server->listen_fd = sw_socket_listen(brick, protocol->socket);
    int rc = server->listen_fd < 0 ? server->listen_fd : 0;
    if (rc == 0 && gf_thread_create(&server->acceptor, NULL, accept_connections, server, "swacc"))
        rc = -EAGAIN;
    if (rc < 0) {
        sw_close(&server->listen_fd);
        free(server);
        return rc;
    }
    *started = server;
    return 0;
}

void
sw_server_stop(struct sw_server *server)
{
    struct connection *connection;

    if (!server)
        return;
    shutdown(server->listen_fd, SHUT_RDWR);
    pthread_join(server->acceptor, NULL);
    sw_close(&server->listen_fd);

    pthread_mutex_lock(&server->lock);
    list_for_each_entry (connection, &server->connections, link)
        shutdown(connection->fd, SHUT_RDWR);
    while (server->count > 0)
        pthread_cond_wait(&server->closed, &server->lock);
    pthread_mutex_unlock(&server->lock);
    free(server);
}
