/* Takes requests from the local socket and from this server's list in Redis, if they are signed. */
#ifndef SW_DAEMONS_SPILLWAYD_LISTENER_H
#define SW_DAEMONS_SPILLWAYD_LISTENER_H

#include "lib/program/error.h"

/* The socket is served from the default main loop. */
bool listener_start(GError **error);

/* After daemon_stop. */
void listener_stop(void);

#endif
