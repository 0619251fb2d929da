/* Runs recovery-hook, which lets a job wait or requeues it. See docs/guide/recovery.md. */
#ifndef SW_DAEMONS_RECOVERY_HOOK_H
#define SW_DAEMONS_RECOVERY_HOOK_H

#include "daemons/recovery/recovery.h"

/* UINT64_MAX for what the hook does not say. */
struct job_times {
    uint64_t remaining_ns; /* of its allocation */
    uint64_t rerun_ns;     /* the work that a new start would repeat */
    uint64_t queue_ns;     /* the wait for that start */
};

/* Whether a recovery that long would outlast the allocation, or cost more than starting again. */
bool hook_should_requeue(double seconds, const struct job_times *job);

void hook_start(void);
void hook_stop(void);

/*
 * Called after each fetch, without the table's lock. Runs the hook once the recovery has a reader
 * and a measured rate.
 */
void hook_run_once(struct recovery *recovery);

#endif
