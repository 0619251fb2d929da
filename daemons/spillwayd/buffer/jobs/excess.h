/* Keeps each job within its capacity, by demoting and evicting what it wrote longest ago. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCESS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EXCESS_H

#include "daemons/spillwayd/buffer/brick.h"

/*
 * During the job's evaluation, with all bricks' file groups and this one's first. Returns whether
 * the job has too much on the SSDs.
 */
bool excess_find(struct brick *brick, struct job *job, const GArray *file_groups, guint own_count);

/* The next file to evict, or NULL. */
struct entry *excess_take(struct brick *brick);

#endif
