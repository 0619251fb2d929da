#include "daemons/spillwayd/buffer/activity.h"

#include "daemons/spillwayd/buffer/jobs/queries.h"
#include "daemons/spillwayd/buffer/jobs/shares.h"
#include "daemons/spillwayd/buffer/jobs/times.h"
#include "daemons/spillwayd/buffer/owners.h"
#include "lib/program/foreach.h"

#define MAX_JOBS 1000
#define INDEX_WAIT_NS (SW_SECOND_NS / 4)

static int
by_activity(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct job *)b)->active_ns, ((const struct job *)a)->active_ns);
}

/*
 * The job's position among the writing jobs in the scheduler's order, or -1 if it is not writing.
 */
static int
turn_of(const struct brick *brick, const struct job *job)
{
    int before = 0;

    for (uint32_t i = 0; job->burst.writing && i < brick->scheduler.count; i++) {
        if (sw_job_id(brick->scheduler.bursts[i].job) == job->id)
            return before;
        before += brick->scheduler.bursts[i].writing;
    }
    return -1;
}

static json_t *
describe_job(const struct brick *brick, const struct job *job)
{
    return json_pack("{sI sI so sI si sb sI sI sI so}", "job", (json_int_t)(job->id >> 1), "owner",
                     (json_int_t)job->owner, "name", job_name(brick, job), "nodes",
                     (json_int_t)job->nodes, "turn", turn_of(brick, job), "direct",
                     job->diverted != CAUSE_UNKNOWN, "burst_bytes", (json_int_t)job->burst.bytes,
                     "ssd_bytes", (json_int_t)job->ssd_bytes, "dirty_bytes",
                     (json_int_t)job->dirty_bytes, "times", times_describe(&job->times));
}

static json_t *
describe_users(struct brick *brick, uint32_t caller)
{
    json_t *users = json_array();

    SW_FOREACH_VALUE (const struct user, user, brick->job_table.users) {
        uint64_t limit = sw_min(shares_limit(&brick->job_table, user), brick->stats.capacity_bytes);

        if (user->ssd_bytes > 0 && owners_may_see(caller, (uint32_t)user->uid))
            json_array_append_new(users,
                                  json_pack("{sI sI sI sI sI}", "owner", (json_int_t)user->uid,
                                            "ssd_bytes", (json_int_t)user->ssd_bytes, "dirty_bytes",
                                            (json_int_t)user->dirty_bytes, "dirty_limit_bytes",
                                            (json_int_t)limit, "pinned_bytes",
                                            (json_int_t)user->pinned_bytes));
    }
    return users;
}

json_t *
activity_describe(struct brick *brick, uint32_t user, uint64_t span_ns)
{
    json_t *jobs = json_array();
    json_t *result =
        json_pack("{so so}", "path", sw_json_printable(brick->self.brick), "jobs", jobs);

    LOCK_SCOPE(&brick->lock);
    json_object_set_new(result, "current", json_boolean(brick_await_index(brick, INDEX_WAIT_NS)));
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(brick->job_table.jobs), by_activity);
    for (const GList *item = all; item && json_array_size(jobs) < MAX_JOBS; item = item->next) {
        const struct job *job = item->data;

        if ((job->burst.writing || job->ssd_bytes > 0 || job->times.written_bytes > 0) &&
            owners_may_see(user, job->owner))
            json_array_append_new(jobs, describe_job(brick, job));
    }
    json_object_set_new(result, "users", describe_users(brick, user));
    sw_json_set_count(result, "capacity_bytes", brick->stats.capacity_bytes);
    sw_json_set_count(result, "ssd_bytes", brick->job_table.ssd_bytes);
    if (span_ns > 0)
        history_describe(&brick->history, user, span_ns, result);
    return result;
}
