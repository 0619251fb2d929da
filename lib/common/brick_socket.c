#include "lib/common/brick_socket.h"

#include "lib/common/brick.h"
#include "lib/common/io.h"

#include <fcntl.h>

/* Looking for a brick that has stopped must leave nothing in it. */
static int
find_home(const char *brick)
{
    struct sw_handle state_directory;
    int rc =
        sw_format(state_directory.path, sizeof(state_directory.path), "%s/" SW_BRICK_STATE, brick);

    return rc < 0 ? rc : sw_check(open(state_directory.path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

/* A brick's path can be longer than a socket address. */
static int
open_in_brick(const char *brick, const char *name, bool listening)
{
    SW_AUTO_FD state_fd = listening ? sw_brick_open_state(brick) : find_home(brick);
    char path[64];
    int rc = state_fd < 0 ? state_fd
                          : sw_format(path, sizeof(path), "/proc/self/fd/%d/%s", state_fd, name);

    return rc < 0 ? rc : (listening ? sw_ipc_listen : sw_ipc_connect)(path, SOCK_SEQPACKET);
}

int
sw_brick_listen(const char *brick, const char *name)
{
    return open_in_brick(brick, name, true);
}

int
sw_brick_connect(const char *brick, const char *name)
{
    return open_in_brick(brick, name, false);
}
