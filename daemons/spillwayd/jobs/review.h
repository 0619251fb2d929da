/* Reviewing a job: from all bricks' digests to its figures, its files' heat, and our own digest. */
#ifndef SW_REVIEW_H
#define SW_REVIEW_H

#include "daemons/spillwayd/brick.h"

/* All with the brick's lock. */

/* Right after a poll, before its files are taken in: follows the replayer. See catalog.h. */
void review_follow_tree(struct brick *brick);

/* Reviews the jobs that are due. The index holds every change up to `known_ns`, a Unix time. */
void review_jobs(struct brick *brick, uint64_t known_ns);

/* Whether retention, as last reviewed a moment ago, lets the file go. */
bool review_lets_go(const struct entry *entry);

#endif
