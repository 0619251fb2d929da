/* Receives requests on the local socket, and signed ones from this server's list in Redis. */
#ifndef SW_DAEMONS_SPILLWAYD_LISTENER_H
#define SW_DAEMONS_SPILLWAYD_LISTENER_H

#include "lib/program/error.h"

/* Starts the threads that serve both, and the one that sends this server's secret. */
bool listener_start(GError **error);

/* After daemon_stop. */
void listener_stop(void);

#endif
