/* The watcher: the one thread that polls a brick's translators and writes its index. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_POLLER_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_POLLER_H

#include <glib.h>

/* The thread's main function, for a struct brick. Ends when the brick does. */
gpointer watcher_main(gpointer brick);

#endif
