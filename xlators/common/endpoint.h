/* A translator's end of its socket: one thread for each of the daemon's connections. */
#ifndef SW_XLATORS_COMMON_ENDPOINT_H
#define SW_XLATORS_COMMON_ENDPOINT_H

#include "lib/common/server.h"
#include "xlators/common/gluster.h"

/* Each connection has a zeroed session, and buffers, of these sizes. */
struct sw_protocol {
    const char *socket;
    size_t session_size;
    size_t request_size;
    size_t reply_size;

    /* May block. Returns the length of the reply. */
    size_t (*answer)(xlator_t *this, void *session, const void *request, size_t length,
                     void *reply);
    void (*idle)(void *session); /* every few seconds without a request; or NULL */
    void (*end)(void *session);  /* or NULL */
};

struct sw_endpoint {
    xlator_t *xlator;
    const struct sw_protocol *protocol;
    struct sw_server *server;
};

int sw_endpoint_start(xlator_t *this, const char *brick, const struct sw_protocol *protocol,
                      struct sw_endpoint *endpoint);

/* Closes the connections and waits for their threads, if it has been started. */
void sw_endpoint_stop(struct sw_endpoint *endpoint);

#endif
