/* A helper program that spillwayd runs for a brick, inside the throttled cgroup. */
#ifndef SW_DAEMONS_SPILLWAYD_SUBPROCESS_H
#define SW_DAEMONS_SPILLWAYD_SUBPROCESS_H

#include <glib.h>
#include <stdbool.h>

struct subprocess {
    GPid pid; /* 0 while there is no process */
    int fd;   /* a SOCK_SEQPACKET socket, whose other end is the process's standard input */
};

/* Starts the program from libexec, in place of any earlier process. Returns 0 or a negative errno.
 */
int subprocess_start(struct subprocess *process, const char *program, const char *brick);

bool subprocess_is_running(const struct subprocess *process);

/* Kills the process, if there is one, without waiting for it. */
void subprocess_stop(struct subprocess *process);

#endif
