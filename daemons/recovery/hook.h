/* Whether a job is better off waiting or requeued. docs/guide/recovery.md says what the hook is
 * given. */
#ifndef SW_DAEMONS_RECOVERY_HOOK_H
#define SW_DAEMONS_RECOVERY_HOOK_H

#include "daemons/recovery/recovery.h"

void hook_start(void);
void hook_stop(void);

/* After each fetch, without the lock. Acts once, when there is a reader and a rate to go by. */
void hook_consider(struct recovery *recovery);

#endif
