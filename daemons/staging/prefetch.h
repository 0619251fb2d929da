/*
 * What this node's readers had to take from the volume, they will want of the next version too. So
 * that is moved into memory as soon as it has been put. Both need staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_PREFETCH_H
#define SW_DAEMONS_STAGING_PREFETCH_H

#include "daemons/staging/store.h"

/* For a read that was not served from this node's own puts in memory. */
void habits_note_read(const struct shelf *shelf, const struct spillway_box *box);

void habits_note_put(const struct key *key, uint64_t version, const struct spillway_box *box);

#endif
