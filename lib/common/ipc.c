#include "lib/common/ipc.h"

#include "lib/common/io.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static int
open_socket(const char *path, int type, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int rc = sw_format(address.sun_path, sizeof(address.sun_path), "%s", path);
    SW_AUTO_FD fd = rc < 0 ? rc : sw_check(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;

    if (path[0] == '@')
        address.sun_path[0] = '\0';
    else if (listens)
        (void)unlink(path);
    if (listens) {
        rc = sw_check(bind(fd, (struct sockaddr *)&address, sizeof(address)));
        rc = rc < 0 ? rc : sw_check(listen(fd, SOMAXCONN));
    } else {
        rc = sw_check(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    }
    return rc < 0 ? rc : sw_steal(&fd);
}

int
sw_ipc_listen(const char *path, int type)
{
    return open_socket(path, type, true);
}

int
sw_ipc_connect(const char *path, int type)
{
    return open_socket(path, type, false);
}

int
sw_ipc_peer(int fd, struct ucred *peer)
{
    return sw_check(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}));
}

int
sw_ipc_wait(int fd, short events, uint64_t deadline_ns)
{
    int rc;

    do {
        uint64_t left_ms = sw_sub_sat(deadline_ns, sw_now_ns()) / SW_MILLISECOND_NS;

        rc = sw_check(poll(&(struct pollfd){fd, events}, 1, (int)sw_min(left_ms, INT_MAX)));
    } while (rc == -EINTR || (rc == 0 && deadline_ns == SW_NO_DEADLINE));
    return rc == 0 ? -ETIMEDOUT : rc < 0 ? rc : 0;
}

/* One call that moves some bytes. Without a deadline it blocks, which saves a call to poll. */
static ssize_t
transfer(int fd, struct msghdr *message, bool sends, uint64_t deadline_ns)
{
    int flags = deadline_ns == SW_NO_DEADLINE ? 0 : MSG_DONTWAIT;
    int rc = 0;

    while (rc == 0) {
        ssize_t count = sends ? sendmsg(fd, message, flags | MSG_NOSIGNAL)
                              : recvmsg(fd, message, flags | MSG_CMSG_CLOEXEC);
        if (count > 0)
            return count;
        rc = count < 0 && (errno == EAGAIN || errno == EINTR)
                 ? sw_ipc_wait(fd, sends ? POLLOUT : POLLIN, deadline_ns)
                 : -ENOTCONN;
    }
    return rc;
}

int
sw_ipc_send(int fd, struct sw_ipc_message message, uint64_t deadline_ns)
{
    struct iovec *parts = message.parts;
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = SW_COUNT(message.parts)};
    union control control = {.space = ""};

    if (message.passed_fd) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), message.passed_fd, sizeof(int));
        header.msg_control = &control;
        header.msg_controllen = sizeof(control);
    }
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = transfer(fd, &header, true, deadline_ns);
        if (sent < 0)
            return (int)sent;

        for (size_t i = 0; i < header.msg_iovlen && sent > 0; i++) {
            size_t step = sw_min((size_t)sent, parts[i].iov_len);

            parts[i] = (struct iovec){(char *)parts[i].iov_base + step, parts[i].iov_len - step};
            sent -= (ssize_t)step;
        }
        header.msg_controllen = 0;
    }
    return 0;
}

int
sw_ipc_receive(int fd, void *buffer, size_t length, int *passed_fd, uint64_t deadline_ns)
{
    if (passed_fd)
        *passed_fd = -1;
    for (size_t done = 0; done < length;) {
        union control control;
        struct iovec rest = {(char *)buffer + done, length - done};
        struct msghdr header = {.msg_iov = &rest,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen =
                                    passed_fd && *passed_fd < 0 ? sizeof(control) : 0};
        ssize_t count = transfer(fd, &header, false, deadline_ns);
        if (count < 0)
            return (int)count;

        if (passed_fd && header.msg_controllen >= CMSG_LEN(sizeof(int)) &&
            control.header.cmsg_type == SCM_RIGHTS)
            memcpy(passed_fd, CMSG_DATA(&control.header), sizeof(int));
        done += (size_t)count;
    }
    return 0;
}

ssize_t
sw_ipc_receive_packet(int fd, struct sw_ipc_message into, uint64_t deadline_ns)
{
    struct msghdr header = {.msg_iov = into.parts, .msg_iovlen = SW_COUNT(into.parts)};

    return transfer(fd, &header, false, deadline_ns);
}

ssize_t
sw_ipc_call(int fd, struct sw_ipc_message request, struct sw_ipc_message reply)
{
    int rc = sw_ipc_send(fd, request, SW_NO_DEADLINE);

    return rc < 0 ? rc : sw_ipc_receive_packet(fd, reply, SW_NO_DEADLINE);
}

int
sw_ipc_listen_tcp(const struct sockaddr *address, socklen_t length)
{
    SW_AUTO_FD fd = sw_check(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    int rc =
        fd < 0 ? fd : sw_check(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));

    rc = rc < 0 ? rc : sw_check(bind(fd, address, length));
    rc = rc < 0 ? rc : sw_check(listen(fd, SOMAXCONN));
    return rc < 0 ? rc : sw_steal(&fd);
}
