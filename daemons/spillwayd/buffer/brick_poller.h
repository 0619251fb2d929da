/* The one thread that polls a brick's translators, updates its index and drives its movers. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_POLLER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_POLLER_H

#include <glib.h>

/* The thread's main function, for a struct brick. Ends when the brick does. */
gpointer brick_poller_main(gpointer brick);

#endif
