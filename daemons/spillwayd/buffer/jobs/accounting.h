/*
 * Applies the translator's description of a file to the index, and to its job's and user's totals.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_ACCOUNTING_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_ACCOUNTING_H

#include "daemons/spillwayd/buffer/brick.h"

/* Reads the disk, and then takes the brick's lock. `used` says that a client has just used it. */
void accounting_update(struct brick *brick, const struct sw_file_info *info, bool used);

/* The rest need the lock. */

/* Gives the entry the heat that follows from its job and version. */
void accounting_update_heat(struct brick *brick, struct entry *entry);

/* Removes the entry of a file that still exists. */
void accounting_forget(struct brick *brick, struct entry *entry);

/* How much more all users together may pin, or one file may take by a prefetch. */
uint64_t accounting_pinnable_bytes(const struct brick *brick);

/* Makes the file one of the last to be evicted, for one period. */
void accounting_begin_prefetch(struct brick *brick, struct entry *entry);

/* Ends the prefetches whose period is over. */
void accounting_expire_prefetches(struct brick *brick);

/* The series of a file that its job's pattern does not match. */
uint64_t accounting_own_series(const struct entry *entry);

#endif
