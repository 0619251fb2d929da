/* Receiving and answering the requests in lib/recovery/protocol.h. */
#ifndef SW_DAEMONS_RECOVERY_REQUESTS_H
#define SW_DAEMONS_RECOVERY_REQUESTS_H

#include "daemons/recovery/recoverd.h"

json_t *requests_answer(const json_t *request);

/* The queries of the `spillway` command, which are in queries.c. */
json_t *queries_show(const json_t *request);
json_t *queries_recover(const json_t *request);
json_t *queries_status(const json_t *request);

/* Clients that connect before server_start wait in the backlog. */
typedef json_t *request_handler(const json_t *request);
bool server_bind(const char *host, int port, GError **error);
void server_start(request_handler *handler);
void server_stop(void);

#endif
