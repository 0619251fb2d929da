/* Whether a job is better off waiting or requeued. docs/recovery.md says what the hook is given. */
#ifndef SW_HOOK_H
#define SW_HOOK_H

#include "daemons/recoverd/recovery.h"

void hook_start(void);
void hook_stop(void);

/* After each fetch, without the lock. Acts once, when there is a reader and a rate to go by. */
void hook_consider(struct recovery *recovery);

#endif
