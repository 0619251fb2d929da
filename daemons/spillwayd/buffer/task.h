/*
 * A long command of `spillway`, such as drain, on this server's bricks of one volume. The command
 * polls for progress; a task that nobody polls any more is cancelled.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_TASK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_TASK_H

#include "lib/buffer/mover_protocol.h"
#include "lib/program/rpc.h"

/* What a task works on. Without paths, it is every undrained file. */
struct scope {
    enum goal goal;
    GPtrArray *paths; /* relative to the volume's root */
    bool deep;        /* an audit reads every copy */
    bool unattended;  /* of one brick, and polled by nobody */
};

/* Returns the id. */
uint64_t task_start(GPtrArray *bricks, const struct scope *scope);

/* Waits briefly for the task to finish, and returns one object for each brick. */
json_t *task_report(uint64_t id, GError **error);

/* These two are for one thread. The second starts the audits that are due. */
void task_expire(void);
void task_patrol(void);

#endif
