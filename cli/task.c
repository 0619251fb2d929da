#include "cli/task.h"

#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

/* `polls` has, for each server, the request that asks for the task's progress there. */
static json_t *
poll_servers(const struct invocation *call, const struct volume *volume, json_t *polls,
             GError **error)
{
    GError *cause = NULL;
    g_autoptr(json_t) bricks = cluster_report(call, volume, json_incref(polls), &cause);

    if (cause)
        g_propagate_error(error, cause);
    return cause ? NULL : g_steal_pointer(&bricks);
}

/* Returns the last report of each brick, whether or not it has failed. */
static json_t *
run_everywhere(const struct invocation *call, const struct volume *volume, json_t *request,
               GError **error)
{
    json_object_set_new(request, "op", json_string("start"));
    g_autoptr(GArray) answers = cluster_ask_all(call, volume, request);
    g_autoptr(json_t) polls = json_array();

    SW_FOREACH_ELEMENT (const struct cluster_answer, answer, answers) {
        if (!cluster_has_replied(answer, error))
            return NULL;
        json_array_append_new(polls, json_pack("{ss sI}", "op", "progress", "task",
                                               (json_int_t)sw_json_count(answer->reply, "task")));
    }

    const char *goal = sw_json_text(request, "goal");
    bool quiet = g_strv_contains((const char *[]){"calibrate", "check", NULL}, goal);
    json_t *bricks;

    for (; (bricks = poll_servers(call, volume, polls, error)) && !cluster_all_true(bricks, "done");
         json_decref(bricks)) {
        g_autofree char *text = g_strdup_printf(
            "%s: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " files, %s demoted", goal,
            cluster_sum(bricks, "finished_files"), cluster_sum(bricks, "files"),
            sw_size_text(cluster_sum(bricks, "demoted_bytes")).text);

        if (!quiet)
            print_progress(call, text);
    }
    print_progress(call, NULL);
    return bricks;
}

/* Returns the reports, or frees them and returns NULL if one has a failure. */
static json_t *
unless_failed(json_t *reports, GError **error)
{
    const json_t *brick = cluster_find(reports, "failure", NULL);
    if (!brick)
        return reports;

    sw_fail(error, "%s:%s: %s. See `spillway doctor`", sw_json_text(brick, "host"),
            sw_json_text(brick, "path"), sw_json_text(brick, "failure"));
    json_decref(reports);
    return NULL;
}

json_t *
task_run_once(const struct invocation *call, const struct volume *volume, json_t *taken,
              GError **error)
{
    g_autoptr(json_t) request = taken;

    return unless_failed(run_everywhere(call, volume, request, error), error);
}

static json_t *
publish(const struct invocation *call, const struct volume *volume, json_t *paths, GError **error)
{
    g_autoptr(json_t) request = json_pack("{ss sO*}", "goal", "publish", "paths", paths);

    return run_everywhere(call, volume, request, error);
}

/*
 * A removed file stays on the PFS until the files that replace it are there. If the PFS is too full
 * for those, the daemons free such copies a few at a time. So the task is repeated for as long as
 * that frees some.
 */
static json_t *
run_while_space_is_freed(const struct invocation *call, const struct volume *volume,
                         json_t *request, GError **error)
{
    for (;;) {
        g_autoptr(json_t) bricks = run_everywhere(call, volume, request, error);
        g_autoptr(json_t) after =
            cluster_find(bricks, "pfs_is_full", NULL) ? publish(call, volume, NULL, NULL) : NULL;

        if (!after || cluster_sum(after, "freed_copies") <= cluster_sum(bricks, "freed_before"))
            return unless_failed(g_steal_pointer(&bricks), error);
    }
}

/* Only the bricks of the base files know which files under the paths are striped. */
static bool
run_on_stripes(const struct invocation *call, const struct volume *volume, const char *goal,
               json_t *bricks, GError **error)
{
    g_autoptr(json_t) files = json_array();

    SW_FOREACH_JSON (brick, bricks)
        json_array_extend(files, json_object_get(brick, "striped"));
    if (json_array_size(files) == 0 || strcmp(goal, "release") == 0)
        return true;

    g_autoptr(json_t) request = json_pack("{ss sO}", "goal", goal, "stripes_of", files);
    g_autoptr(json_t) reports = run_while_space_is_freed(call, volume, request, error);
    return reports;
}

/*
 * The PFS tree is updated in a last round, so that no brick shows a file there before the other
 * bricks have demoted the files that it may refer to.
 */
json_t *
task_run(const struct invocation *call, const struct volume *volume, json_t *taken, GError **error)
{
    g_autoptr(json_t) request = taken;
    g_autoptr(json_t) bricks = run_while_space_is_freed(call, volume, request, error);
    g_autoptr(json_t) shown =
        bricks && run_on_stripes(call, volume, sw_json_text(request, "goal"), bricks, error)
            ? unless_failed(publish(call, volume, json_object_get(request, "paths"), error), error)
            : NULL;

    return shown ? g_steal_pointer(&bricks) : NULL;
}

void
task_add_path(json_t *paths, const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);

    json_array_append_new(paths, json_string(escaped));
}
