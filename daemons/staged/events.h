/* The thread that listens to the other nodes, through a channel in Redis. */
#ifndef SW_STAGED_EVENTS_H
#define SW_STAGED_EVENTS_H

#include "daemons/staged/staged.h"

gpointer events_main(gpointer unused);

#endif
