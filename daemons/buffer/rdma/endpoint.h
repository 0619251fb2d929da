/* UCX, for one end of one lease. Failures are negative errnos; the process then ends. */
#ifndef SW_DAEMONS_BUFFER_RDMA_ENDPOINT_H
#define SW_DAEMONS_BUFFER_RDMA_ENDPOINT_H

#include "lib/buffer/lease/rdma.h"

#include <ucp/api/ucp.h>

struct endpoint {
    int socket; /* to the brick or the holder. Every wait ends if it is closed */
    char *memory;
    ucp_context_h context;
    ucp_worker_h worker;
    int events_fd;
    ucp_mem_h registration;

    /* At the holder. */
    ucp_ep_h brick;
    ucp_rkey_h key;
    uint64_t address;
    bool has_failed;
};

int endpoint_start(struct endpoint *endpoint, bool any_transport);
int endpoint_describe(struct endpoint *endpoint, struct sw_rdma_window *window);
int endpoint_connect(struct endpoint *endpoint, const struct sw_rdma_window *window);

/* Returns once the bytes are in the other end's memory, or in this one's. */
int endpoint_copy(struct endpoint *endpoint, struct sw_rdma_copy copy);

/* Serves the network until the socket can be read. */
int endpoint_await_message(struct endpoint *endpoint);

#endif
