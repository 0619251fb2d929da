/*
 * A long command of `spillway`, such as drain, on this server's bricks of one volume. The command
 * polls for progress; a task that nobody polls any more is cancelled.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_TASK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_TASK_H

#include "lib/buffer/mover_protocol.h"
#include "lib/program/rpc.h"

/* What a task works on. Without paths, it is every undrained file. */
struct task_scope {
    enum goal goal;
    GPtrArray *paths;       /* relative to the volume's root */
    uint32_t user;          /* only this user's files; or 0 for all */
    bool deep;              /* fsck reads every copy */
    bool resumes;           /* fsck goes on where an interrupted one stopped */
    bool is_periodic;       /* a periodic fsck of one brick, which no command polls */
    GHashTable *stripes_of; /* in place of paths: the stripe files of these gfids; or NULL */
};

/* Returns the id. */
uint64_t task_start(GPtrArray *bricks, const struct task_scope *scope);

/* Waits briefly for the task to finish, and returns one object for each brick. */
json_t *task_report(uint64_t id, GError **error);

/* Whether a command is waiting for the PFS tree, here or on another server. */
bool task_is_publishing(void);

/* For the maintenance thread. The first cancels and frees the tasks that nobody polls. */
void task_expire(void);
void task_start_periodic_fsck(void);

#endif
