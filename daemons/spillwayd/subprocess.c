#include "daemons/spillwayd/subprocess.h"
#include "lib/common/ipc.h"
#include "lib/program/helper.h"

#include "daemons/spillwayd/throttle.h"

#include <signal.h>
#include <sys/socket.h>

int
hand_spawn(struct hand *hand, const char *program, const char *brick)
{
    g_autofree char *path = sw_helper_path(program);
    char *arguments[] = {path, (char *)brick, NULL};
    g_autoptr(GError) error = NULL;
    int ends[2];
    int rc = sw_check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    if (rc < 0)
        return rc;

    SW_AUTO_FD ours = ends[0];
    SW_AUTO_FD theirs = ends[1];
    if (!g_spawn_async_with_fds(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                &hand->pid, theirs, -1, -1, &error)) {
        g_warning("cannot start %s: %s", program, error->message);
        hand->pid = 0;
        return -ECHILD;
    }
    throttle_add_process(hand->pid);
    hand->fd = sw_steal(&ours);
    return 0;
}

int
hand_start(struct hand *hand, const char *brick)
{
    if (hand->pid &&
        sw_ipc_send(hand->fd, SW_IPC_BYTES(&hand->move_request, sizeof(hand->move_request)),
                    SW_NO_DEADLINE) >= 0)
        return 0;
    hand_stop(hand);
    int rc = hand_spawn(hand, "spillway-mover", brick);
    if (rc == 0 &&
        sw_ipc_send(hand->fd, SW_IPC_BYTES(&hand->move_request, sizeof(hand->move_request)),
                    SW_NO_DEADLINE) < 0)
        rc = -ECHILD;
    return rc;
}

struct report
hand_read(struct hand *hand)
{
    struct report report;

    if (sw_ipc_receive_packet(hand->fd, SW_IPC_BYTES(&report, sizeof(report)), SW_NO_DEADLINE) ==
        sizeof(report))
        return report;
    hand_stop(hand);
    return (struct report){.done = true, .error = -ECHILD};
}

static void
reaped(GPid pid, gint status, gpointer unused)
{
    g_spawn_close_pid(pid);
}

void
hand_stop(struct hand *hand)
{
    if (!hand->pid)
        return;
    /* The main loop reaps it: a worker that is stuck on the PFS may take long to die. */
    (void)kill(hand->pid, SIGKILL);
    g_child_watch_add(hand->pid, reaped, NULL);
    sw_close(&hand->fd);
    hand->pid = 0;
}
