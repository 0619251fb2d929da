/*
 * A long command of `spillway`, such as drain, on this server's bricks of one volume. The command
 * polls for progress; a task that nobody polls any more is cancelled.
 */
#ifndef SW_TASK_H
#define SW_TASK_H

#include "daemons/spillwayd/worker/job.h"
#include "lib/admin/rpc.h"

/* Paths are relative to the volume's root. None means every undrained file. Returns the id. */
uint64_t task_start(GPtrArray *bricks, enum goal goal, GPtrArray *paths);

/* Waits briefly for the task to finish, and returns one object for each brick. */
json_t *task_report(uint64_t id, GError **error);

void task_expire(void);

#endif
