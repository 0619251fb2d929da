/* What each job waits for on this brick, for `spillway why`. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_TIMES_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_TIMES_H

#include "daemons/spillwayd/buffer/brick.h"

/* With the lock: gives the time since the last poll to what each writing job is doing now. */
void times_sample(struct brick *brick, const struct sw_poll *poll);

json_t *times_describe(const struct job_times *times);

#endif
