#include "daemons/spillwayd/jobs/pointers.h"

/* Allows for the servers' clocks, and for files whose close is still on its way. */
#define MARGIN_NS (500 * SW_MILLISECOND_NS)

bool
pointer_must_wait(void *context, struct sw_gfid pointer, const struct stat *status)
{
    struct brick *brick = context;
    struct sw_job_key key;
    /* A time that lies ahead was set by a user; the last change cannot be. */
    uint64_t written_ns = sw_min(sw_timespec_ns(status->st_mtim), sw_timespec_ns(status->st_ctim));

    if (sw_job_of(brick->self.brick, pointer, status->st_uid, &key, NULL) < 0)
        return true; /* it is being moved */
    LOCK_SCOPE(&brick->lock);
    struct job *job = roster_job(&brick->roster, brick->self.brick, key);
    if (written_ns <= job->cleared_ns ||
        (job->all_known_ns >= written_ns + MARGIN_NS && job->pending_ns > written_ns))
        return false;
    if (!pointer_is_waiting(brick, job))
        job_touch(job);
    job->pointer_pass = brick->replays.begun;
    return true;
}

bool
pointer_is_waiting(const struct brick *brick, const struct job *job)
{
    return job->pointer_pass > 0 && job->pointer_pass >= brick->retried;
}
