/* spillway undrained: whether the PFS has everything, and if not, when it will. */
#include "cli/cluster.h"
#include "cli/monitor/jobs.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

#include <math.h>

#define MAX_FILES 20

/* Rounded up, since one replica may be ahead of another. */
static uint64_t
once(uint64_t count, uint64_t replicas)
{
    return sw_round_up(count, replicas) / replicas;
}

static json_t *
join_jobs(const json_t *bricks, uint64_t replicas)
{
    static const char *const sums[] = {"files", "open_files", "bytes"};
    g_autoptr(json_t) by_id = json_object();
    json_t *jobs = json_array();
    const char *id;
    json_t *share;

    SW_FOREACH_JSON (brick, bricks) {
        json_object_foreach (json_object_get(brick, "jobs"), id, share) {
            json_t *job = json_object_get(by_id, id);

            if (!job) {
                json_object_set(by_id, id, share);
                json_array_append(jobs, share);
            }
            for (size_t i = 0; job && i < SW_COUNT(sums); i++)
                sw_json_set_count(job, sums[i],
                                  sw_json_count(job, sums[i]) + sw_json_count(share, sums[i]));
        }
    }
    SW_FOREACH_JSON (job, jobs) {
        (void)jobs_name_user(job);
        json_object_del(job, "stripes");
        for (size_t i = 0; i < SW_COUNT(sums); i++)
            sw_json_set_count(job, sums[i], once(sw_json_count(job, sums[i]), replicas));
    }
    return jobs;
}

static int
oldest_first(gconstpointer a, gconstpointer b)
{
    return sw_order_real(sw_json_number(b, "seconds"), sw_json_number(a, "seconds"));
}

static json_t *
join_files(const json_t *bricks)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) all = NULL;
    json_t *files = json_array();

    SW_FOREACH_JSON (brick, bricks) {
        SW_FOREACH_JSON (file, json_object_get(brick, "oldest")) {
            if (g_hash_table_add(paths, (char *)sw_json_text(file, "path")))
                all = g_list_prepend(all, file);
        }
    }
    all = g_list_sort(all, oldest_first);
    for (const GList *link = all; link && json_array_size(files) < MAX_FILES; link = link->next) {
        (void)jobs_name_user(link->data);
        json_array_append(files, link->data);
    }
    return files;
}

/* That of the slowest brick, or JSON's null if one has not measured its rate yet. */
static json_t *
estimate_seconds(const json_t *bricks, bool with_delay)
{
    double longest = 0;

    SW_FOREACH_JSON (brick, bricks) {
        double bytes = sw_json_number(brick, "bytes");
        double rate = sw_json_number(brick, "bytes_per_second");

        if (bytes > 0 && rate == 0)
            return json_null();
        longest = fmax(longest, (bytes > 0 ? bytes / rate : 0) +
                                    (with_delay ? sw_json_number(brick, "delay_seconds") : 0));
    }
    return json_real(longest);
}

/* What keeps the files from the PFS however long one waits; or NULL. */
static json_t *
find_obstacle(const json_t *reply)
{
    const json_t *bricks = json_object_get(reply, "bricks");
    const json_t *failed = cluster_find(bricks, "failure", NULL);

    if (json_object_get(reply, "problem"))
        return json_sprintf("not all bricks answer: %s", sw_json_text(reply, "problem"));
    if (!cluster_all_true(bricks, "current"))
        return json_string("spillwayd is still scanning a brick");
    if (cluster_sum(bricks, "unreadable_files") > 0)
        return json_string("some files have a damaged record: see `spillway status`");
    return failed ? json_sprintf("demotion fails: %s", sw_json_text(failed, "failure")) : NULL;
}

static json_t *
summarize(const json_t *reply)
{
    const json_t *bricks = json_object_get(reply, "bricks");
    uint64_t replicas = sw_max(sw_json_count(reply, "replicas"), 1);
    uint64_t files = once(cluster_sum(bricks, "files"), replicas);
    uint64_t open_files = once(cluster_sum(bricks, "open_files"), replicas);
    bool has_changes = cluster_find(bricks, "unshown_changes", NULL);
    bool is_paused = cluster_find(bricks, "paused", NULL);
    json_t *obstacle = find_obstacle(reply);
    bool is_safe =
        files + open_files + cluster_sum(bricks, "stripes") == 0 && !has_changes && !obstacle;

    return json_pack(
        "{sb sI sI sI sb sb so so so so so*}", "safe", is_safe, "files", (json_int_t)files,
        "open_files", (json_int_t)open_files, "bytes",
        (json_int_t)once(cluster_sum(bricks, "bytes"), replicas), "unshown_changes", has_changes,
        "paused", is_paused, "seconds",
        obstacle || is_paused || open_files > 0 ? json_null() : estimate_seconds(bricks, true),
        "drain_seconds", obstacle ? json_null() : estimate_seconds(bricks, false), "jobs",
        join_jobs(bricks, replicas), "oldest", join_files(bricks), "problem", obstacle);
}

static void
print_forecast(const json_t *summary)
{
    if (json_object_get(summary, "problem"))
        g_print("Waiting may not help: %s.\n", sw_json_text(summary, "problem"));
    if (sw_json_count(summary, "open_files") > 0)
        g_print("Open for writing: %" G_GUINT64_FORMAT ". Their jobs must close them first.\n",
                sw_json_count(summary, "open_files"));
    if (json_is_true(json_object_get(summary, "paused")))
        g_print("Demotion is paused, so only `spillway drain` moves files.\n");
    if (json_is_true(json_object_get(summary, "unshown_changes")))
        g_print("Some names and removals have yet to show on the PFS.\n");
    if (json_is_real(json_object_get(summary, "seconds")))
        g_print("If no more is written, the PFS will have it all in about %s.\n",
                sw_duration_text(ceil(sw_json_number(summary, "seconds"))).text);
    if (json_is_real(json_object_get(summary, "drain_seconds")))
        g_print("`spillway drain` would take about %s.\n",
                sw_duration_text(ceil(sw_json_number(summary, "drain_seconds"))).text);
    else if (!json_object_get(summary, "problem"))
        g_print("Too little has been demoted to tell how long it will take. `spillway drain` "
                "begins at once.\n");
}

static void
print_details(const json_t *summary)
{
    if (json_array_size(json_object_get(summary, "jobs")) > 0)
        g_print("%8s %10s  %-12s %s\n", "files", "undrained", "user", "job");
    SW_FOREACH_JSON (job, json_object_get(summary, "jobs")) {
        g_autofree char *label =
            jobs_label(sw_json_text(job, "name"), (uint32_t)sw_json_count(job, "owner"));

        g_print("%8" G_GUINT64_FORMAT " %10s  %-12s %s\n", sw_json_count(job, "files"),
                member_size_text(job, "bytes").text, sw_json_text(job, "user"), label);
    }
    if (json_array_size(json_object_get(summary, "oldest")) > 0)
        g_print("\nThe files that have waited longest, by their paths in the volume:\n");
    SW_FOREACH_JSON (file, json_object_get(summary, "oldest"))
        g_print("  %s: %s\n", sw_json_text(file, "path"), sw_json_text(file, "why"));
    g_print("\n");
    print_forecast(summary);
}

bool
command_undrained(struct invocation *call, GError **error)
{
    g_auto(buffer_t) buffer = {0};
    g_autoptr(json_t) reply = buffer_open(&buffer, call, call->volume, error)
                                  ? buffer_ask(&buffer, json_pack("{ss}", "op", "undrained"), error)
                                  : NULL;
    if (!reply)
        return false;

    g_autoptr(json_t) summary = summarize(reply);
    bool is_safe = json_is_true(json_object_get(summary, "safe"));
    if (is_safe || call->json)
        print_result(call, json_incref(summary), "%s",
                     geteuid() == 0 ? "It is safe to power off: the PFS has everything."
                                    : "The PFS has all your files.");
    else
        print_details(summary);
    return is_safe || sw_fail(error, "%s",
                              geteuid() == 0 ? "it is not safe to power off yet"
                                             : "the PFS does not have all your files yet");
}
