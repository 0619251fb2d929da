/*
 * Evaluates jobs: merges all bricks' digests, derives each job's figures and its files' heat, and
 * makes this brick's digest.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EVALUATION_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_EVALUATION_H

#include "daemons/spillwayd/buffer/brick.h"

/* Both need the brick's lock. */

/* Evaluates the jobs that are due. The index has every change up to `known_ns`, a Unix time. */
void evaluation_run(struct brick *brick, uint64_t known_ns);

/* Whether retention may delete the file, by an evaluation that is recent enough. */
bool evaluation_may_delete(const struct entry *entry);

#endif
