#include "lib/buffer/tier_protocol.h"

#include "lib/common/brick_socket.h"
#include "lib/common/io.h"

size_t
sw_reply_size(enum sw_op op, const struct sw_reply *reply)
{
    size_t header = offsetof(struct sw_reply, hello);

    if (reply->error != 0)
        return header;
    if (op == SW_OP_POLL)
        return header + offsetof(struct sw_poll, files) +
               reply->poll.count * sizeof(struct sw_file_info);
    return header + sizeof(struct sw_hello); /* the largest of the rest */
}

int
sw_tier_connect(const char *brick)
{
    return sw_brick_connect(brick, SW_TIER_SOCKET);
}

static int
call(int fd, struct sw_request *request, const void *payload, size_t payload_bytes,
     struct sw_reply *reply)
{
    request->version = SW_TIER_PROTOCOL_VERSION;
    ssize_t length =
        sw_ipc_call(fd, SW_IPC_MESSAGE(request, sizeof(*request), payload, payload_bytes),
                    SW_IPC_BYTES(reply, sizeof(*reply)));
    if (length < 0)
        return (int)length;
    if (reply->version != SW_TIER_PROTOCOL_VERSION ||
        (size_t)length != sw_reply_size(request->op, reply))
        return -EPROTO;
    return reply->error;
}

int
sw_tier_call(int fd, struct sw_request request, struct sw_reply *reply)
{
    return call(fd, &request, NULL, 0, reply);
}

int
sw_tier_send(int fd, struct sw_request request, const void *payload, size_t length)
{
    struct sw_reply reply;

    return call(fd, &request, payload, length, &reply);
}
