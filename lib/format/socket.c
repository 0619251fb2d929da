#include "lib/format/socket.h"

#include "lib/base/io.h"
#include "lib/format/brick.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Looking for a brick that has stopped must leave nothing in it. */
static int
find_home(const char *brick)
{
    struct sw_handle home;
    int rc = sw_format(home.path, sizeof(home.path), "%s/" SW_BRICK_HOME, brick);

    return rc < 0 ? rc : sw_check(open(home.path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static int
open_socket(const char *path, int type, bool listening)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int rc = sw_format(address.sun_path, sizeof(address.sun_path), "%s", path);
    SW_AUTO_FD fd = rc < 0 ? rc : sw_check(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;

    if (listening) {
        (void)unlink(path);
        rc = sw_check(bind(fd, (struct sockaddr *)&address, sizeof(address)));
        rc = rc < 0 ? rc : sw_check(listen(fd, SOMAXCONN));
    } else {
        rc = sw_check(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    }
    return rc < 0 ? rc : sw_steal(&fd);
}

/* A brick's path can be longer than a socket address. */
static int
open_in_brick(const char *brick, const char *name, bool listening)
{
    SW_AUTO_FD home_fd = listening ? sw_brick_open_home(brick) : find_home(brick);
    char path[64];
    int rc =
        home_fd < 0 ? home_fd : sw_format(path, sizeof(path), "/proc/self/fd/%d/%s", home_fd, name);

    return rc < 0 ? rc : open_socket(path, SOCK_SEQPACKET, listening);
}

int
sw_socket_listen(const char *brick, const char *name)
{
    return open_in_brick(brick, name, true);
}

int
sw_socket_connect(const char *brick, const char *name)
{
    return open_in_brick(brick, name, false);
}

int
sw_socket_listen_at(const char *path, int type)
{
    return open_socket(path, type, true);
}

ssize_t
sw_socket_call(int fd, const void *request, size_t length, void *reply, size_t size)
{
    if (TEMP_FAILURE_RETRY(send(fd, request, length, MSG_NOSIGNAL)) < 0)
        return -ENOTCONN;

    ssize_t received = TEMP_FAILURE_RETRY(recv(fd, reply, size, 0));
    return received > 0 ? received : -ENOTCONN;
}
