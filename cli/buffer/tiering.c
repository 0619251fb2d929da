/* spillway drain, resume, evict, recall and release: tasks that the daemons carry out. */
#include "cli/mount.h"
#include "cli/task.h"
#include "lib/common/io.h"

#include <fts.h>
#include <unistd.h>

const struct option_row drain_options[] = {
    {"HOST",
     "Only that server, which then demotes every file at once until `spillway resume`",
     {"server"}},
    {NULL},
};

struct move {
    const struct invocation *call;
    struct volume *volume;
    GPtrArray *paths; /* of struct mounted_path */
    json_t *bricks;   /* the last report from each */
};

#define AUTO_MOVE __attribute__((cleanup(move_clear))) struct move

static void
move_clear(struct move *move)
{
    g_clear_pointer(&move->volume, volume_free);
    g_ptr_array_unref(move->paths);
    json_decref(move->bricks);
}

static bool
move_init(struct move *move, const struct invocation *call, bool follow, GError **error)
{
    const char *name = call->volume;

    *move = (struct move){call, .paths = g_ptr_array_new_with_free_func(mounted_path_free)};
    for (char **argument = call->arguments; *argument; argument++) {
        struct mounted_path *path = mount_resolve(*argument, follow, error);
        if (!path)
            return false;
        g_ptr_array_add(move->paths, path);
        if (name && strcmp(name, path->volume) != 0)
            return sw_fail(error, "the paths are not all in one volume: run it once for each");
        name = path->volume;
    }
    move->volume = volume_load_enabled(name, error);
    return move->volume != NULL;
}

static bool
run_task(struct move *move, const char *goal, GError **error)
{
    json_t *paths = json_array();

    for (guint i = 0; i < move->paths->len; i++)
        task_add_path(paths, ((struct mounted_path *)move->paths->pdata[i])->inside);
    json_decref(move->bricks);
    move->bricks = task_run(move->call, move->volume,
                            json_pack("{ss so}", "goal", goal, "paths", paths), error);
    return move->bricks != NULL;
}

static const char *
an_open_file(const struct move *move)
{
    return sw_json_text(cluster_find(move->bricks, "open_file", NULL), "open_file");
}

/* Only drain is content with what has been synced of a file that is being written. */
static bool
run_to_the_end(struct move *move, const char *goal, GError **error)
{
    if (!run_task(move, goal, error))
        return false;
    uint64_t open_files = cluster_sum(move->bricks, "open_files");
    return open_files == 0 ||
           sw_fail(error,
                   "%" G_GUINT64_FORMAT " files are being written, among them %s: run it again "
                   "once they are closed",
                   open_files, an_open_file(move));
}

static bool
report(const struct move *move, const char *verb, uint64_t files)
{
    uint64_t open_files = cluster_sum(move->bricks, "open_files");
    g_autofree char *note =
        open_files ? g_strdup_printf(" %" G_GUINT64_FORMAT " more are being written, among them "
                                     "%s: the PFS has what was synced of those.",
                                     open_files, an_open_file(move))
                   : g_strdup("");

    files -= open_files;
    print_result(
        move->call,
        json_pack("{sI sI}", "files", (json_int_t)files, "open_files", (json_int_t)open_files),
        "%s %" G_GUINT64_FORMAT " file%s.%s", verb, files, files == 1 ? "" : "s", note);
    return true;
}

static bool
run_command(const struct invocation *call, const char *goal, const char *verb, GError **error)
{
    AUTO_MOVE move;

    return move_init(&move, call, true, error) &&
           (strcmp(goal, "drain") == 0 ? run_task : run_to_the_end)(&move, goal, error) &&
           report(&move, verb, cluster_sum(move.bricks, "files"));
}

static bool
set_draining(struct move *move, const char *host, bool on, GError **error)
{
    return volume_narrow(move->volume, host, error) &&
           cluster_tell(move->call, move->volume, json_pack("{ss sb}", "op", "draining", "on", on),
                        error);
}

bool
command_drain(struct invocation *call, GError **error)
{
    const char *host = option_text(call, "server");
    if (!host)
        return run_command(call, "drain", "Drained", error);
    if ((call->misused = call->arguments[0]))
        return sw_fail(error, "--server drains all that the server has, so it takes no path");

    AUTO_MOVE move;
    if (!move_init(&move, call, true, error) || !set_draining(&move, host, true, error))
        return false;
    move.bricks = task_run(call, move.volume, json_pack("{ss}", "goal", "drain"), error);
    return move.bricks && report(&move, "Drained", cluster_sum(move.bricks, "files"));
}

bool
command_resume(struct invocation *call, GError **error)
{
    AUTO_MOVE move = {call, volume_load_enabled(call->volume, error), g_ptr_array_new()};
    const char *host = call->arguments[0];

    if (!move.volume || !set_draining(&move, host, false, error))
        return false;
    print_result(call, json_pack("{ss sb}", "server", host, "draining", false),
                 "%s demotes at its usual pace.", host);
    return true;
}

bool
command_evict(struct invocation *call, GError **error)
{
    return run_command(call, "evict", "Evicted", error);
}

bool
command_recall(struct invocation *call, GError **error)
{
    return run_command(call, "recall", "Recalled", error);
}

/* Anything without the mark appeared after the drain, and the PFS does not have it. */
static int
remove_if_released(const FTSENT *item)
{
    struct file_state state;

    if (item->fts_info == FTS_DEFAULT)
        return -EOPNOTSUPP;
    if (item->fts_errno != 0)
        return -item->fts_errno;
    int rc = mount_state(item->fts_accpath, &state);
    if (rc < 0 || !state.released)
        return rc < 0 ? rc : -EBUSY;
    return sw_check(item->fts_info == FTS_DP ? rmdir(item->fts_accpath)
                                             : unlink(item->fts_accpath));
}

static bool
remove_tree(const struct mounted_path *path, uint64_t *files, GError **error)
{
    FTS *tree = fts_open((char *[]){path->absolute, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    bool removed = tree || sw_fail(error, "%s", g_strerror(errno));
    const FTSENT *item;

    while (tree && (item = fts_read(tree))) {
        if (item->fts_info == FTS_D || (item->fts_level == FTS_ROOTLEVEL && path->is_mount_point))
            continue;
        int rc = remove_if_released(item);
        *files += rc == 0 && item->fts_info == FTS_F;
        if (rc == 0 || rc == -ENOENT || !removed)
            continue;

        g_autofree char *shown = sw_printable(item->fts_path);
        const char *cause = rc == -EBUSY ? "it changed meanwhile; run this again" : g_strerror(-rc);
        removed = sw_fail(error, "%s stays in the volume: %s", shown,
                          rc == -EOPNOTSUPP ? "special files are not copied; remove it" : cause);
    }
    if (tree)
        fts_close(tree);
    return removed;
}

bool
command_release(struct invocation *call, GError **error)
{
    AUTO_MOVE move;
    uint64_t files = 0;

    /* Drained first, so that the likely failures come before anything is marked. */
    if (!move_init(&move, call, false, error) || !run_to_the_end(&move, "drain", error))
        return false;
    bool released = run_to_the_end(&move, "release", error);
    for (guint i = 0; released && i < move.paths->len; i++)
        released = remove_tree(move.paths->pdata[i], &files, error);

    /* Takes the marks off whatever is left, and waits for the PFS tree. */
    return run_task(&move, "retain", released ? error : NULL) && released &&
           report(&move, "Released", files);
}
