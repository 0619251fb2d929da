/* This server's part of `spillway status`. */
#ifndef SW_STATUS_H
#define SW_STATUS_H

#include "lib/admin/rpc.h"

/* Sets the reply's "bricks" and "problems". */
void status_describe(GPtrArray *bricks, json_t *reply);

#endif
