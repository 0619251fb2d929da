/* Carries the bricks' reports of consistency points between servers, through Redis. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_EXCHANGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_EXCHANGE_H

#include "daemons/spillwayd/buffer/redis_thread.h"

extern const struct liaison report_liaison;

#endif
