/* Following other nodes' deletions and settings. Called by the events' thread, without staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_CATCH_UP_H
#define SW_DAEMONS_STAGING_CATCH_UP_H

#include "daemons/staging/deletions.h"

void catch_up_on_deletion(const struct deletion *deletion);

/* Takes the variable's traits from the volume, if this node knows it. False if the volume fails. */
bool catch_up_on_variable(const struct key *key);

/* Makes up for all events that may have been missed since the Unix time. False if the volume fails.
 */
bool catch_up_since(uint64_t since_ns);

#endif
