/*
 * Chooses work for a brick's movers: one evicts and trims, one recalls and deletes expired
 * versions, and the rest demote and serve commands.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_DISPATCH_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_DISPATCH_H

#include "daemons/spillwayd/buffer/brick.h"

struct dispatcher;

struct dispatcher *dispatch_create(struct brick *brick);
void dispatch_destroy(struct dispatcher *dispatcher);

/* Gives idle movers work, then waits for a report or a wake-up. Without the brick's lock. */
int dispatch_run(struct dispatcher *dispatcher, int timeout_ms);

/* With the brick's lock: whether a write that waits for free space can expect some. */
bool dispatch_can_free_space(const struct dispatcher *dispatcher);

#endif
