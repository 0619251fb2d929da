/* What `spillway top` and `spillway report` show beside the status. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_ACTIVITY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_ACTIVITY_H

#include "daemons/spillwayd/buffer/brick.h"

/* The jobs that are writing to the brick or have files on it; and with a span, its history. */
json_t *activity_describe(struct brick *brick, uint32_t user, uint64_t span_ns);

#endif
