/* Runs users' commands. lib/buffer/relay_protocol.h describes the queries. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_RELAY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_RELAY_H

#include "daemons/spillwayd/buffer/brick.h"

/* NULL if the query is of another kind. */
json_t *relay_answer(const struct brick *brick, const struct sw_query *query);

/* For the maintenance thread: ends the commands whose users have gone. */
void relay_expire(void);

#endif
