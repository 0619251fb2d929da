#include "daemons/spillwayd/buffer/jobs/job_table.h"

#include "lib/common/io.h"
#include "lib/program/foreach.h"

static void
free_job(gpointer item)
{
    struct job *job = item;

    g_sequence_free(job->file_groups);
    g_free(job->record);
    g_free(job->digest);
    digest_free(job->others);
    g_free(job);
}

void
job_table_init(struct job_table *job_table)
{
    *job_table = (struct job_table){.jobs = id_table_new(NULL, free_job),
                                    .users = id_table_new(NULL, g_free),
                                    .projects = id_table_new(NULL, g_free)};
}

void
job_table_clear(struct job_table *job_table)
{
    g_hash_table_unref(job_table->jobs);
    g_hash_table_unref(job_table->users);
    g_hash_table_unref(job_table->projects);
    g_queue_clear_full(&job_table->prefetches, g_free);
    g_queue_clear_full(&job_table->excess, g_free);
    g_queue_clear_full(&job_table->expired, g_free);
}

static void
set_limits(gpointer uid, gpointer item, gpointer context)
{
    const struct sw_config *config = context;
    struct user *user = item;

    user->pinned_limit = sw_config_limit(config->pinned_limits, (uint32_t)user->uid);
    user->dirty_limit = sw_config_limit(config->undrained_limits, (uint32_t)user->uid);
}

void
job_table_configure(struct job_table *job_table, const struct sw_config *config)
{
    bool same = strcmp(config->pinned_limits, job_table->config.pinned_limits) == 0 &&
                strcmp(config->undrained_limits, job_table->config.undrained_limits) == 0;
    bool same_projects = strcmp(config->project_limits, job_table->config.project_limits) == 0;

    job_table->config = *config;
    if (!same_projects) {
        SW_FOREACH_VALUE (struct project, project, job_table->projects)
            project->dirty_limit =
                sw_config_group_limit(config->project_limits, (uint32_t)project->gid);
    }
    if (!same)
        g_hash_table_foreach(job_table->users, set_limits, &job_table->config);
}

struct user *
job_table_user(struct job_table *job_table, uint32_t uid)
{
    struct user *user = g_hash_table_lookup(job_table->users, &(uint64_t){uid});

    if (!user) {
        user = g_new0(struct user, 1);
        user->uid = uid;
        user->project = UINT32_MAX;
        user->fair_limit = UINT64_MAX;
        set_limits(NULL, user, &job_table->config);
        g_hash_table_insert(job_table->users, user, user);
    }
    return user;
}

struct project *
job_table_project(struct job_table *job_table, uint32_t gid)
{
    struct project *project = g_hash_table_lookup(job_table->projects, &(uint64_t){gid});

    if (!project) {
        project = g_new(struct project, 1);
        *project =
            (struct project){gid, 0, sw_config_group_limit(job_table->config.project_limits, gid)};
        g_hash_table_add(job_table->projects, project);
    }
    return project;
}

struct job *
job_table_find(const struct job_table *job_table, uint64_t id)
{
    return g_hash_table_lookup(job_table->jobs, &id);
}

void
job_touch(struct job *job)
{
    job->touched_ns = sw_unix_ns();
    job->changed = true;
}

/* The job's times stay, or one that has ended by them would seem to be running again. */
void
job_set_others(struct job *job, const struct digest *others)
{
    struct digest *earlier = job->others;
    const struct digest nothing = {job->key};

    job->is_followed = others != NULL;
    job->others = digest_merge(others ?: earlier ?: &nothing, &nothing);
    if (!others)
        job->others->file_group_count = job->others->ssd_bytes = job->others->dirty_bytes = 0;
    digest_free(earlier);
    job_touch(job);
}

/* Users can write a job record, so a malformed one counts as absent. */
static struct sw_job *
read_record(const char *brick, struct sw_gfid directory, uint32_t *owner)
{
    struct sw_handle handle = sw_brick_handle(brick, directory);
    struct sw_job record;
    struct stat status;

    if (sw_job_read(handle.path, directory, &record) < 0 || stat(handle.path, &status) < 0 ||
        !S_ISDIR(status.st_mode))
        return NULL;
    if (record.pattern[0] && sw_pattern_problem(record.pattern)) {
        record.pattern[0] = '\0';
        record.keep = 0;
    }
    *owner = status.st_uid;
    return g_memdup2(&record, sizeof(record));
}

struct job *
job_table_job(struct job_table *job_table, const char *brick, struct sw_job_key key)
{
    struct job *job = job_table_find(job_table, sw_job_id(key));

    if (!job) {
        job = g_new(struct job, 1);
        *job = (struct job){.id = sw_job_id(key),
                            .key = key,
                            .owner = key.owner,
                            .file_groups = g_sequence_new(g_free),
                            .retains_ns = sw_unix_ns(),
                            .known_ns = job_table->known_ns};
        if (key.owner == SW_ANY_OWNER)
            job->record = read_record(brick, key.directory, &job->owner);
        job_touch(job);
        g_hash_table_insert(job_table->jobs, job, job);
    }
    return job;
}

bool
job_table_reread(struct job_table *job_table, const char *brick, struct sw_gfid directory)
{
    struct sw_job_key key = {directory, SW_ANY_OWNER};
    struct job *job = job_table_find(job_table, sw_job_id(key));
    uint32_t owner = SW_ANY_OWNER;
    g_autofree struct sw_job *record = read_record(brick, directory, &owner);

    if (!job) {
        if (record)
            job_table_job(job_table, brick, key);
        return false;
    }
    g_autofree struct sw_job *old = job->record;
    job->record = g_steal_pointer(&record);
    job->owner = owner;
    if (!old || sw_job_keep(old) != sw_job_keep(job->record) ||
        strcmp(old->pattern, job_pattern(job)) != 0)
        job->retains_ns = sw_unix_ns();
    job->evaluated_ns = 0; /* what retention decided no longer holds */
    job->not_before_ns = 0;
    job_touch(job);
    return old && job->record && old->failures != job->record->failures &&
           strcmp(old->pattern, job->record->pattern) == 0;
}

const char *
job_pattern(const struct job *job)
{
    return job->record ? job->record->pattern : "";
}

uint64_t
job_gap_ns(const struct job_table *job_table, const struct job *job)
{
    uint64_t stated = job->record ? job->record->period_ns : 0;

    return sw_min(job_table->config.version_gap_ns, stated ? sw_max(stated / 4, 1) : UINT64_MAX);
}

static void
end_burst(struct job *job)
{
    sw_burst_history_add(&job->past,
                         (struct sw_burst_record){job->burst.ticket_ns, job->burst.bytes}, 0);
    job->hosts = job->burst.hosts;
    job->burst = (struct sw_burst){0};
    job->diverted = CAUSE_UNKNOWN;
    job->has_learned = true;
    job_touch(job);
}

void
job_table_observe_bursts(struct job_table *job_table, const char *brick,
                         const struct sw_schedule_reply *queues)
{
    g_autoptr(GHashTable) present = g_hash_table_new(NULL, NULL);

    for (const struct sw_burst *burst = queues->bursts; burst < queues->bursts + queues->count;
         burst++) {
        struct job *job = job_table_job(job_table, brick, burst->job);

        if (job->burst.began_ns && job->burst.began_ns != burst->began_ns)
            end_burst(job);
        if (job->burst.bytes != burst->bytes || job->burst.ticket_ns != burst->ticket_ns)
            job_touch(job);
        job->times.written_bytes += sw_sub_sat(burst->bytes, job->burst.bytes);
        job_table_user(job_table, job->owner)->recent_bytes +=
            (double)sw_sub_sat(burst->bytes, job->burst.bytes);
        job->times.spilled_bytes += burst->spilled_bytes - job->burst.spilled_bytes;
        job->burst = *burst;
        job->active_ns = sw_unix_ns();
        g_hash_table_add(present, job);
    }
    SW_FOREACH_VALUE (struct job, job, job_table->jobs) {
        if (job->burst.began_ns && !g_hash_table_contains(present, job))
            end_burst(job);
    }
}
