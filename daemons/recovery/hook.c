#include "daemons/recovery/hook.h"

#include "daemons/recovery/patch.h"
#include "lib/common/units.h"

#include <math.h>

#define SAMPLES 256 /* segments that are probed to estimate how many are lost */
#define TIME_LIMIT "30"

static GThreadPool *hook_pool;

#define AT(member) offsetof(struct job_times, member)
#define TIME "a time such as 90s", .parse = sw_parse_duration, 0, INT64_MAX

static const struct sw_key keys[] = {
    {"remaining", NULL, AT(remaining_ns), TIME},
    {"rerun", NULL, AT(rerun_ns), TIME},
    {"queue", NULL, AT(queue_ns), TIME},
    {NULL},
};

static char *
run(const char *verb, char **environment, GError **error)
{
    const char *arguments[] = {"timeout", "-s", "KILL", TIME_LIMIT, recoverd.config.recovery_hook,
                               verb,      NULL};
    g_autofree char *output = NULL;
    int status;

    return g_spawn_sync("/", (char **)arguments, environment, G_SPAWN_SEARCH_PATH, NULL, NULL,
                        &output, NULL, &status, error) &&
                   g_spawn_check_exit_status(status, error)
               ? g_steal_pointer(&output)
               : NULL;
}

static bool
accept_time(const struct sw_key *key, const char *value, void *times, GError **error)
{
    return sw_key_file_set(key, times, value, error);
}

bool
hook_should_requeue(double seconds, const struct job_times *job)
{
    return seconds > sw_seconds(job->remaining_ns) ||
           seconds > sw_seconds(job->rerun_ns) + sw_seconds(job->queue_ns);
}

static char **
make_environment(struct recovery *recovery, double *seconds)
{
    g_autoptr(input_t) input = recovery_input(recovery);
    uint64_t count = sw_segment_count(input->size);
    char **environment = g_get_environ();

    for (uint64_t i = 0; i < count; i += count / SAMPLES + 1)
        patch_probe(recovery, input, i);

    LOCK_SCOPE(&recoveries.lock);
    const json_t *reader = recovery->reader;
    *seconds = recovery_seconds_left(recovery);
    char *variables[][2] = {
        {"SPILLWAY_FILE", input_name(input)},
        {"SPILLWAY_HOST", g_strdup(sw_json_text(reader, "host"))},
        {"SPILLWAY_PID", g_strdup_printf("%" G_GUINT64_FORMAT, sw_json_count(reader, "pid"))},
        {"SPILLWAY_OWNER", g_strdup_printf("%u", input->owner)},
        {"SPILLWAY_SECONDS", g_strdup_printf("%.0f", ceil(*seconds))},
    };
    for (size_t i = 0; i < SW_COUNT(variables); i++) {
        environment = g_environ_setenv(environment, variables[i][0], variables[i][1], TRUE);
        g_free(variables[i][1]);
    }
    return environment;
}

static void
run_hook(gpointer item, gpointer unused)
{
    g_autoptr(recovery_t) recovery = item;
    if (recoverd_is_stopping())
        return;

    double seconds;
    g_auto(GStrv) environment = make_environment(recovery, &seconds);
    g_autoptr(GError) error = NULL;
    struct job_times times = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    g_autofree char *answer = run("describe", environment, &error);

    if (answer && sw_key_file_parse(keys, "its output", answer, strlen(answer), accept_time, &times,
                                    &error)) {
        const char *verb = hook_should_requeue(seconds, &times) ? "requeue" : "wait";

        g_message("%s needs about %s more: its job should %s",
                  g_environ_getenv(environment, "SPILLWAY_FILE"), sw_duration_text(seconds).text,
                  verb);
        g_free(run(verb, environment, &error));
    }
    if (error)
        g_warning("recovery-hook failed: %s", error->message);
}

void
hook_run_once(struct recovery *recovery)
{
    LOCK_SCOPE(&recoveries.lock);
    if (recoverd.config.recovery_hook[0] && recovery->reader && recovery->patched_bytes > 0 &&
        !recovery->hook_queued) {
        recovery->hook_queued = true;
        g_thread_pool_push(hook_pool, g_atomic_rc_box_acquire(recovery), NULL);
    }
}

void
hook_start(void)
{
    hook_pool = g_thread_pool_new(run_hook, NULL, 2, TRUE, NULL);
}

void
hook_stop(void)
{
    g_thread_pool_free(hook_pool, FALSE, TRUE);
}
