/* A brick's workers (a deleter, a steward and the demoters), and the choice of their chores. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_DISPATCH_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_DISPATCH_H

#include "daemons/spillwayd/buffer/brick.h"

struct crew;

struct crew *crew_create(struct brick *brick);
void crew_destroy(struct crew *crew);

/* Gives idle workers chores, then waits for a report or a wake-up. Without the brick's lock. */
int crew_run(struct crew *crew, int timeout_ms);

/* With the brick's lock: whether a write that waits for room can expect some. */
bool crew_can_make_room(const struct crew *crew);

#endif
