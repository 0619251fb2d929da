#include "xlators/tier/control.h"

#include "xlators/tier/commands.h"

#include <sys/socket.h>

#define MAX_CONNECTIONS 128

struct tier_control {
    struct tier *tier;
    int listen_fd;
    pthread_t acceptor;
    pthread_mutex_t lock;
    pthread_cond_t closed;
    struct list_head connections;
    unsigned count;
};

struct connection {
    struct list_head link;
    struct tier_control *control;
    int fd;
    struct tier_session session;
    struct sw_reply reply;
};

static void
forget_connection(struct connection *connection)
{
    struct tier_control *control = connection->control;

    pthread_mutex_lock(&control->lock);
    list_del(&connection->link);
    control->count--;
    pthread_cond_signal(&control->closed);
    pthread_mutex_unlock(&control->lock);
    sw_close(&connection->fd);
    free(connection);
}

static void *
serve(void *argument)
{
    struct connection *connection = argument;
    struct sw_reply *reply = &connection->reply;
    struct sw_request request;
    ssize_t length;

    THIS = connection->session.tier->xlator;
    while ((length = TEMP_FAILURE_RETRY(recv(connection->fd, &request, sizeof(request), 0))) > 0) {
        bool known = length == sizeof(request) && request.version == SW_CONTROL_VERSION &&
                     request.op < SW_OP_COUNT;

        reply->version = SW_CONTROL_VERSION;
        reply->error = known ? tier_command(&connection->session, &request, reply) : -EPROTO;
        size_t size = sw_reply_size(known ? request.op : SW_OP_HELLO, reply);
        if (TEMP_FAILURE_RETRY(send(connection->fd, reply, size, MSG_NOSIGNAL)) < 0)
            break;
    }
    tier_session_end(&connection->session);
    forget_connection(connection);
    return NULL;
}

static void
adopt(struct tier_control *control, int fd)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    pthread_t thread;

    if (!connection) {
        close(fd);
        return;
    }
    connection->control = control;
    connection->fd = fd;
    connection->session.tier = control->tier;
    pthread_mutex_lock(&control->lock);
    list_add(&connection->link, &control->connections);
    bool too_many = ++control->count > MAX_CONNECTIONS;
    pthread_mutex_unlock(&control->lock);
    if (too_many || gf_thread_create_detached(&thread, serve, connection, "swctl") != 0)
        forget_connection(connection);
}

static void *
accept_connections(void *argument)
{
    struct tier_control *control = argument;

    THIS = control->tier->xlator;
    for (;;) {
        int fd = accept4(control->listen_fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
            adopt(control, fd);
        else if (errno == EINVAL)
            return NULL; /* shut down */
        else if (errno != EINTR)
            sleep(1); /* out of descriptors or memory */
    }
}

int
tier_control_start(struct tier *tier)
{
    struct tier_control *control = calloc(1, sizeof(*control));
    if (!control)
        return -ENOMEM;

    control->tier = tier;
    pthread_mutex_init(&control->lock, NULL);
    pthread_cond_init(&control->closed, NULL);
    INIT_LIST_HEAD(&control->connections);
    control->listen_fd = sw_control_listen(tier->self.brick);
    int rc = control->listen_fd < 0 ? control->listen_fd : 0;
    if (rc == 0 && gf_thread_create(&control->acceptor, NULL, accept_connections, control, "swacc"))
        rc = -EAGAIN;
    if (rc < 0) {
        sw_close(&control->listen_fd);
        free(control);
        return rc;
    }
    tier->control = control;
    return 0;
}

void
tier_control_stop(struct tier *tier)
{
    struct tier_control *control = tier->control;
    struct connection *connection;

    if (!control)
        return;
    shutdown(control->listen_fd, SHUT_RDWR);
    pthread_join(control->acceptor, NULL);
    sw_close(&control->listen_fd);

    pthread_mutex_lock(&control->lock);
    list_for_each_entry (connection, &control->connections, link)
        shutdown(connection->fd, SHUT_RDWR);
    while (control->count > 0)
        pthread_cond_wait(&control->closed, &control->lock);
    pthread_mutex_unlock(&control->lock);
    free(control);
}
