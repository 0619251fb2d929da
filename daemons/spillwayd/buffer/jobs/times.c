#include "daemons/spillwayd/buffer/jobs/times.h"

#include "daemons/spillwayd/buffer/jobs/queries.h"
#include "lib/program/foreach.h"

void
times_sample(struct brick *brick, const struct sw_poll *poll)
{
    struct job_table *job_table = &brick->job_table;
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    uint64_t now_ns = sw_now_ns();
    uint64_t elapsed_ns = job_table->sampled_ns ? now_ns - job_table->sampled_ns : 0;

    job_table->sampled_ns = now_ns;
    for (uint32_t i = 0; i < poll->held_count; i++) {
        const struct entry *entry = index_find(&brick->index, poll->held[i]);

        if (entry && entry->file_group)
            g_hash_table_add(held, entry->file_group->job);
    }
    SW_FOREACH_KEY (struct job, job, held) {
        job->times.writing_ns += elapsed_ns;
        job->times.held_ns += elapsed_ns;
    }
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        const struct sw_burst *burst = &brick->scheduler.bursts[i];
        struct job *job = job_table_find(job_table, sw_job_id(burst->job));

        if (!job || !burst->writing || g_hash_table_contains(held, job))
            continue;
        job->times.writing_ns += elapsed_ns;
        if (burst->spilling)
            job->times.spilling_ns += elapsed_ns;
        else if (burst->wait < SW_WAIT_COUNT)
            job->times.queued_ns[burst->wait] += elapsed_ns;
    }
}

json_t *
times_describe(const struct job_times *times)
{
    return json_pack("{sf sf sf sf sf sf sI sI ss*}", "writing_seconds",
                     sw_seconds(times->writing_ns), "held_seconds", sw_seconds(times->held_ns),
                     "turn_seconds", sw_seconds(times->queued_ns[SW_WAIT_TURN]), "device_seconds",
                     sw_seconds(times->queued_ns[SW_WAIT_DEVICE]), "paced_seconds",
                     sw_seconds(times->queued_ns[SW_WAIT_PACE]), "spilled_seconds",
                     sw_seconds(times->spilling_ns), "written_bytes",
                     (json_int_t)times->written_bytes, "spilled_bytes",
                     (json_int_t)times->spilled_bytes, "why_spilled",
                     times->spill_cause ? cause_text(times->spill_cause) : NULL);
}
