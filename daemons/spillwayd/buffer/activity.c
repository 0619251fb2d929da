#include "daemons/spillwayd/buffer/activity.h"

#include "daemons/spillwayd/buffer/jobs/queries.h"

#define MAX_JOBS 1000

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

json_t *
activity_describe(struct brick *brick, uint64_t span_ns)
{
    json_t *jobs = json_array();
    json_t *result =
        json_pack("{so so}", "path", sw_json_printable(brick->self.brick), "jobs", jobs);

    LOCK_SCOPE(&brick->lock);
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(brick->job_table.jobs), by_activity);
    for (const GList *item = all; item && json_array_size(jobs) < MAX_JOBS; item = item->next) {
        const struct job *job = item->data;

        if (job->burst.writing || job->ssd_bytes > 0)
            json_array_append_new(
                jobs,
                json_pack("{sI so sI si sb sI sI sI}", "job", (json_int_t)(job->id >> 1), "name",
                          job_name(brick, job), "nodes", (json_int_t)job->nodes, "turn",
                          turn_of(brick, job), "direct", job->diverted != CAUSE_UNKNOWN,
                          "burst_bytes", (json_int_t)job->burst.bytes, "ssd_bytes",
                          (json_int_t)job->ssd_bytes, "dirty_bytes", (json_int_t)job->dirty_bytes));
    }
    sw_json_set_count(result, "capacity_bytes", brick->stats.capacity_bytes);
    if (span_ns > 0)
        history_describe(&brick->history, span_ns, result);
    return result;
}
