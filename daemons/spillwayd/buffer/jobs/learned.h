/* Keeps what a brick has learned of jobs in its catalog. Both need the brick's lock. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_LEARNED_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_LEARNED_H

#include "daemons/spillwayd/buffer/brick.h"

/* Stores the job's bursts and hosts; or forgets them, once it has ended. */
void learned_save(struct brick *brick, const struct job *job);

void learned_load(struct brick *brick);

#endif
