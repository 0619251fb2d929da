#include "lib/buffer/lease/connection.h"

#include "lib/common/io.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

/* About as long in all as Gluster waits for a silent peer. */
#define KEEPALIVE_SECONDS 10
#define KEEPALIVE_PROBES 3

static void
set_option(int socket, int level, int name, int value)
{
    (void)setsockopt(socket, level, name, &value, sizeof(value));
}

void
sw_connection_tune_tcp(int socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

int
sw_connection_start_tls(struct sw_connection *connection, const struct sw_tls_ops *ops,
                        const uint8_t *key, bool is_server)
{
    connection->tls_ops = ops;
    connection->tls = ops->create(connection->socket, key, is_server);

    int rc = connection->tls ? 0 : -ENOMEM;
    for (short events = 0; rc == 0;) {
        rc = ops->shake_hands(connection->tls, &events);
        if (rc != -EAGAIN)
            break;
        rc = connection->wait(connection, events);
    }
    return rc;
}

void
sw_connection_end_tls(struct sw_connection *connection)
{
    if (connection->tls)
        connection->tls_ops->destroy(connection->tls);
    connection->tls = NULL;
}

/* Never blocks. Returns a count above zero, or an error; -EAGAIN comes with `events`. */
static ssize_t
move_some(struct sw_connection *connection, struct iovec *parts, size_t count, bool sends,
          short *events)
{
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = count};

    if (connection->tls)
        return connection->tls_ops->move(connection->tls, *parts, sends, events);
    *events = sends ? POLLOUT : POLLIN;
    ssize_t moved = sends ? sendmsg(connection->socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL)
                          : recvmsg(connection->socket, &header, MSG_DONTWAIT);
    return moved > 0 ? moved : moved < 0 && errno == EAGAIN ? -EAGAIN : -ENOTCONN;
}

static int
move_all(struct sw_connection *connection, struct iovec *parts, size_t count, bool sends)
{
    int rc = 0;

    for (size_t done = 0; rc == 0;) {
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count == 0)
            break;
        *parts = (struct iovec){(char *)parts->iov_base + done, parts->iov_len - done};

        short events = 0;
        ssize_t moved = move_some(connection, parts, count, sends, &events);
        done = moved > 0 ? (size_t)moved : 0;
        rc = moved == -EAGAIN ? connection->wait(connection, events) : moved < 0 ? (int)moved : 0;
    }
    return rc;
}

int
sw_connection_send(struct sw_connection *connection, struct sw_ipc_message message)
{
    return move_all(connection, message.parts, SW_COUNT(message.parts), true);
}

int
sw_connection_receive(struct sw_connection *connection, void *buffer, size_t length)
{
    return move_all(connection, &(struct iovec){buffer, length}, 1, false);
}
