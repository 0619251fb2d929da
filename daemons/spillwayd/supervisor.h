/* Keeps a process running for each of this server's bricks whose translator needs one. */
#ifndef SW_DAEMONS_SPILLWAYD_SUPERVISOR_H
#define SW_DAEMONS_SPILLWAYD_SUPERVISOR_H

#include "lib/program/rpc.h"

enum sw_helper {
    SW_HELPER_ENCODER,
    SW_HELPER_LAYOUT_BUILDER,
    SW_HELPER_COUNT,
};

/* From one thread, which the aides do not outlive. */
void supervisor_start_helpers(void);

/* What those of the request's volume say of their bricks. */
json_t *supervisor_ask_helpers(enum sw_helper kind, const json_t *request);

#endif
