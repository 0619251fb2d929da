/* What the PFS lacks of a brick, and why. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_UNDRAINED_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_UNDRAINED_H

#include "daemons/spillwayd/buffer/brick.h"

/* With the lock: a string that says what the undrained file waits for. */
json_t *undrained_why(const struct brick *brick, const struct entry *entry);

/* Totals for each of the user's jobs, and the files that have waited longest. */
json_t *undrained_describe(struct brick *brick, uint32_t user);

#endif
