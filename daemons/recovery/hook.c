#include "daemons/recovery/hook.h"

#include "daemons/recovery/patch.h"
#include "lib/common/units.h"

#include <math.h>

#define SAMPLES 256 /* of stripes, to see how many are lost */
#define TIME_LIMIT "30"

static GThreadPool *advisers;

#define AT(member) offsetof(struct times, member)
#define TIME "a time such as 90s", .parse = sw_parse_duration, 0, INT64_MAX

struct times {
    uint64_t remaining_ns;
    uint64_t rerun_ns;
    uint64_t queue_ns;
};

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
                   g_spawn_check_wait_status(status, error)
               ? g_steal_pointer(&output)
               : NULL;
}

static bool
accept_time(const struct sw_key *key, const char *value, void *times, GError **error)
{
    return sw_settings_set(key, times, value, error);
}

static double
seconds_of(uint64_t ns)
{
    return ns == UINT64_MAX ? INFINITY : sw_seconds(ns);
}

static char **
add_variable(char **environment, const char *name, char *value)
{
    environment = g_environ_setenv(environment, name, value, TRUE);
    g_free(value);
    return environment;
}

static char **
describe(struct recovery *recovery, double *seconds)
{
    g_autoptr(input_t) input = recovery_input(recovery);
    uint64_t count = sw_stripes(input->size);
    char **environment = g_get_environ();

    for (uint64_t i = 0; i < count; i += count / SAMPLES + 1)
        patch_probe(recovery, input, i);

    LOCK_BOARD();
    const json_t *reader = recovery->reader;
    *seconds = recovery_seconds_left(recovery);
    environment = add_variable(environment, "SPILLWAY_FILE", input_name(input));
    environment =
        add_variable(environment, "SPILLWAY_HOST", g_strdup(sw_json_text(reader, "host")));
    environment = add_variable(environment, "SPILLWAY_PID",
                               g_strdup_printf("%" G_GUINT64_FORMAT, sw_json_count(reader, "pid")));
    environment = add_variable(environment, "SPILLWAY_OWNER", g_strdup_printf("%u", input->owner));
    return add_variable(environment, "SPILLWAY_SECONDS", g_strdup_printf("%.0f", ceil(*seconds)));
}

static void
advise(gpointer item, gpointer unused)
{
    g_autoptr(recovery_t) recovery = item;
    if (recoverd_is_stopping())
        return;

    double seconds;
    g_auto(GStrv) environment = describe(recovery, &seconds);
    g_autoptr(GError) error = NULL;
    struct times times = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    g_autofree char *answer = run("describe", environment, &error);

    if (answer && sw_settings_parse(keys, "its output", answer, strlen(answer), accept_time, &times,
                                    &error)) {
        const struct sw_job_times job = {seconds_of(times.remaining_ns), seconds_of(times.rerun_ns),
                                         seconds_of(times.queue_ns)};
        const char *verb = sw_should_requeue(seconds, &job) ? "requeue" : "wait";

        g_message("%s needs about %s more: its job should %s",
                  g_environ_getenv(environment, "SPILLWAY_FILE"), sw_duration_text(seconds).text,
                  verb);
        g_free(run(verb, environment, &error));
    }
    if (error)
        g_warning("recovery-hook failed: %s", error->message);
}

void
hook_consider(struct recovery *recovery)
{
    LOCK_BOARD();
    if (recoverd.config.recovery_hook[0] && recovery->reader && recovery->patched_bytes > 0 &&
        !recovery->advised) {
        recovery->advised = true;
        g_thread_pool_push(advisers, recovery_ref(recovery), NULL);
    }
}

void
hook_start(void)
{
    advisers = g_thread_pool_new(advise, NULL, 2, TRUE, NULL);
}

void
hook_stop(void)
{
    g_thread_pool_free(advisers, FALSE, TRUE);
}
