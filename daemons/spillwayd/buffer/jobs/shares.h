/* Shares a brick's undrained space and its device between users and projects. Needs its lock. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_SHARES_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_SHARES_H

#include "daemons/spillwayd/buffer/brick.h"

/* Sets each user's `fair_limit` and `level`. Call it after each look at the scheduler. */
void shares_update(struct brick *brick);

/* Whether a user is writing into the room that was kept from a flood, and so needs no demotion. */
bool shares_has_protected_writer(struct brick *brick);

/* The limit that keeps the user's writes off the SSD, or CAUSE_UNKNOWN if none does. */
enum cause shares_limit_reached(struct job_table *job_table, const struct user *user);

/* The most that the user may have undrained, by all the limits. */
uint64_t shares_limit(struct job_table *job_table, const struct user *user);

#endif
