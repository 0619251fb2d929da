/* A lease's socket, with or without TLS. A peer that has gone is -ENOTCONN. */
#ifndef SW_BUFFER_LEASE_CONNECTION_H
#define SW_BUFFER_LEASE_CONNECTION_H

#include "lib/buffer/lease/tls.h"
#include "lib/common/ipc.h"

struct sw_connection {
    int socket;

    /* Returns 0 once poll() reports one of the events, or an error to give up. */
    int (*wait)(struct sw_connection *connection, short events);

    const struct sw_tls_ops *tls_ops;
    struct sw_tls *tls; /* NULL without TLS */
};

/* Sends small messages at once, and notices a host that has gone. */
void sw_connection_tune_tcp(int socket);

int sw_connection_start_tls(struct sw_connection *connection, const struct sw_tls_ops *ops,
                            const uint8_t *key, bool is_server);

/* Sends nothing, and leaves the socket open. */
void sw_connection_end_tls(struct sw_connection *connection);

int sw_connection_send(struct sw_connection *connection, struct sw_ipc_message message);
int sw_connection_receive(struct sw_connection *connection, void *buffer, size_t length);

#endif
