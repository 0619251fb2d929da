#include "daemons/spillwayd/buffer/jobs/learned.h"

#include "lib/program/foreach.h"

void
learned_save(struct brick *brick, const struct job *job)
{
    const struct digest learned = {.job = job->key,
                                   .active_ns = job->active_ns,
                                   .hosts = job->hosts,
                                   .burst_history = job->past};
    g_autofree char *text = job->ended ? NULL : digest_format(&learned);

    if (job->past.count > 0)
        catalog_set_job(brick->catalog, job->id, text);
}

void
learned_load(struct brick *brick)
{
    g_autoptr(GPtrArray) texts = catalog_jobs(brick->catalog);

    SW_FOREACH_POINTER (const char, text, texts) {
        struct digest *learned = digest_parse(text);
        if (!learned)
            continue;

        struct job *job = job_table_job(&brick->job_table, brick->self.brick, learned->job);
        job->active_ns = learned->active_ns;
        job->hosts = learned->hosts;
        job->past = learned->burst_history;
        digest_free(learned);
    }
}
