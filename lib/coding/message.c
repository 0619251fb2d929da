#include "lib/coding/message.h"

#include <sys/socket.h>
#include <unistd.h>

int
sw_message_call(int fd, struct sw_message *message, void *payload)
{
    struct iovec parts[] = {{message, sizeof(*message)}, {payload, message->length}};
    struct msghdr request = {.msg_iov = parts, .msg_iovlen = message->op == SW_MSG_ANSWER ? 2 : 1};
    struct msghdr reply = {.msg_iov = parts, .msg_iovlen = 2};

    message->version = SW_MESSAGE_VERSION;
    ssize_t received = TEMP_FAILURE_RETRY(sendmsg(fd, &request, MSG_NOSIGNAL)) < 0
                           ? 0
                           : TEMP_FAILURE_RETRY(recvmsg(fd, &reply, 0));
    if (received <= 0)
        return -ENOTCONN;
    if (message->version != SW_MESSAGE_VERSION ||
        (size_t)received !=
            sizeof(*message) + (sw_reply_has_payload(message) ? message->length : 0))
        return -EPROTO;
    return message->error;
}
