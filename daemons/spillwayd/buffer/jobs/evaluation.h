/* Reviewing a job: from all bricks' digests to its figures, its files' heat, and our own digest. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EVALUATION_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EVALUATION_H

#include "daemons/spillwayd/buffer/brick.h"

/* Both need the brick's lock. */

/* Reviews the jobs that are due. The index holds every change up to `known_ns`, a Unix time. */
void review_jobs(struct brick *brick, uint64_t known_ns);

/* Whether retention, as last reviewed a moment ago, lets the file go. */
bool review_lets_go(const struct entry *entry);

#endif
