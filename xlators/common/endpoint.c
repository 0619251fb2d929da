#include "xlators/common/endpoint.h"

#include "lib/common/brick_socket.h"
#include "lib/common/io.h"

#define MAX_CONNECTIONS 128
#define IDLE_NS (5 * SW_SECOND_NS)

static void
serve(int fd, void *context)
{
    const struct sw_endpoint *endpoint = context;
    const struct sw_protocol *protocol = endpoint->protocol;
    void *session = calloc(1, protocol->session_size + 1);
    void *request = calloc(1, protocol->request_size);
    void *reply = calloc(1, protocol->reply_size);
    ssize_t rc = session && request && reply ? 0 : -ENOMEM;

    THIS = endpoint->xlator;
    while (rc >= 0 || rc == -ETIMEDOUT) {
        rc = sw_ipc_receive_packet(fd, SW_IPC_BYTES(request, protocol->request_size),
                                   protocol->idle ? sw_now_ns() + IDLE_NS : SW_NO_DEADLINE);
        if (rc == -ETIMEDOUT && protocol->idle) {
            protocol->idle(session);
        } else if (rc > 0) {
            size_t length = protocol->answer(THIS, session, request, (size_t)rc, reply);

            rc = sw_ipc_send(fd, SW_IPC_BYTES(reply, length), SW_NO_DEADLINE);
        }
    }
    if (session && protocol->end)
        protocol->end(session);
    free(session);
    free(request);
    free(reply);
}

int
sw_endpoint_start(xlator_t *this, const char *brick, const struct sw_protocol *protocol,
                  struct sw_endpoint *endpoint)
{
    *endpoint = (struct sw_endpoint){this, protocol};
    return sw_server_start(sw_brick_listen(brick, protocol->socket),
                           (struct sw_service){"glfs_swctl", MAX_CONNECTIONS, serve, endpoint},
                           &endpoint->server);
}

void
sw_endpoint_stop(struct sw_endpoint *endpoint)
{
    sw_server_stop(endpoint->server);
    endpoint->server = NULL;
}
