#include "lib/staging/protocol.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int
sw_staging_send(int socket, const void *head, size_t head_length, const void *rest,
                size_t rest_length, int fd)
{
    struct iovec parts[] = {{(void *)head, head_length}, {(void *)rest, rest_length}};
    union control control = {.space = ""};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = SW_COUNT(parts)};

    if (fd >= 0) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
        if (sent <= 0)
            return -ENOTCONN;

        for (size_t i = 0; i < SW_COUNT(parts) && sent > 0; i++) {
            size_t step = sw_min((size_t)sent, parts[i].iov_len);
            parts[i] = (struct iovec){(char *)parts[i].iov_base + step, parts[i].iov_len - step};
            sent -= (ssize_t)step;
        }
        message.msg_controllen = 0;
    }
    return 0;
}

int
sw_staging_receive(int socket, void *buffer, size_t length, int *fd)
{
    if (fd)
        *fd = -1;
    for (size_t done = 0; done < length;) {
        union control control;
        struct iovec rest = {(char *)buffer + done, length - done};
        struct msghdr message = {.msg_iov = &rest,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = fd && *fd < 0 ? sizeof(control) : 0};
        ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

        if (count <= 0)
            return -ENOTCONN;
        if (fd && message.msg_controllen >= CMSG_LEN(sizeof(*fd)) &&
            control.header.cmsg_type == SCM_RIGHTS)
            memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
        done += (size_t)count;
    }
    return 0;
}
