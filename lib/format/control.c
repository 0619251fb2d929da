#include "lib/format/control.h"

#include "lib/base/io.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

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

static int
open_socket(const char *brick, bool listening)
{
    char home[SW_BRICK_PATH_MAX + sizeof(SW_BRICK_HOME) + 1];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int rc = sw_format(home, sizeof(home), "%s/" SW_BRICK_HOME, brick);
    if (rc < 0)
        return rc;

    SW_AUTO_FD home_fd = sw_check(open(home, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (home_fd < 0)
        return home_fd;
    SW_AUTO_FD fd = sw_check(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;

    /* A brick's path can be longer than a socket address. */
    (void)sw_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/control",
                    home_fd);
    if (listening) {
        (void)unlink(address.sun_path);
        rc = sw_check(bind(fd, (struct sockaddr *)&address, sizeof(address)));
        rc = rc < 0 ? rc : sw_check(listen(fd, SOMAXCONN));
    } else {
        rc = sw_check(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    }
    return rc < 0 ? rc : sw_steal(&fd);
}

int
sw_control_listen(const char *brick)
{
    return open_socket(brick, true);
}

int
sw_control_connect(const char *brick)
{
    return open_socket(brick, false);
}

int
sw_control_call(int fd, struct sw_request request, struct sw_reply *reply)
{
    request.version = SW_CONTROL_VERSION;
    if (TEMP_FAILURE_RETRY(send(fd, &request, sizeof(request), MSG_NOSIGNAL)) < 0)
        return -ENOTCONN;

    ssize_t length = TEMP_FAILURE_RETRY(recv(fd, reply, sizeof(*reply), 0));
    if (length <= 0)
        return -ENOTCONN;
    if (reply->version != SW_CONTROL_VERSION || (size_t)length != sw_reply_size(request.op, reply))
        return -EPROTO;
    return reply->error;
}
