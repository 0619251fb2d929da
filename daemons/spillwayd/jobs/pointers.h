/*
 * A pointer such as `latest` must not reach the PFS before the data that it names. Nobody reads
 * it to find out what that is: it waits for all that its job wrote earlier, on every brick. It is
 * demoted like any file, and only its name waits, so the PFS shows the previous pointer meanwhile.
 */
#ifndef SW_POINTERS_H
#define SW_POINTERS_H

#include "daemons/spillwayd/brick.h"

/* With the lock: whether one of the job's was still waiting when the replayer last tried. */
bool pointer_is_waiting(const struct brick *brick, const struct job *job);

#endif
