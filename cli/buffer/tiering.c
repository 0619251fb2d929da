/* spillway drain, resume, evict, recall and release. */
#include "cli/buffer/tiering.h"

#include "cli/buffer/requests.h"
#include "cli/mount.h"
#include "cli/task.h"
#include "lib/common/io.h"

const struct option_row drain_options[] = {
    {"HOST",
     "Only that server, which then demotes every file at once until `spillway resume`. Needs root",
     {"server"}},
    {NULL},
};

static json_t *
run_task(const struct invocation *call, const struct volume *volume, const char *goal,
         json_t *paths, GError **error)
{
    return task_run(call, volume, json_pack("{ss sO*}", "goal", goal, "paths", paths), error);
}

json_t *
tiering_run(const struct invocation *call, const struct volume *volume, const char *goal,
            json_t *paths, GError **error)
{
    bool releases = strcmp(goal, "release") == 0;
    bool drains = strcmp(goal, "drain") == 0;

    if (!drains && json_array_size(paths) == 0) {
        sw_fail(error, "the request names no path");
        return NULL;
    }
    g_autoptr(json_t) bricks = run_task(call, volume, releases ? "drain" : goal, paths, error);
    uint64_t open_files = cluster_sum(bricks, "open_files");
    const char *open_file = sw_json_text(cluster_find(bricks, "open_file", NULL), "open_file");
    if (bricks && open_files > 0 && !drains)
        sw_fail(error,
                "%" G_GUINT64_FORMAT " files are being written, among them %s: run it again once "
                "they are closed",
                open_files, open_file);
    if (!bricks || (open_files > 0 && !drains))
        return NULL;

    /* Twice, since a directory can go only after every brick has released its files. */
    for (int pass = 0; releases && pass < 2; pass++) {
        g_autoptr(json_t) released = run_task(call, volume, goal, paths, error);
        if (!released)
            return NULL;
    }
    uint64_t files =
        (cluster_sum(bricks, "files") - open_files) / (releases ? volume->replicas : 1);
    return json_pack("{sI sI ss}", "files", (json_int_t)files, "open_files", (json_int_t)open_files,
                     "open_file", open_file);
}

/* Returns the paths' volume, which the caller frees. Without paths it is --volume, or "". */
static char *
add_paths(const struct invocation *call, char **arguments, const char *goal, json_t *paths,
          GError **error)
{
    g_autofree char *name = g_strdup(call->volume ?: "");

    for (; *arguments; arguments++) {
        g_autoptr(mounted_path_t) path =
            mount_resolve(*arguments, strcmp(goal, "release") != 0, error);
        struct stat status;

        if (!path || (strcmp(goal, "recall") == 0 && !mount_import_tree(path, NULL, error)) ||
            (lstat(path->absolute, &status) == 0 && !S_ISDIR(status.st_mode) &&
             !mount_check_owner(*arguments, &status, error)))
            return NULL;
        if (*name && strcmp(name, path->volume) != 0) {
            sw_fail(error, "the paths are not all in one volume: run it once for each");
            return NULL;
        }
        task_add_path(paths, path->inside);
        g_free(name);
        name = g_strdup(path->volume);
    }
    return g_steal_pointer(&name);
}

static json_t *
run_on_paths(struct invocation *call, char **arguments, const char *goal, GError **error)
{
    g_auto(buffer_t) buffer = {0};
    g_autoptr(json_t) paths = json_array();
    g_autofree char *name = add_paths(call, arguments, goal, paths, error);

    if (!name || !buffer_open(&buffer, call, *name ? name : NULL, error))
        return NULL;
    return buffer.volume
               ? tiering_run(call, buffer.volume, goal, paths, error)
               : buffer_ask(&buffer, json_pack("{ss sO}", "op", goal, "paths", paths), error);
}

bool
tiering_drain(struct invocation *call, char **arguments, GError **error)
{
    g_autoptr(json_t) result = run_on_paths(call, arguments, "drain", error);

    return result;
}

static bool
report(const struct invocation *call, const char *verb, json_t *taken)
{
    g_autoptr(json_t) result = taken;
    uint64_t files = sw_json_count(result, "files");
    uint64_t open_files = sw_json_count(result, "open_files");
    g_autofree char *note =
        open_files ? g_strdup_printf(" %" G_GUINT64_FORMAT " more are being written, among them "
                                     "%s: the PFS has what was synced of those.",
                                     open_files, sw_json_text(result, "open_file"))
                   : g_strdup("");

    if (result)
        print_result(
            call,
            json_pack("{sI sI}", "files", (json_int_t)files, "open_files", (json_int_t)open_files),
            "%s %" G_GUINT64_FORMAT " file%s%s.%s", verb, files, files == 1 ? "" : "s",
            geteuid() == 0 ? "" : " of yours", note);
    return result;
}

static bool
set_draining(const struct invocation *call, struct volume *volume, const char *host, bool on,
             GError **error)
{
    return volume_narrow(volume, host, error) &&
           cluster_tell(call, volume, json_pack("{ss sb}", "op", "draining", "on", on), error);
}

bool
command_drain(struct invocation *call, GError **error)
{
    const char *host = option_text(call, "server");
    if ((call->misused = host && call->arguments[0]))
        return sw_fail(error, "--server drains all that the server has, so it takes no path");
    if (!host)
        return report(call, "Drained", run_on_paths(call, call->arguments, "drain", error));

    g_autoptr(volume_t) volume =
        require_admin(call, error) ? volume_load_buffer(call->volume, error) : NULL;
    return volume && set_draining(call, volume, host, true, error) &&
           report(call, "Drained", tiering_run(call, volume, "drain", NULL, error));
}

bool
command_resume(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_buffer(call->volume, error);
    const char *host = call->arguments[0];

    if (!volume || !set_draining(call, volume, host, false, error))
        return false;
    print_result(call, json_pack("{ss sb}", "server", host, "draining", false),
                 "%s demotes at its usual pace.", host);
    return true;
}

bool
command_evict(struct invocation *call, GError **error)
{
    return report(call, "Evicted", run_on_paths(call, call->arguments, "evict", error));
}

bool
command_recall(struct invocation *call, GError **error)
{
    return report(call, "Recalled", run_on_paths(call, call->arguments, "recall", error));
}

bool
command_release(struct invocation *call, GError **error)
{
    json_t *result = run_on_paths(call, call->arguments, "release", error);

    /* A client would enter a directory that is gone, and not the one that is imported again. */
    if (result)
        mount_await_caches();
    return report(call, "Released", result);
}
