#include "daemons/spillwayd/jobs/pointers.h"

bool
pointer_is_waiting(const struct brick *brick, const struct job *job)
{
    return g_hash_table_contains(brick->waiting_jobs, &job->id);
}
