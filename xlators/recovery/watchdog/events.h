/* The notifications between the recovery translator and the watchdogs below distribute. */
#ifndef SW_XLATORS_RECOVERY_WATCHDOG_EVENTS_H
#define SW_XLATORS_RECOVERY_WATCHDOG_EVENTS_H

#include "lib/common/io.h"
#include "xlators/common/gluster.h"

#include <stdatomic.h>

#define WATCHDOG_TYPE "user/watchdog"
#define WATCHDOG_TICK_NS (250 * SW_MILLISECOND_NS)

enum {
    WATCHDOG_TICK = GF_EVENT_MAXVAL + 100, /* down, with a struct watchdog_tick. The rest go up */
    WATCHDOG_NEEDS_TICKS,
    WATCHDOG_SILENT,
    WATCHDOG_ANSWERING,
    WATCHDOG_CALL_FAILED, /* just before the call is failed. A lookup's inode comes with it */
};

/* Passed to each watchdog in turn. */
struct watchdog_tick {
    bool probes_all;
    bool should_probe_all; /* result: a host's bricks fall silent together, so find them together */
};

#endif
