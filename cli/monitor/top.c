/* spillway top. */
#include "cli/buffer/status.h"
#include "cli/problems.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define OTHER_LINES 12 /* on the screen, besides one for each brick and job */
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

/* Adds one brick's figures for a job to the job's totals. */
static void
add_share(GHashTable *jobs, const json_t *share)
{
    static const char *const sums[] = {"burst_bytes", "ssd_bytes", "dirty_bytes"};
    json_int_t id = json_integer_value(json_object_get(share, "job"));
    json_int_t turn = json_integer_value(json_object_get(share, "turn"));
    json_t *job = g_hash_table_lookup(jobs, &id);

    if (!job) {
        job = json_pack("{ss ss}", "name", sw_json_text(share, "name"), "state", "idle");
        g_hash_table_insert(jobs, g_memdup2(&id, sizeof(id)), job);
    }
    sw_json_set_count(job, "nodes",
                      sw_max(sw_json_count(job, "nodes"), sw_json_count(share, "nodes")));
    for (size_t i = 0; i < SW_COUNT(sums); i++)
        sw_json_set_count(job, sums[i],
                          sw_json_count(job, sums[i]) + sw_json_count(share, sums[i]));
    if (turn >= 0 && json_is_true(json_object_get(share, "direct")))
        json_object_set_new(job, "state", json_string("direct"));
    else if (turn == 0 || (turn > 0 && strcmp(sw_json_text(job, "state"), "idle") == 0))
        json_object_set_new(job, "state", json_string(turn == 0 ? "writing" : "queued"));
}

static int
busiest_first(gconstpointer a, gconstpointer b)
{
    int order = (strcmp(sw_json_text(a, "state"), "idle") == 0) -
                (strcmp(sw_json_text(b, "state"), "idle") == 0);

    order =
        order ? order : sw_order(sw_json_count(b, "dirty_bytes"), sw_json_count(a, "dirty_bytes"));
    order = order ? order : sw_order(sw_json_count(b, "ssd_bytes"), sw_json_count(a, "ssd_bytes"));
    return order ? order : strcmp(sw_json_text(a, "name"), sw_json_text(b, "name"));
}

/* A server that does not answer is already among the status's problems. */
static json_t *
gather_jobs(const struct invocation *call, const struct volume *volume)
{
    g_autoptr(json_t) bricks =
        cluster_report(call, volume, json_pack("{ss}", "op", "activity"), NULL);
    g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    json_t *listed = json_array();

    SW_FOREACH_JSON (brick, bricks) {
        SW_FOREACH_JSON (share, json_object_get(brick, "jobs"))
            add_share(jobs, share);
    }
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(jobs), busiest_first);
    for (const GList *item = sorted; item; item = item->next)
        json_array_append_new(listed, item->data);
    return listed;
}

static void
draw(const json_t *status)
{
    g_autofree char *problems = problems_format(json_object_get(status, "problems"));
    const json_t *jobs = json_object_get(status, "jobs");
    struct winsize window = {0};
    bool terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0;
    uint64_t taken = OTHER_LINES + json_array_size(json_object_get(status, "bricks"));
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
    g_print("\n%10s %10s %10s %10s %8s  %s\n", "state", "this burst", "undrained", "on SSD",
            "nodes", "job");
    for (size_t i = 0; i < shown; i++) {
        const json_t *job = json_array_get(jobs, i);

        g_print("%10s %10s %10s %10s %8" G_GUINT64_FORMAT "  %s\n", sw_json_text(job, "state"),
                member_size_text(job, "burst_bytes").text,
                member_size_text(job, "dirty_bytes").text, member_size_text(job, "ssd_bytes").text,
                sw_json_count(job, "nodes"), sw_json_text(job, "name"));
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
    g_autoptr(volume_t) volume = call->misused ? NULL : volume_load_buffer(call->volume, error);
    if (!volume)
        return false;

    g_autoptr(json_t) before = buffer_status(call, volume);
    for (uint64_t then_ns = sw_now_ns(); settings.count > 0 && !ferror(stdout); settings.count--) {
        g_usleep(settings.interval_ns / 1000);
        json_t *status = buffer_status(call, volume);
        double seconds = sw_seconds(sw_now_ns() - then_ns);

        then_ns = sw_now_ns();
        sw_json_set_count(status, "write_bytes_per_second",
                          rate_of(before, status, "total_written_bytes", seconds));
        sw_json_set_count(status, "demote_bytes_per_second",
                          rate_of(before, status, "total_demoted_bytes", seconds));
        json_object_set_new(status, "jobs", gather_jobs(call, volume));
        if (call->json)
            print_json(json_incref(status));
        else
            draw(status);
        json_decref(before);
        before = status;
    }
    return true;
}
