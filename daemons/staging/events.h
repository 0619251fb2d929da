/* The thread that listens to the other nodes, through a channel in Redis. */
#ifndef SW_DAEMONS_STAGING_EVENTS_H
#define SW_DAEMONS_STAGING_EVENTS_H

#include "daemons/staging/staged.h"

gpointer events_main(gpointer unused);

/* Without staged.lock: returns once the events published so far are handled, or at the deadline. */
void events_flush(uint64_t deadline_ns);

#endif
