#include "lib/buffer/lease/rdma.h"

#include "lib/common/ipc.h"
#include "lib/common/mapping.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_SETTINGS 64
#define STACK_BYTES (256 * SW_KIB)

struct launch {
    char path[PATH_MAX];
    char *settings[MAX_SETTINGS + 1];
    int socket;
};

bool
sw_rdma_has_device(void)
{
    struct dirent64 entries[2];
    SW_AUTO_FD fd = open("/dev/infiniband", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ssize_t length;

    while (fd >= 0 && (length = getdents64(fd, entries, sizeof(entries))) > 0) {
        if (memmem(entries, (size_t)length, "uverbs", strlen("uverbs")))
            return true;
    }
    return false;
}

/* The caller's libraries, preloaded ones above all, are not for the launcher. */
static void
select_settings(char **settings)
{
    size_t count = 0;

    for (char **setting = environ; setting && *setting && count < MAX_SETTINGS; setting++) {
        if (strncmp(*setting, "UCX_", strlen("UCX_")) == 0 || strstr(*setting, "SAN_OPTIONS="))
            settings[count++] = *setting;
    }
}

/* Runs in a process that shares the caller's memory, and whose end raises no SIGCHLD. */
static int
spawn_launcher(void *argument)
{
    struct launch *launch = argument;
    pid_t pid;

    return dup2(launch->socket, STDIN_FILENO) < 0 || fcntl(STDIN_FILENO, F_SETFD, 0) < 0 ||
           close_range(STDOUT_FILENO, ~0U, 0) < 0 || open("/dev/null", O_WRONLY) < 0 ||
           dup(STDOUT_FILENO) < 0 || setsid() < 0 || chdir("/") < 0 ||
           posix_spawn(&pid, launch->path, NULL, NULL, (char *[]){launch->path, NULL},
                       launch->settings) != 0;
}

static int
spawn_orphan(struct launch *launch)
{
    char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigset_t all;
    sigset_t before;
    int status = -1;

    if (stack == MAP_FAILED)
        return -ENOMEM;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = clone(spawn_launcher, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, launch);
    if (pid > 0)
        (void)waitpid(pid, &status, __WALL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    (void)munmap(stack, STACK_BYTES);
    return status == 0 ? 0 : -ENOEXEC;
}

/* Returns one end, and gives the other. */
static int
create_pair(int *other)
{
    int ends[2] = {-1, -1};
    int rc = sw_check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));

    *other = ends[1];
    return rc < 0 ? rc : ends[0];
}

int
sw_rdma_launch(void)
{
    const char *directory = secure_getenv("SPILLWAY_LIBEXEC");
    SW_AUTO_FD theirs = -1;
    SW_AUTO_FD ours = create_pair(&theirs);
    struct launch launch = {.socket = theirs};
    int rc = ours < 0 ? ours
                      : sw_format(launch.path, sizeof(launch.path), "%s/spillway-rdma",
                                  directory ? directory : SW_LIBEXEC_DIRECTORY);

    select_settings(launch.settings);
    rc = rc < 0 ? rc : spawn_orphan(&launch);
    return rc < 0 ? rc : sw_steal(&ours);
}

static int
send_with_fd(int socket, struct sw_rdma_setup setup, int fd)
{
    struct sw_ipc_message message = SW_IPC_BYTES(&setup, sizeof(setup));

    message.passed_fd = &fd;
    return sw_ipc_send(socket, message, sw_now_ns() + SW_RDMA_PATIENCE_NS);
}

int
sw_rdma_start_helper(int launcher, struct sw_rdma_setup setup, char **memory)
{
    SW_AUTO_FD theirs = -1;
    SW_AUTO_FD ours = create_pair(&theirs);
    SW_AUTO_FD memory_fd = ours < 0 ? ours : sw_shared_memory_create(SW_LEASE_WINDOW_BYTES);

    setup.version = SW_LEASE_PROTOCOL_VERSION;
    int rc = memory_fd < 0 ? memory_fd : send_with_fd(launcher, setup, theirs);
    rc = rc < 0 ? rc : send_with_fd(ours, setup, memory_fd);
    if (rc < 0)
        return rc;
    *memory = sw_shared_memory_map(memory_fd, SW_LEASE_WINDOW_BYTES);
    return *memory ? sw_steal(&ours) : -ENOMEM;
}
