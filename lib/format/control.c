#include "lib/format/control.h"

#include "lib/base/io.h"
#include "lib/format/socket.h"

#include <stdlib.h>
#include <string.h>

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
sw_control_connect(const char *brick)
{
    return sw_socket_connect(brick, SW_CONTROL_SOCKET);
}

static int
call(int fd, struct sw_request *request, size_t request_length, struct sw_reply *reply)
{
    request->version = SW_CONTROL_VERSION;
    ssize_t length = sw_socket_call(fd, request, request_length, reply, sizeof(*reply));
    if (length < 0)
        return (int)length;
    if (reply->version != SW_CONTROL_VERSION || (size_t)length != sw_reply_size(request->op, reply))
        return -EPROTO;
    return reply->error;
}

int
sw_control_call(int fd, struct sw_request request, struct sw_reply *reply)
{
    return call(fd, &request, sizeof(request), reply);
}

int
sw_control_send(int fd, struct sw_request request, const void *payload, size_t length)
{
    struct sw_reply reply;
    struct sw_request *message = malloc(sizeof(request) + length);
    if (!message)
        return -ENOMEM;

    *message = request;
    memcpy(message + 1, payload, length);
    int rc = call(fd, message, sizeof(request) + length, &reply);
    free(message);
    return rc;
}
