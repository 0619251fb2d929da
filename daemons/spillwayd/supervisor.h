/* Keeps a process running for each of this server's bricks whose translator needs one. */
#ifndef SW_DAEMONS_SPILLWAYD_SUPERVISOR_H
#define SW_DAEMONS_SPILLWAYD_SUPERVISOR_H

#include "lib/program/rpc.h"

enum sw_helper {
    SW_HELPER_ENCODER,
    SW_HELPER_LAYOUT_BUILDER,
    SW_HELPER_IMPORTER,
    SW_HELPER_COUNT,
};

/*
 * Starts those that are missing. Call it from one lasting thread: the helpers die with that thread.
 */
void supervisor_start_helpers(void);

/* Passes the request to each helper of that kind, and returns an array of their answers. */
json_t *supervisor_ask_helpers(enum sw_helper kind, const json_t *request);

#endif
