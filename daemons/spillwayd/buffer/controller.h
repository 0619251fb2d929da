/*
 * The demotion controller of one brick: gathers what lib/buffer/policy needs, and carries out its
 * word, through the blkio throttle, the scheduler's pace, and the files that are sent past the
 * buffer.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_CONTROLLER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_CONTROLLER_H

#include "daemons/spillwayd/buffer/brick.h"

struct control;

struct control *control_create(struct brick *brick);
void control_destroy(struct control *control);

/* After each poll, without the lock. Sets the brick's buffer and pace. */
int control_run(struct control *control);

#endif
