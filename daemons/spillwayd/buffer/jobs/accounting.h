/* Takes the translator's word on a file into the index, and into its job's and user's accounts. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_ACCOUNTING_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_ACCOUNTING_H

#include "daemons/spillwayd/buffer/brick.h"

/* Reads the disk, and then takes the brick's lock. `used` says that a client has just used it. */
void catalog_update(struct brick *brick, const struct sw_file_info *info, bool used);

/* The rest need the lock. */

/* Gives the entry the heat that follows from its job and version. */
void catalog_warm(struct brick *brick, struct entry *entry);

/* How much more all users together may pin, or one file may take by a prefetch. */
uint64_t catalog_pinnable_bytes(const struct brick *brick);

/* With the lock: makes the file the last to leave, for one period. */
void catalog_want(struct brick *brick, struct entry *entry);

/* With the lock: ends that for the files whose period is over. */
void catalog_cool(struct brick *brick);

#endif
