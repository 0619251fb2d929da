#include "cli/slurm/messages.h"

#include "lib/program/rpc.h"

#include <inttypes.h>

#define MIN_TOLD_SECONDS 10

/* scontrol gives the file's name, where squeue would leave a %j in it unexpanded. */
static char *
find_error_file(const struct slurm_job *job)
{
    static const char field[] = "\n   StdErr=";
    g_autofree char *id = g_strdup_printf("%" PRIu64, job->id);
    g_autofree char *heading = g_strconcat("\nJobId=", id, " ", NULL);
    g_autofree char *shown = slurm_job_capture(NULL, WORDS("scontrol", "show", "job", id), NULL);
    g_autofree char *jobs = g_strconcat("\n", shown, NULL);
    const char *record = strstr(jobs, heading);
    const char *value = record ? strstr(record, field) : NULL;

    return value ? g_strndup(value + strlen(field), strcspn(value + strlen(field), "\n")) : NULL;
}

/* A job that has not run has no file yet. A name that still has a % is not that of any. */
void
messages_tell(const struct slurm_job *job, const char *format, ...)
{
    static const char append[] = "if test -e \"$1\"; then test -f \"$1\"; else case $1 in *%*) "
                                 "false; esac; fi && printf '%s\\n' \"$2\" | sed 's/^/spillway: /' "
                                 ">>\"$1\"";
    g_autofree char *path = find_error_file(job);
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (path)
        (void)slurm_job_run(job, WORDS("sh", "-c", append, "sh", path, g_strchomp(text)), NULL);
}

void
messages_tell_delays(const struct slurm_job *job)
{
    g_autofree char *name = slurm_job_name(job);
    g_autofree char *text = slurm_job_capture(
        job, WORDS("spillway", "why", "--json", "--volume", job->volume, name), NULL);
    g_autoptr(json_t) answer = json_loads(text ?: "", 0, NULL);
    const json_t *times =
        json_object_get(json_array_get(json_object_get(answer, "jobs"), 0), "times");
    double seconds = sw_json_number(times, "held_seconds") + sw_json_number(times, "turn_seconds") +
                     sw_json_number(times, "spilled_seconds");
    g_autofree char *why =
        seconds >= MIN_TOLD_SECONDS
            ? slurm_job_capture(job, WORDS("spillway", "why", "--volume", job->volume, name), NULL)
            : NULL;

    if (why)
        messages_tell(job, "%s", why);
}

bool
messages_show_preemption(const struct slurm_job *job)
{
    static const char last_end[] =
        "test -f \"$1\" && tail -c 1048576 \"$1\" | grep -aF \"*** JOB $2 "
        "ON \" | tail -n 1 | grep -qaF 'DUE TO PREEMPTION'";
    g_autofree char *id = g_strdup_printf("%" PRIu64, job->id);
    g_autofree char *path = find_error_file(job);

    return path && slurm_job_run(job, WORDS("sh", "-c", last_end, "sh", path, id), NULL);
}
