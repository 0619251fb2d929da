#include "daemons/spillwayd/hand.h"

#include "daemons/spillwayd/throttle.h"

#include <signal.h>
#include <sys/socket.h>

int
hand_spawn(struct hand *hand, const char *role, const char *brick)
{
    /* This very binary, even if an upgrade has replaced the file. */
    char *arguments[] = {"/proc/self/exe", "spillwayd", (char *)role, (char *)brick, NULL};
    g_autoptr(GError) error = NULL;
    int ends[2];
    int rc = sw_check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    if (rc < 0)
        return rc;

    SW_AUTO_FD ours = ends[0];
    SW_AUTO_FD theirs = ends[1];
    if (!g_spawn_async_with_fds(NULL, arguments, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, NULL, NULL,
                                &hand->pid, theirs, -1, -1, &error)) {
        g_warning("cannot start a worker: %s", error->message);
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
    if (hand->pid && send(hand->fd, &hand->chore, sizeof(hand->chore), MSG_NOSIGNAL) >= 0)
        return 0;
    hand_stop(hand);
    int rc = hand_spawn(hand, "--worker", brick);
    if (rc == 0 && send(hand->fd, &hand->chore, sizeof(hand->chore), MSG_NOSIGNAL) < 0)
        rc = -ECHILD;
    return rc;
}

struct report
hand_read(struct hand *hand)
{
    struct report report;

    if (TEMP_FAILURE_RETRY(recv(hand->fd, &report, sizeof(report), 0)) == sizeof(report))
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
