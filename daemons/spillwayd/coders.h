/* Keeps one coder running for each of this server's bricks that has the resilience translator. */
#ifndef SW_CODERS_H
#define SW_CODERS_H

#include "lib/admin/rpc.h"

/* From one thread, which the coders do not outlive. */
void coders_tend(void);

/* What the coders of the request's volume say of their bricks. */
json_t *coders_ask(const json_t *request);

#endif
