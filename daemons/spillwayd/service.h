/* What spillwayd answers to each request of `spillway`. */
#ifndef SW_DAEMONS_SPILLWAYD_SERVICE_H
#define SW_DAEMONS_SPILLWAYD_SERVICE_H

#include "lib/program/rpc.h"

/* The request may be NULL or malformed: it can come from Redis. There is always a reply. */
json_t *service_answer(const json_t *request);

#endif
