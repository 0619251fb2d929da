/* spillway drain, resume, evict, recall and release: tasks that the daemons carry out. */
#include "cli/mount.h"
#include "cli/task.h"
#include "lib/common/io.h"

const struct option_row drain_options[] = {
    {"HOST",
     "Only that server, which then demotes every file at once until `spillway resume`",
     {"server"}},
    {NULL},
};

/* The paths that a command was given, all in one volume. */
struct selection {
    const struct invocation *call;
    struct volume *volume;
    GPtrArray *paths; /* of struct mounted_path */
    json_t *bricks;   /* the last report from each */
};

#define AUTO_SELECTION __attribute__((cleanup(selection_clear))) struct selection

static void
selection_clear(struct selection *selection)
{
    g_clear_pointer(&selection->volume, volume_free);
    g_ptr_array_unref(selection->paths);
    json_decref(selection->bricks);
}

static bool
selection_init(struct selection *selection, const struct invocation *call, bool follow,
               GError **error)
{
    const char *name = call->volume;

    *selection =
        (struct selection){call, .paths = g_ptr_array_new_with_free_func(mounted_path_free)};
    for (char **argument = call->arguments; *argument; argument++) {
        struct mounted_path *path = mount_resolve(*argument, follow, error);
        if (!path)
            return false;
        g_ptr_array_add(selection->paths, path);
        if (name && strcmp(name, path->volume) != 0)
            return sw_fail(error, "the paths are not all in one volume: run it once for each");
        name = path->volume;
    }
    selection->volume = volume_load_buffer(name, error);
    return selection->volume != NULL;
}

static bool
run_task(struct selection *selection, const char *goal, GError **error)
{
    json_t *paths = json_array();

    for (guint i = 0; i < selection->paths->len; i++)
        task_add_path(paths, ((struct mounted_path *)selection->paths->pdata[i])->inside);
    json_decref(selection->bricks);
    selection->bricks = task_run(selection->call, selection->volume,
                                 json_pack("{ss so}", "goal", goal, "paths", paths), error);
    return selection->bricks != NULL;
}

static const char *
first_open_file(const struct selection *selection)
{
    return sw_json_text(cluster_find(selection->bricks, "open_file", NULL), "open_file");
}

/* Fails if any of the files is being written. Only the drain command accepts that. */
static bool
run_on_closed_files(struct selection *selection, const char *goal, GError **error)
{
    if (!run_task(selection, goal, error))
        return false;
    uint64_t open_files = cluster_sum(selection->bricks, "open_files");
    return open_files == 0 ||
           sw_fail(error,
                   "%" G_GUINT64_FORMAT " files are being written, among them %s: run it again "
                   "once they are closed",
                   open_files, first_open_file(selection));
}

static bool
report(const struct selection *selection, const char *verb, uint64_t files)
{
    uint64_t open_files = cluster_sum(selection->bricks, "open_files");
    g_autofree char *note =
        open_files ? g_strdup_printf(" %" G_GUINT64_FORMAT " more are being written, among them "
                                     "%s: the PFS has what was synced of those.",
                                     open_files, first_open_file(selection))
                   : g_strdup("");

    files -= open_files;
    print_result(
        selection->call,
        json_pack("{sI sI}", "files", (json_int_t)files, "open_files", (json_int_t)open_files),
        "%s %" G_GUINT64_FORMAT " file%s.%s", verb, files, files == 1 ? "" : "s", note);
    return true;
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

    AUTO_SELECTION selection;
    return selection_init(&selection, call, true, error) &&
           (!host || set_draining(call, selection.volume, host, true, error)) &&
           run_task(&selection, "drain", error) &&
           report(&selection, "Drained", cluster_sum(selection.bricks, "files"));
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
    AUTO_SELECTION selection;

    return selection_init(&selection, call, true, error) &&
           run_on_closed_files(&selection, "evict", error) &&
           report(&selection, "Evicted", cluster_sum(selection.bricks, "files"));
}

bool
command_recall(struct invocation *call, GError **error)
{
    AUTO_SELECTION selection;
    bool found = selection_init(&selection, call, true, error);

    for (guint i = 0; found && i < selection.paths->len; i++)
        found = mount_import_tree(selection.paths->pdata[i], NULL, error);
    return found && run_on_closed_files(&selection, "recall", error) &&
           report(&selection, "Recalled", cluster_sum(selection.bricks, "files"));
}

bool
command_release(struct invocation *call, GError **error)
{
    AUTO_SELECTION selection;

    if (!selection_init(&selection, call, false, error) ||
        !run_on_closed_files(&selection, "drain", error))
        return false;
    uint64_t files = cluster_sum(selection.bricks, "files") / selection.volume->replicas;

    /* Twice, since a directory can go only after every brick has released its files. */
    for (int pass = 0; pass < 2; pass++) {
        if (!run_task(&selection, "release", error))
            return false;
    }
    /* A client would enter a directory that is gone, and not the one that is imported again. */
    mount_await_caches();
    return report(&selection, "Released", files);
}
