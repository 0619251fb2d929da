/* A brick's replayer: follows the journal, and collects the copies that nothing uses. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPLAY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPLAY_H

#include <glib.h>

/* A thread's main function. Takes a reference to a struct brick, and ends when the brick does. */
gpointer replay_main(gpointer brick);

#endif
