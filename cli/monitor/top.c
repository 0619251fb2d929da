/* spillway top. */
#include "cli/buffer/status.h"
#include "cli/monitor/jobs.h"
#include "cli/problems.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define OTHER_LINES 14 /* on the screen, besides one for each brick, user and job */
#define MAX_USERS_SHOWN 5
#define MIN_JOBS_SHOWN 5

struct settings {
    uint64_t interval_ns;
    uint64_t count;
};

const struct option_row top_options[] = {
    {"TIME",
     "Between refreshes (1s)",
     {"interval", NULL, offsetof(struct settings, interval_ns), "a time from 100ms to 1h",
      .parse = sw_parse_duration, 100 * SW_MILLISECOND_NS, 3600 * SW_SECOND_NS}},
    {"N",
     "End after so many",
     {"count", NULL, offsetof(struct settings, count), "a number above 0", .parse = sw_parse_count,
      1, INT64_MAX}},
    {NULL},
};

/* Totals are compared for each brick, since one that starts or stops would distort their sum. */
static uint64_t
rate_of(const json_t *before, const json_t *after, const char *total, double seconds)
{
    uint64_t bytes = 0;

    SW_FOREACH_JSON (new, json_object_get(after, "bricks")) {
        SW_FOREACH_JSON (old, json_object_get(before, "bricks")) {
            if (json_equal(json_object_get(old, "id"), json_object_get(new, "id")))
                bytes += sw_sub_sat(sw_json_count(new, total), sw_json_count(old, total));
        }
    }
    return (uint64_t)((double)bytes / seconds);
}

/* A server that does not answer is already among the status's problems. */
static void
add_activity(const struct buffer *buffer, json_t *status)
{
    g_autoptr(json_t) reply = jobs_ask(buffer, 0, NULL);
    g_autoptr(json_t) all = jobs_sum(json_object_get(reply, "bricks"));
    json_t *jobs = json_array();

    SW_FOREACH_JSON (job, all) {
        if (sw_json_count(job, "ssd_bytes") > 0 || strcmp(sw_json_text(job, "state"), "idle") != 0)
            json_array_append(jobs, job);
    }
    json_object_set_new(status, "jobs", jobs);
    json_object_set_new(status, "users", jobs_sum_users(json_object_get(reply, "bricks")));
}

/* Those with the most undrained. */
static void
draw_users(const json_t *users, size_t count)
{
    g_print("\n%10s %10s %10s  %s\n", "undrained", "limit", "on SSD", "user");
    for (size_t i = 0; i < count; i++) {
        const json_t *user = json_array_get(users, i);

        g_print("%10s %10s %10s  %s\n", member_size_text(user, "dirty_bytes").text,
                member_size_text(user, "dirty_limit_bytes").text,
                member_size_text(user, "ssd_bytes").text, sw_json_text(user, "user"));
    }
}

static void
draw(const json_t *status)
{
    g_autofree char *problems = problems_format(json_object_get(status, "problems"));
    const json_t *jobs = json_object_get(status, "jobs");
    struct winsize window = {0};
    bool terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0;
    const json_t *users = json_object_get(status, "users");
    size_t users_shown = sw_min(json_array_size(users), terminal ? MAX_USERS_SHOWN : SIZE_MAX);
    uint64_t taken = OTHER_LINES + users_shown + json_array_size(json_object_get(status, "bricks"));
    size_t shown =
        sw_min(json_array_size(jobs),
               terminal ? sw_max(sw_sub_sat(window.ws_row, taken), MIN_JOBS_SHOWN) : SIZE_MAX);

    g_print("%sVolume %s: %s%s\n", terminal ? "\033[H\033[J" : "", sw_json_text(status, "volume"),
            *problems ? "NOT HEALTHY" : "healthy", problems);
    g_print("%.0f%% full. Writing %s/s, demoting %s/s. Longest wait for the PFS: %s\n\n",
            100.0 * (double)sw_json_count(status, "used_bytes") /
                (double)sw_max(sw_json_count(status, "capacity_bytes"), 1),
            member_size_text(status, "write_bytes_per_second").text,
            member_size_text(status, "demote_bytes_per_second").text,
            sw_duration_text((double)sw_json_count(status, "oldest_undrained_seconds")).text);
    buffer_status_print(status);
    draw_users(users, users_shown);
    g_print("\n%10s %10s %10s %10s %8s  %-12s %s\n", "state", "this burst", "undrained", "on SSD",
            "nodes", "user", "job");
    for (size_t i = 0; i < shown; i++) {
        const json_t *job = json_array_get(jobs, i);
        g_autofree char *label =
            jobs_label(sw_json_text(job, "name"), (uint32_t)sw_json_count(job, "owner"));

        g_print("%10s %10s %10s %10s %8" G_GUINT64_FORMAT "  %-12s %s\n",
                sw_json_text(job, "state"), member_size_text(job, "burst_bytes").text,
                member_size_text(job, "dirty_bytes").text, member_size_text(job, "ssd_bytes").text,
                sw_json_count(job, "nodes"), sw_json_text(job, "user"), label);
    }
    if (shown < json_array_size(jobs))
        g_print("and %zu more\n", json_array_size(jobs) - shown);
    g_print("\n");
}

bool
command_top(struct invocation *call, GError **error)
{
    struct settings settings = {SW_SECOND_NS, UINT64_MAX};

    call->misused = !read_options(call, &settings, error);
    g_auto(buffer_t) buffer = {0};
    g_autoptr(json_t) before = call->misused || !buffer_open(&buffer, call, call->volume, error)
                                   ? NULL
                                   : buffer_ask(&buffer, json_pack("{ss}", "op", "status"), error);
    if (!before)
        return false;

    for (uint64_t then_ns = sw_now_ns(); settings.count > 0 && !ferror(stdout); settings.count--) {
        g_usleep(settings.interval_ns / 1000);
        json_t *status = buffer_ask(&buffer, json_pack("{ss}", "op", "status"), error);
        double seconds = sw_seconds(sw_now_ns() - then_ns);

        if (!status)
            return false;
        then_ns = sw_now_ns();
        sw_json_set_count(status, "write_bytes_per_second",
                          rate_of(before, status, "total_written_bytes", seconds));
        sw_json_set_count(status, "demote_bytes_per_second",
                          rate_of(before, status, "total_demoted_bytes", seconds));
        add_activity(&buffer, status);
        if (call->json)
            print_json(json_incref(status));
        else
            draw(status);
        json_decref(before);
        before = status;
    }
    return true;
}
