/* spillway drain, evict, recall and release: tasks that the daemons carry out. */
#include "daemons/cli/cluster.h"
#include "daemons/cli/mount.h"
#include "lib/base/io.h"
#include "lib/base/units.h"

#include <fts.h>
#include <unistd.h>

#define TERMINAL_PROGRESS_NS (SW_SECOND_NS / 2)
#define LOG_PROGRESS_NS (5 * SW_SECOND_NS)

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

static json_t *
start_request(const struct move *move, const char *goal)
{
    json_t *paths = json_array();

    for (guint i = 0; i < move->paths->len; i++) {
        const struct mounted_path *path = move->paths->pdata[i];
        g_autofree char *escaped = g_uri_escape_string(path->inside, "/", FALSE);
        json_array_append_new(paths, json_string(escaped));
    }
    return json_pack("{ss ss so}", "op", "start", "goal", goal, "paths", paths);
}

static bool
poll_servers(struct move *move, const GPtrArray *servers, const json_t *tasks, GError **error)
{
    json_decref(move->bricks);
    move->bricks = json_array();
    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(json_t) reply = cluster_ask(move->call, move->volume, servers->pdata[i],
                                              json_array_get(tasks, i), error);
        if (!reply || !cluster_collect(move->volume, servers->pdata[i], reply, move->bricks, error))
            return false;
    }
    return true;
}

static bool
is_done(const json_t *bricks)
{
    const json_t *brick;
    size_t i;

    json_array_foreach (bricks, i, brick) {
        if (!json_is_true(json_object_get(brick, "done")))
            return false;
    }
    return true;
}

static bool
await_tasks(struct move *move, const char *goal, const GPtrArray *servers, const json_t *tasks,
            GError **error)
{
    bool terminal = isatty(STDERR_FILENO);
    uint64_t shown_ns = sw_now_ns();
    bool answered;

    while ((answered = poll_servers(move, servers, tasks, error)) && !is_done(move->bricks)) {
        if (sw_now_ns() - shown_ns < (terminal ? TERMINAL_PROGRESS_NS : LOG_PROGRESS_NS) ||
            (move->call->json && !terminal))
            continue;
        shown_ns = sw_now_ns();
        g_printerr("%s: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " files, %s demoted%s", goal,
                   cluster_sum(move->bricks, "finished_files"), cluster_sum(move->bricks, "files"),
                   sw_size_text(cluster_sum(move->bricks, "demoted_bytes")).text,
                   terminal ? "\033[K\r" : "\n");
    }
    if (terminal)
        g_printerr("\033[K");
    return answered;
}

static bool
run_task(struct move *move, const char *goal, GError **error)
{
    g_autoptr(GPtrArray) servers = cluster_servers(move->volume);
    g_autoptr(json_t) request = start_request(move, goal);
    g_autoptr(json_t) tasks = json_array();
    const json_t *brick;
    size_t index;

    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(json_t) reply =
            cluster_ask(move->call, move->volume, servers->pdata[i], request, error);
        if (!reply)
            return false;
        json_array_append_new(tasks, json_pack("{ss sI}", "op", "progress", "task",
                                               (json_int_t)sw_json_count(reply, "task")));
    }
    if (!await_tasks(move, goal, servers, tasks, error))
        return false;
    json_array_foreach (move->bricks, index, brick) {
        if (json_object_get(brick, "failure"))
            return sw_fail(error, "%s:%s: %s. See `spillway doctor`", sw_json_text(brick, "host"),
                           sw_json_text(brick, "path"), sw_json_text(brick, "failure"));
    }
    return true;
}

/* Only drain may pass over a file that is being written. */
static bool
run_to_the_end(struct move *move, const char *goal, GError **error)
{
    if (!run_task(move, goal, error))
        return false;
    uint64_t open_files = cluster_sum(move->bricks, "open_files");
    return open_files == 0 ||
           sw_fail(error,
                   "%" G_GUINT64_FORMAT " files are being written: run it again once they "
                   "are closed",
                   open_files);
}

static bool
report(const struct move *move, const char *verb, uint64_t files)
{
    uint64_t open_files = cluster_sum(move->bricks, "open_files");
    g_autofree char *note =
        open_files
            ? g_strdup_printf(" Left %" G_GUINT64_FORMAT " that are being written.", open_files)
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

bool
command_drain(struct invocation *call, GError **error)
{
    return run_command(call, "drain", "Drained", error);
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
