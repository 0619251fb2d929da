#include "lib/common/server.h"

#include "lib/common/io.h"
#include "lib/common/lock.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define SHORTAGE_PAUSE_MICROSECONDS 10000

struct connection {
    LIST_ENTRY(connection) link;
    struct sw_server *server;
    int fd;
};

struct sw_server {
    struct sw_service service;
    int listen_fd;
    pthread_t acceptor;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    LIST_HEAD(, connection) connections;
    unsigned count;
    bool is_stopping;
};

static void
end_connection(struct connection *connection)
{
    struct sw_server *server = connection->server;

    pthread_mutex_lock(&server->lock);
    LIST_REMOVE(connection, link);
    server->count--;
    pthread_cond_broadcast(&server->changed);
    pthread_mutex_unlock(&server->lock);
    sw_close(&connection->fd);
    free(connection);
}

static void *
serve(void *argument)
{
    struct connection *connection = argument;
    const struct sw_service *service = &connection->server->service;

    service->serve(connection->fd, service->context);
    end_connection(connection);
    return NULL;
}

static void
begin_connection(struct sw_server *server, int fd)
{
    struct connection *connection = malloc(sizeof(*connection));
    pthread_t thread;

    if (!connection) {
        close(fd);
        return;
    }
    *connection = (struct connection){.server = server, .fd = fd};
    pthread_mutex_lock(&server->lock);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->count++;
    pthread_mutex_unlock(&server->lock);
    if (pthread_create(&thread, NULL, serve, connection) == 0)
        pthread_detach(thread);
    else
        end_connection(connection);
}

/* Returns false once the server is stopping. */
static bool
await_free_slot(struct sw_server *server)
{
    SW_LOCK_SCOPE(&server->lock);
    while (!server->is_stopping && server->count >= server->service.max_connections)
        pthread_cond_wait(&server->changed, &server->lock);
    return !server->is_stopping;
}

static void *
accept_connections(void *argument)
{
    struct sw_server *server = argument;

    /* The connections' threads inherit the name. */
    (void)pthread_setname_np(pthread_self(), server->service.thread_name);
    while (await_free_slot(server)) {
        int fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC);

        if (fd >= 0)
            begin_connection(server, fd);
        else if (errno != EINTR && errno != EINVAL) /* out of descriptors or memory */
            usleep(SHORTAGE_PAUSE_MICROSECONDS);
    }
    return NULL;
}

int
sw_server_start(int listen_fd, struct sw_service service, struct sw_server **server)
{
    struct sw_server *started = listen_fd < 0 ? NULL : malloc(sizeof(*started));
    int rc = listen_fd < 0 ? listen_fd : started ? 0 : -ENOMEM;

    if (rc == 0) {
        *started = (struct sw_server){service, listen_fd, .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .changed = PTHREAD_COND_INITIALIZER};
        rc = -pthread_create(&started->acceptor, NULL, accept_connections, started);
    }
    if (rc == 0) {
        *server = started;
        return 0;
    }
    sw_close(&listen_fd);
    free(started);
    return rc;
}

void
sw_server_stop(struct sw_server *server)
{
    struct connection *connection;

    if (!server)
        return;
    pthread_mutex_lock(&server->lock);
    server->is_stopping = true;
    pthread_cond_broadcast(&server->changed);
    pthread_mutex_unlock(&server->lock);
    shutdown(server->listen_fd, SHUT_RDWR);
    pthread_join(server->acceptor, NULL);
    sw_close(&server->listen_fd);

    pthread_mutex_lock(&server->lock);
    LIST_FOREACH(connection, &server->connections, link)
    shutdown(connection->fd, SHUT_RDWR);
    while (server->count > 0)
        pthread_cond_wait(&server->changed, &server->lock);
    pthread_mutex_unlock(&server->lock);
    free(server);
}
