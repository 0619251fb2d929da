/* A brick's side of the exchange of reports through Redis, on a volume with several servers. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_EXCHANGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_EXCHANGE_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct redis_thread report_exchange_thread;

void report_exchange_free(struct report_exchange *exchange);

#endif
