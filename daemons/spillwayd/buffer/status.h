/* This server's part of `spillway status`. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_STATUS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_STATUS_H

#include "lib/program/rpc.h"

/* Sets the reply's "bricks" and "problems". */
void status_describe(GPtrArray *bricks, uint32_t user, json_t *reply);

#endif
