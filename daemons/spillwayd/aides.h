/* Keeps a process running for each of this server's bricks whose translator needs one. */
#ifndef SW_AIDES_H
#define SW_AIDES_H

#include "lib/admin/rpc.h"

enum aide {
    AIDE_CODER,
    AIDE_ARRANGER,
    AIDE_KINDS,
};

/* From one thread, which the aides do not outlive. */
void aides_tend(void);

/* What those of the request's volume say of their bricks. */
json_t *aides_ask(enum aide kind, const json_t *request);

/* In an aide: answers those requests, for ever. An empty object is no answer. */
void aide_serve(enum aide kind, const char *brick, json_t *(*answer)(const json_t *request));

#endif
