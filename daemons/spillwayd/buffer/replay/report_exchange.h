/* Carries the bricks' reports of consistency points between servers, through Redis. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_EXCHANGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_EXCHANGE_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct redis_thread report_exchange_thread;

#endif
