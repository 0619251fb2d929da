#include "lib/resilience/protocol.h"

#include "lib/common/ipc.h"

int
sw_message_call(int fd, struct sw_message *message, void *payload)
{
    size_t sent_bytes = message->op == SW_MSG_ANSWER ? message->length : 0;

    message->version = SW_MESSAGE_VERSION;
    ssize_t received =
        sw_ipc_call(fd, SW_IPC_MESSAGE(message, sizeof(*message), payload, sent_bytes),
                    SW_IPC_MESSAGE(message, sizeof(*message), payload, message->length));
    if (received < 0)
        return (int)received;
    if (message->version != SW_MESSAGE_VERSION ||
        (size_t)received !=
            sizeof(*message) + (sw_reply_has_payload(message) ? message->length : 0))
        return -EPROTO;
    return message->error;
}
