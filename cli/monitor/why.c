/* spillway why: where a job's time in writing has gone. */
#include "cli/monitor/jobs.h"
#include "cli/query.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

#define MIN_SHOWN_SECONDS 0.05

static void
print_job(const json_t *job, uint64_t replicas)
{
    static const struct {
        const char *key;
        const char *state;
        const char *cause;
    } waits[] = {
        {"held_seconds", "held", "the buffer was full, and demotion had to make room"},
        {"turn_seconds", "queued", "another job's checkpoint had the turn"},
        {"device_seconds", "queued", "the SSD was busy"},
        {"paced_seconds", "queued", "writes were slowed, to leave the SSD time for demotion"},
        {"spilled_seconds", "spilled", "writes went to the PFS, at its speed"},
    };
    const json_t *times = json_object_get(job, "times");
    g_autofree char *label =
        jobs_label(sw_json_text(job, "name"), (uint32_t)sw_json_count(job, "owner"));
    bool has_waited = false;

    g_print("Job %s of %s has written %s in %s, and is now %s.\n", label, sw_json_text(job, "user"),
            sw_size_text(sw_json_count(times, "written_bytes") / replicas).text,
            sw_duration_text(sw_json_number(times, "writing_seconds")).text,
            sw_json_text(job, "state"));
    for (size_t i = 0; i < SW_COUNT(waits); i++) {
        double seconds = sw_json_number(times, waits[i].key);

        if (seconds >= MIN_SHOWN_SECONDS)
            g_print("  %-7s %9s  %s\n", waits[i].state, sw_duration_text(seconds).text,
                    waits[i].cause);
        has_waited = has_waited || seconds >= MIN_SHOWN_SECONDS;
    }
    if (sw_json_count(times, "spilled_bytes") > 0)
        g_print("  %s spilled. Of the last such file: %s.\n",
                sw_size_text(sw_json_count(times, "spilled_bytes") / replicas).text,
                json_object_get(times, "why_spilled") ? sw_json_text(times, "why_spilled")
                                                      : "it was on the PFS already");
    else if (!has_waited)
        g_print("  It has not been held, queued or spilled.\n");
}

static bool
is_named(const json_t *job, const char *wanted)
{
    const char *name = sw_json_text(job, "name");
    g_autofree char *label = jobs_label(name, (uint32_t)sw_json_count(job, "owner"));
    g_autofree char *of_slurm = g_strconcat("slurm-", wanted, NULL);

    return g_strv_contains((const char *[]){wanted, of_slurm, NULL}, name) ||
           strcmp(label, wanted) == 0;
}

bool
command_why(struct invocation *call, GError **error)
{
    const char *given = call->arguments[0];
    bool is_file = given && strchr(given, '/') && g_file_test(given, G_FILE_TEST_IS_REGULAR);
    g_autoptr(mounted_path_t) path = is_file ? mount_resolve(given, true, error) : NULL;
    g_autoptr(json_t) where = path ? query_tier(path->absolute, "where", error) : NULL;
    g_auto(buffer_t) buffer = {0};

    if ((is_file && !where) ||
        !buffer_open(&buffer, call, path ? path->volume : call->volume, error))
        return false;
    g_autoptr(json_t) reply = jobs_ask(&buffer, 0, error);
    if (!reply)
        return false;

    g_autofree char *wanted =
        where ? g_strdup(sw_json_text(where, "job")) : sw_printable(given ?: "");
    g_autoptr(json_t) all = jobs_sum(json_object_get(reply, "bricks"));
    g_autoptr(json_t) jobs = json_array();
    SW_FOREACH_JSON (job, all) {
        if (given ? is_named(job, wanted)
                  : sw_json_count(json_object_get(job, "times"), "written_bytes") > 0)
            json_array_append(jobs, job);
    }
    if (given && json_array_size(jobs) == 0)
        return sw_fail(error, "no job named %s has files in the buffer: see `spillway job list`",
                       wanted);
    if (call->json || json_array_size(jobs) == 0) {
        print_result(call, json_pack("{sO}", "jobs", jobs), "No job has made large writes.");
        return true;
    }
    SW_FOREACH_JSON (job, jobs)
        print_job(job, sw_max(sw_json_count(reply, "replicas"), 1));
    return true;
}
