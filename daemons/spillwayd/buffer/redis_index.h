/*
 * Publishes each brick's index to Redis, in batches, from a thread that nothing waits for. A token
 * that changes with every batch shows whether Redis still has what was last written; if not, as
 * after a flush or a restart from an old dump, the brick's keys are written again from scratch.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REDIS_INDEX_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REDIS_INDEX_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct redis_thread redis_index_thread;

/* Publishes pending changes, and reads everything back: 0, -EBADMSG if it differs, or -ENOTCONN. */
int redis_index_compare(struct brick *brick);

/* Has the brick's keys written again from scratch. */
void redis_index_invalidate(struct brick *brick);

#endif
