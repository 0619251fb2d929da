/* spillway-rdma: the launcher and its helpers. See lib/buffer/lease/rdma.h. */
#include "daemons/buffer/rdma/endpoint.h"
#include "lib/common/ipc.h"
#include "lib/common/mapping.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* UCX parses what anybody on the fabric sends it. */
static int
drop_privileges(void)
{
    const struct passwd *nobody = getpwnam("nobody");

    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    return nobody && setgroups(0, NULL) == 0 && setgid(nobody->pw_gid) == 0 &&
                   setuid(nobody->pw_uid) == 0
               ? 0
               : -EPERM;
}

static int
expose_window(struct endpoint *endpoint)
{
    struct sw_rdma_window window;
    int rc = endpoint_describe(endpoint, &window);

    rc = rc < 0
             ? rc
             : sw_ipc_send(endpoint->socket, SW_IPC_BYTES(&window, sizeof(window)), SW_NO_DEADLINE);
    return rc < 0 ? rc : endpoint_await_message(endpoint);
}

static int
receive(struct endpoint *endpoint, void *message, size_t length)
{
    int rc = endpoint_await_message(endpoint);

    return rc < 0 ? rc : sw_ipc_receive(endpoint->socket, message, length, NULL, SW_NO_DEADLINE);
}

static int
access_window(struct endpoint *endpoint)
{
    struct sw_rdma_window window;
    struct sw_rdma_copy copy;
    int32_t rc = receive(endpoint, &window, sizeof(window));

    rc = rc < 0 ? rc : endpoint_connect(endpoint, &window);
    while (sw_ipc_send(endpoint->socket, SW_IPC_BYTES(&rc, sizeof(rc)), SW_NO_DEADLINE) == 0 &&
           rc == 0 && receive(endpoint, &copy, sizeof(copy)) == 0)
        rc = endpoint_copy(endpoint, copy);
    return rc;
}

static int
help(int socket)
{
    struct sw_rdma_setup setup;
    SW_AUTO_FD memory_fd = -1;

    if (sw_ipc_receive(socket, &setup, sizeof(setup), &memory_fd, SW_NO_DEADLINE) < 0 ||
        setup.version != SW_LEASE_PROTOCOL_VERSION)
        return -EPROTO;

    struct endpoint endpoint = {socket, sw_shared_memory_map(memory_fd, SW_LEASE_WINDOW_BYTES)};
    int rc = !endpoint.memory ? -ENOMEM : setup.is_brick ? drop_privileges() : 0;
    rc = rc < 0 ? rc : endpoint_start(&endpoint, setup.any_transport);
    return rc < 0 ? rc : setup.is_brick ? expose_window(&endpoint) : access_window(&endpoint);
}

int
main(int argc, char **argv)
{
    struct sw_rdma_setup setup;
    sigset_t none;
    int socket;

    if (argc > 1 || isatty(STDIN_FILENO)) {
        (void)fputs("spillway-rdma is started by bricks and by the preload library\n", stderr);
        return 2;
    }
    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGCHLD, SIG_IGN);
    while (sw_ipc_receive(STDIN_FILENO, &setup, sizeof(setup), &socket, SW_NO_DEADLINE) == 0) {
        if (fork() == 0)
            _exit(dup2(socket, STDIN_FILENO) < 0 || help(socket) < 0);
        sw_close(&socket);
    }
    return EXIT_SUCCESS;
}
