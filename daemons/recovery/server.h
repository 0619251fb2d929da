/* The listening socket, and a thread for each connection. */
#ifndef SW_DAEMONS_RECOVERY_SERVER_H
#define SW_DAEMONS_RECOVERY_SERVER_H

#include "daemons/recovery/recoverd.h"

typedef json_t *answerer(const json_t *request);

/* Clients that connect before the start wait in the backlog. */
bool server_bind(const char *host, int port, GError **error);
void server_start(answerer *answer);
void server_stop(void);

#endif
