/*
 * The demotion controller of one brick. It gathers the inputs of lib/buffer/policy, and applies the
 * result: the cgroup's read limit, the scheduler's write rate, and the files that bypass the
 * buffer.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_CONTROLLER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_CONTROLLER_H

#include "daemons/spillwayd/buffer/brick.h"

struct controller;

struct controller *controller_create(struct brick *brick);
void controller_destroy(struct controller *controller);

/* After each poll, without the lock. Sets the brick's buffer and pace. */
int controller_run(struct controller *controller);

#endif
