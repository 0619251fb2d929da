/* Watches the targets, keeps their stamps, and has every input put back on an emptied one. */
#ifndef SW_DAEMONS_RECOVERY_TARGET_MONITOR_H
#define SW_DAEMONS_RECOVERY_TARGET_MONITOR_H

#include "daemons/recovery/backend.h"

/* Its first round is over when this returns. A helper passes NULL, and only follows the key. */
void patrol_start(const struct sw_label *own);
void patrol_stop(void);

/* Asks the targets now, and acts on any change. */
struct sw_census patrol_look(void);

struct sw_key_bytes patrol_key(void);

#endif
