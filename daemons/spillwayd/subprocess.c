#include "daemons/spillwayd/subprocess.h"

#include "daemons/spillwayd/throttle.h"
#include "lib/common/io.h"
#include "lib/common/ipc.h"
#include "lib/program/helper.h"

#include <signal.h>

int
subprocess_start(struct subprocess *process, const char *program, const char *brick)
{
    g_autofree char *path = sw_helper_path(program);
    char *arguments[] = {path, (char *)brick, NULL};
    g_autoptr(GError) error = NULL;
    int ends[2];

    subprocess_stop(process);
    int rc = sw_check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    if (rc < 0)
        return rc;

    SW_AUTO_FD ours = ends[0];
    SW_AUTO_FD theirs = ends[1];
    if (!g_spawn_async_with_fds(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                &process->pid, theirs, -1, -1, &error)) {
        g_warning("cannot start %s: %s", program, error->message);
        process->pid = 0;
        return -ECHILD;
    }
    throttle_add_process(process->pid);
    process->fd = sw_steal(&ours);
    return 0;
}

bool
subprocess_is_running(const struct subprocess *process)
{
    return process->pid && sw_ipc_wait(process->fd, 0, 0) < 0; /* 0 means a hang-up */
}

static void
reaped(GPid pid, gint status, gpointer unused)
{
    g_spawn_close_pid(pid);
}

void
subprocess_stop(struct subprocess *process)
{
    if (!process->pid)
        return;
    /* The main loop reaps it: a mover that is stuck on the PFS may take long to die. */
    (void)kill(process->pid, SIGKILL);
    g_child_watch_add(process->pid, reaped, NULL);
    sw_close(&process->fd);
    process->pid = 0;
}
