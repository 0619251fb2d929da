#include "lib/buffer/import_protocol.h"

#include "lib/common/brick_socket.h"
#include "lib/common/io.h"

int
sw_import_call(const char *brick, struct sw_import_request request, uint64_t deadline_ns)
{
    SW_AUTO_FD fd = sw_brick_connect(brick, SW_IMPORTER_SOCKET);
    int32_t result = 0;

    request.version = SW_IMPORT_PROTOCOL_VERSION;
    ssize_t length =
        fd < 0 ? -ENOTCONN : sw_ipc_send(fd, SW_IPC_BYTES(&request, sizeof(request)), deadline_ns);
    if (length == 0)
        length = sw_ipc_receive_packet(fd, SW_IPC_BYTES(&result, sizeof(result)), deadline_ns);
    if (length == sizeof(result))
        return result;
    return length == -ETIMEDOUT ? -ETIMEDOUT : -ESRCH;
}
