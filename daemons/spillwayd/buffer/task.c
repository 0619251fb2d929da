#include "daemons/spillwayd/buffer/task.h"

#include "daemons/spillwayd/buffer/fsck.h"
#include "daemons/spillwayd/buffer/owners.h"
#include "daemons/spillwayd/buffer/replay/drain_barrier.h"
#include "lib/buffer/import_protocol.h"
#include "lib/program/brick_paths.h"

#define ABANDONED_NS (60 * SW_SECOND_NS)
#define FIRST_FSCK_NS (600 * SW_SECOND_NS) /* so that restarts cannot delay it for ever */
#define FORGET_TIMEOUT_NS (60 * SW_SECOND_NS)
#define IMPORTER_START_NS (30 * SW_SECOND_NS)
#define IMPORTER_POLL_NS (100 * SW_MILLISECOND_NS)
#define BETWEEN_POLLS_NS (2 * SW_SECOND_NS)
#define REPORT_TIMEOUT_US (G_USEC_PER_SEC / 4)

/* A task's share on one brick, run by a thread of its own. The brick's lock guards it. */
struct subtask {
    struct brick *brick;
    struct task_scope scope;
    struct work_queue work;
    uint64_t total;
    uint64_t demoted_before;
    uint64_t freed_before;
    _Atomic bool cancelled;
    bool done;
    char *error;
    char *open_file; /* one of those that are being written */
    json_t *findings;
    json_t *striped; /* the gfids of the striped files under its paths */
};

struct task {
    uint64_t id;
    uint64_t polled_ns;
    bool is_periodic;
    bool publishes;
    GPtrArray *subtasks;
};

static GMutex lock;
static GSList *tasks;
static _Atomic uint64_t publishing_until_ns;

static void
clear_subtask(gpointer argument)
{
    struct subtask *subtask = argument;

    g_queue_clear_full(&subtask->work.waiting, g_free);
    g_ptr_array_unref(subtask->scope.paths);
    g_free(subtask->error);
    g_free(subtask->open_file);
    json_decref(subtask->findings);
    json_decref(subtask->striped);
    g_clear_pointer(&subtask->scope.stripes_of, g_hash_table_unref);
    brick_unref(subtask->brick);
}

static void
put_subtask(gpointer subtask)
{
    g_atomic_rc_box_release_full(subtask, clear_subtask);
}

static void
add_if_undrained(gpointer gfid, gpointer item, gpointer context)
{
    const struct entry *entry = item;
    struct subtask *subtask = context;

    if ((sw_is_drained(entry->state) && !entry->has_writers) ||
        !owners_may_see(subtask->scope.user, entry->owner))
        return;
    g_queue_push_tail(&subtask->work.waiting, g_memdup2(gfid, sizeof(struct sw_gfid)));
}

static void
add_if_stripe_of(gpointer gfid, gpointer item, gpointer context)
{
    const struct entry *entry = item;
    struct subtask *subtask = context;

    if (entry->is_stripe && g_hash_table_contains(subtask->scope.stripes_of, &entry->base) &&
        (subtask->work.goal != GOAL_DRAIN || !sw_is_drained(entry->state)))
        g_queue_push_tail(&subtask->work.waiting, g_memdup2(gfid, sizeof(struct sw_gfid)));
}

static uint64_t
count_files(const struct subtask *subtask)
{
    uint64_t count = 0;

    for (const GList *link = subtask->work.waiting.head; link; link = link->next) {
        const struct entry *entry =
            index_find(&subtask->brick->index, *(struct sw_gfid *)link->data);

        count += !entry || !entry->is_stripe;
    }
    return count;
}

/* With the brick's lock: waits until a mover has tried to remove removed files' stripes. */
static void
await_reaping(struct subtask *subtask)
{
    struct brick *brick = subtask->brick;
    uint64_t removed = brick->stats.removed_striped_files;

    while (brick->alive && !subtask->cancelled && brick->reaped < removed)
        brick_wait(brick);
}

/* These run with the brick's lock, and return a message if they fail. */

static char *
list_files(struct subtask *subtask)
{
    struct brick *brick = subtask->brick;
    GQueue found = G_QUEUE_INIT;
    int rc = 0;

    if (subtask->work.goal == GOAL_CALIBRATE) {
        g_queue_push_tail(&subtask->work.waiting, g_memdup2(&sw_root_gfid, sizeof(sw_root_gfid)));
        return NULL;
    }
    if (subtask->scope.stripes_of) {
        g_hash_table_foreach(brick->index.entries, add_if_stripe_of, subtask);
        return NULL;
    }
    if (subtask->scope.paths->len == 0) {
        await_reaping(subtask);
        g_hash_table_foreach(brick->index.entries, add_if_undrained, subtask);
        return NULL;
    }
    bool everything = subtask->work.goal == GOAL_RELEASE; /* directories and links too */
    g_mutex_unlock(&brick->lock);
    for (guint i = 0; rc == 0 && i < subtask->scope.paths->len; i++)
        rc = sw_brick_list_files(brick->self.brick, subtask->scope.paths->pdata[i], everything,
                                 &found);
    owners_keep_own(brick, subtask->scope.user, &found);
    g_mutex_lock(&brick->lock);
    for (struct sw_gfid *gfid; (gfid = g_queue_pop_head(&found));) {
        const struct entry *entry = index_find(&brick->index, *gfid);
        bool is_imported = entry ? entry->copy_id == SW_IMPORTED_COPY_ID
                                 : catalog_has_copy(brick->catalog, *gfid, SW_IMPORTED_COPY_ID);

        if (entry && !sw_is_drained(entry->state))
            gfid_set_add(brick->to_publish, entry->gfid);
        if (entry && entry->has_stripes)
            json_array_append_new(subtask->striped, json_string(sw_gfid_text(*gfid).text));
        /* A release of the whole volume leaves stripes to go with their files. */
        bool stays = everything && (sw_is_shard_directory(*gfid) || (entry && entry->is_stripe));
        if (stays ||
            (is_imported ? subtask->work.goal == GOAL_DRAIN : subtask->work.goal == GOAL_FORGET))
            g_free(gfid);
        else
            g_queue_push_tail(&subtask->work.waiting, gfid);
    }
    return rc < 0 ? g_strdup_printf("cannot list the files: %s", g_strerror(-rc)) : NULL;
}

static char *
run_work_queue(struct subtask *subtask)
{
    struct brick *brick = subtask->brick;
    struct work_queue *work = &subtask->work;

    subtask->total = count_files(subtask);
    g_queue_push_tail(&brick->work_queues, work);
    brick_wake(brick);
    while (brick->alive && work->waiting.length > 0 && !subtask->cancelled)
        brick_wait(brick);
    g_queue_remove(&brick->work_queues, work);
    while (brick->alive && work->running > 0)
        brick_wait(brick);
    if (work->being_written > 0 && !subtask->open_file)
        subtask->open_file = sw_brick_printable_path(brick->self.brick, work->first_open);
    if (work->failed == 0)
        return NULL;

    g_mutex_unlock(&brick->lock);
    g_autofree char *path = sw_brick_printable_path(brick->self.brick, work->first_failure);
    g_mutex_lock(&brick->lock);
    const char *cause = sw_pfs_strerror(work->first_error);
    if (work->first_error == -ENOSPC)
        cause = work->goal == GOAL_RECALL ? "the buffer is full" : "the PFS is full";
    if (work->first_error == -EAGAIN)
        cause = "it is rewritten faster than it can be copied";
    if (work->first_error == -ETXTBSY)
        cause = "it is pinned: unpin it first";
    if (work->goal == GOAL_CALIBRATE)
        return g_strconcat(
            "cannot calibrate: ",
            work->first_error == -ENOBUFS ? "less than 32 MiB is free: evict some files" : cause,
            NULL);
    return g_strdup_printf("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                           " files failed, first %s: %s",
                           work->failed, subtask->total, path, cause);
}

/* A directory that is not empty stays, and so does an object that is in conflict. */
static int
forget_one(const char *brick, struct sw_gfid gfid)
{
    struct sw_import_request request = {
        .op = SW_IMPORT_FORGET, .reason = SW_DROP_ASKED, .gfid = gfid};
    struct stat status;
    uint64_t deadline_ns = sw_now_ns() + IMPORTER_START_NS;
    int rc;

    while ((rc = sw_import_call(brick, request, sw_now_ns() + FORGET_TIMEOUT_NS)) == -ESRCH &&
           sw_now_ns() < deadline_ns && daemon_pause(IMPORTER_POLL_NS))
        continue;
    if (rc != -EBUSY && rc != -ENOTEMPTY)
        return rc;
    return sw_brick_kind(brick, gfid, &status) == SW_KIND_DIRECTORY ||
                   sw_brick_has_conflict(brick, gfid)
               ? 0
               : rc;
}

/* In reverse, so that each directory comes after what it holds. */
static char *
forget_files(struct subtask *subtask)
{
    struct brick *brick = subtask->brick;
    char *error = NULL;

    subtask->total = subtask->work.waiting.length;
    while (subtask->work.waiting.length > 0 && !subtask->cancelled) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_tail(&subtask->work.waiting);

        g_mutex_unlock(&brick->lock);
        int rc = forget_one(brick->self.brick, *gfid);
        if (rc < 0 && !error) {
            g_autofree char *path = sw_brick_printable_path(brick->self.brick, *gfid);
            error = g_strdup_printf("%s stays in the buffer: %s", path,
                                    rc == -EBUSY   ? "it changed meanwhile; run this again"
                                    : rc == -ESRCH ? "the importer does not start; see the log"
                                                   : sw_pfs_strerror(rc));
        }
        g_mutex_lock(&brick->lock);
        subtask->work.finished++;
        if (rc == -ESRCH)
            break;
    }
    (void)brick_await_index(brick, UINT64_MAX);
    await_reaping(subtask);
    return error;
}

static char *
await_tree(struct subtask *subtask, struct drain_barrier drain_barrier)
{
    struct brick *brick = subtask->brick;

    drain_barrier_await(brick, &drain_barrier, &subtask->cancelled);
    int rc = drain_barrier.failure.error;
    if (rc == 0)
        return NULL;
    if (rc == -EHOSTDOWN)
        return g_strdup("the PFS tree cannot follow the volume while another brick is down, or "
                        "cannot be heard through Redis");

    bool is_own = !sw_gfid_equal(drain_barrier.failure.culprit, sw_root_gfid);
    g_autofree char *path =
        is_own ? owners_path_for(brick, subtask->scope.user, drain_barrier.failure.culprit) : NULL;
    if (rc == -ETXTBSY)
        return g_strdup_printf(
            "%s is being rewritten, and its job's renames and removals wait for it",
            path ? path : "a file on another brick");
    return g_strdup_printf("the PFS tree cannot follow the volume%s%s: %s", path ? " at " : "",
                           path ? path : "", sw_pfs_strerror(rc));
}

static char *
publish(struct subtask *subtask)
{
    struct brick *brick = subtask->brick;
    g_autoptr(GHashTable) below = gfid_set_new();
    g_autoptr(GHashTable) above = gfid_set_new();
    uint32_t user = subtask->scope.user;
    bool is_all = subtask->scope.paths->len == 0;
    GQueue found = G_QUEUE_INIT;
    int rc = 0;

    g_mutex_unlock(&brick->lock);
    for (guint i = 0; rc == 0 && !is_all && i < subtask->scope.paths->len; i++) {
        const char *path = subtask->scope.paths->pdata[i];

        is_all = !*path;
        rc = is_all ? 0 : sw_brick_list_files(brick->self.brick, path, true, &found);
        sw_brick_list_ancestors(brick->self.brick, path, above);
    }
    owners_keep_own(brick, user, &found);
    while (found.length > 0)
        g_hash_table_add(below, g_queue_pop_head(&found));
    g_mutex_lock(&brick->lock);
    if (rc < 0)
        return g_strdup_printf("cannot list the files: %s", g_strerror(-rc));

    /* The paths may have been renamed since the command's first round. */
    g_autoptr(GList) drained = g_hash_table_get_keys(brick->to_publish);
    for (const GList *link = drained; link; link = link->next) {
        const struct entry *entry = index_find(&brick->index, *(struct sw_gfid *)link->data);

        if (entry && !owners_may_see(user, entry->owner))
            continue;
        if (entry && sw_is_drained(entry->state))
            gfid_set_add(below, entry->gfid);
        if (!entry || sw_is_drained(entry->state))
            g_hash_table_remove(brick->to_publish, link->data);
    }
    return await_tree(subtask,
                      (struct drain_barrier){is_all ? NULL : below, above, is_all ? user : 0});
}

static char *
fsck_step(struct subtask *subtask, struct fsck *fsck, int (*step)(struct fsck *fsck))
{
    /* Changes that wait for their job's data are not faults, so the barrier does not force them. */
    g_autoptr(GHashTable) nothing = gfid_set_new();
    char *error = brick_await_index(subtask->brick, UINT64_MAX)
                      ? await_tree(subtask, (struct drain_barrier){nothing, nothing})
                      : NULL;

    g_mutex_unlock(&subtask->brick->lock);
    int rc = error ? 0 : step(fsck);
    g_mutex_lock(&subtask->brick->lock);
    return rc < 0 ? g_strdup_printf("cannot check the brick: %s", sw_pfs_strerror(rc)) : error;
}

/* Has movers work on the files, whatever the task's own goal, and notes their errors. */
static void
run_for_fsck(struct subtask *subtask, enum goal goal, GQueue gfids, GHashTable *errors)
{
    struct work_queue own = subtask->work;

    subtask->work = (struct work_queue){goal, gfids, .cancelled = own.cancelled, .errors = errors};
    g_free(run_work_queue(subtask));
    g_queue_clear_full(&subtask->work.waiting, g_free);
    subtask->work = own;
}

/* Only a client of the volume can tell which stripes are lost, and which belong to no file. */
static void
survey_stripes(struct subtask *subtask, struct fsck *fsck)
{
    g_autoptr(GHashTable) errors = gfid_set_new();

    await_reaping(subtask);
    run_for_fsck(subtask, GOAL_SURVEY, fsck_list_striped(fsck), errors);
    fsck_note_survey(fsck, errors);
}

/* Errors are ignored here: the recheck afterwards shows which repairs worked. */
static char *
repair(struct subtask *subtask, struct fsck *fsck)
{
    GQueue gfids = G_QUEUE_INIT;
    GQueue incomplete = G_QUEUE_INIT;

    g_mutex_unlock(&subtask->brick->lock);
    (void)fsck_repair(fsck, &gfids, &incomplete);
    /* One that the PFS has whole is imported from there again. */
    for (struct sw_gfid *gfid; (gfid = g_queue_pop_head(&incomplete)); g_free(gfid))
        (void)forget_one(subtask->brick->self.brick, *gfid);
    g_mutex_lock(&subtask->brick->lock);
    run_for_fsck(subtask, GOAL_REPAIR, gfids, NULL);
    run_for_fsck(subtask, GOAL_REMOVE_ORPHAN, fsck_list_orphans(fsck), NULL);
    if (brick_await_index(subtask->brick, UINT64_MAX))
        survey_stripes(subtask, fsck);
    return fsck_step(subtask, fsck, fsck_recheck);
}

static char *
run_fsck(struct subtask *subtask)
{
    g_autoptr(fsck_t) fsck = fsck_create(subtask->brick, subtask->scope.deep,
                                         subtask->scope.resumes, &subtask->cancelled);
    char *error = fsck_step(subtask, fsck, fsck_scan);

    if (!error)
        survey_stripes(subtask, fsck);
    error = error ? error : fsck_step(subtask, fsck, fsck_recheck);
    error = error || subtask->work.goal == GOAL_CHECK ? error : repair(subtask, fsck);
    g_mutex_unlock(&subtask->brick->lock);
    json_t *findings = error ? NULL : fsck_report(fsck);
    g_mutex_lock(&subtask->brick->lock);
    subtask->findings = findings;
    return error;
}

static gpointer
run_subtask(gpointer argument)
{
    struct subtask *subtask = argument;
    struct brick *brick = subtask->brick;
    char *error = NULL;

    g_mutex_lock(&brick->lock);
    subtask->demoted_before = brick->totals.demoted;
    subtask->freed_before = brick->freed_copies;
    if (subtask->work.goal == GOAL_CHECK || subtask->work.goal == GOAL_REPAIR) {
        error = run_fsck(subtask);
    } else if (subtask->work.goal == GOAL_PUBLISH) {
        error = publish(subtask);
    } else if (brick_await_index(brick, UINT64_MAX)) {
        bool forgets = subtask->work.goal == GOAL_RELEASE || subtask->work.goal == GOAL_FORGET;

        error = list_files(subtask);
        error = error ? error : forgets ? forget_files(subtask) : run_work_queue(subtask);
    }
    if (!error && !brick->alive)
        error = g_strdup("the brick stopped: run the command again once it is back");
    if (error && subtask->scope.is_periodic)
        g_warning("%s: the periodic check failed: %s", brick->self.brick, error);
    subtask->error = error;
    subtask->done = true;
    g_cond_broadcast(&brick->changed);
    g_mutex_unlock(&brick->lock);
    put_subtask(subtask);
    return NULL;
}

uint64_t
task_start(GPtrArray *bricks, const struct task_scope *scope)
{
    struct task *task = g_new(struct task, 1);

    *task = (struct task){sw_random_id() >> 1, sw_now_ns(), scope->is_periodic,
                          scope->goal == GOAL_PUBLISH, g_ptr_array_new_with_free_func(put_subtask)};
    for (guint i = 0; i < bricks->len; i++) {
        struct subtask *subtask = g_atomic_rc_box_new0(struct subtask);

        subtask->brick = brick_ref(bricks->pdata[i]);
        subtask->scope = *scope;
        g_ptr_array_ref(scope->paths);
        if (scope->stripes_of)
            g_hash_table_ref(scope->stripes_of);
        subtask->work.goal = scope->goal;
        subtask->work.cancelled = &subtask->cancelled;
        subtask->striped = json_array();
        g_ptr_array_add(task->subtasks, subtask);
        g_thread_unref(g_thread_new("task", run_subtask, g_atomic_rc_box_acquire(subtask)));
    }
    LOCK_SCOPE(&lock);
    tasks = g_slist_prepend(tasks, task);
    return task->id;
}

static json_t *
report_subtask(struct subtask *subtask, gint64 deadline)
{
    struct brick *brick = subtask->brick;
    json_t *report = json_object();

    LOCK_SCOPE(&brick->lock);
    while (!subtask->done && g_cond_wait_until(&brick->changed, &brick->lock, deadline))
        continue;
    json_object_set_new(report, "path", sw_json_printable(brick->self.brick));
    json_object_set_new(report, "done", json_boolean(subtask->done));
    sw_json_set_count(report, "files", subtask->total);
    sw_json_set_count(report, "finished_files", subtask->work.finished);
    sw_json_set_count(report, "open_files", subtask->work.being_written);
    sw_json_set_count(report, "demoted_bytes", brick->totals.demoted - subtask->demoted_before);
    int rc = subtask->work.first_error;
    if ((rc == -ENOSPC || rc == -EDQUOT) && subtask->work.goal != GOAL_RECALL)
        json_object_set_new(report, "pfs_is_full", json_true());
    sw_json_set_count(report, "freed_before", subtask->freed_before);
    sw_json_set_count(report, "freed_copies", brick->freed_copies);
    if (subtask->open_file)
        json_object_set_new(report, "open_file", json_string(subtask->open_file));
    if (subtask->done && json_array_size(subtask->striped) > 0)
        json_object_set_new(report, "striped", json_deep_copy(subtask->striped));
    if (subtask->findings)
        json_object_update_new(report, json_deep_copy(subtask->findings));
    if (subtask->error)
        json_object_set_new(report, "failure", json_string(subtask->error));
    return report;
}

static GPtrArray *
find_subtasks(uint64_t id)
{
    LOCK_SCOPE(&lock);
    for (const GSList *item = tasks; item; item = item->next) {
        struct task *task = item->data;

        if (task->id == id) {
            task->polled_ns = sw_now_ns();
            if (task->publishes)
                publishing_until_ns = task->polled_ns + BETWEEN_POLLS_NS;
            return g_ptr_array_ref(task->subtasks);
        }
    }
    return NULL;
}

json_t *
task_report(uint64_t id, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + REPORT_TIMEOUT_US;
    g_autoptr(GPtrArray) subtasks = find_subtasks(id);
    if (!subtasks) {
        sw_fail(error, "spillwayd restarted during the command: run it again");
        return NULL;
    }

    json_t *reports = json_array();
    for (guint i = 0; i < subtasks->len; i++)
        json_array_append_new(reports, report_subtask(subtasks->pdata[i], deadline));
    return reports;
}

bool
task_is_publishing(void)
{
    return sw_now_ns() < publishing_until_ns;
}

static void
cancel(gpointer item, gpointer unused)
{
    struct subtask *subtask = item;

    LOCK_SCOPE(&subtask->brick->lock);
    subtask->cancelled = true;
}

static bool
is_running(const struct task *task)
{
    struct subtask *subtask = task->subtasks->pdata[0];

    LOCK_SCOPE(&subtask->brick->lock);
    return !subtask->done;
}

void
task_expire(void)
{
    LOCK_SCOPE(&lock);
    for (GSList **link = &tasks; *link;) {
        struct task *task = (*link)->data;

        if (sw_now_ns() - task->polled_ns < ABANDONED_NS ||
            (task->is_periodic && is_running(task))) {
            link = &(*link)->next;
            continue;
        }
        *link = g_slist_delete_link(*link, *link);
        g_ptr_array_foreach(task->subtasks, cancel, NULL);
        g_ptr_array_unref(task->subtasks);
        g_free(task);
    }
}

static bool
has_periodic_fsck(const struct brick *brick)
{
    LOCK_SCOPE(&lock);
    for (const GSList *item = tasks; item; item = item->next) {
        const struct task *task = item->data;

        if (task->is_periodic && ((struct subtask *)task->subtasks->pdata[0])->brick == brick &&
            is_running(task))
            return true;
    }
    return false;
}

void
task_start_periodic_fsck(void)
{
    g_autoptr(GPtrArray) bricks = daemon_bricks(NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    uint64_t interval_ns = daemon_config().fsck_interval_ns;
    uint64_t now_ns = sw_now_ns();

    for (guint i = 0; interval_ns > 0 && i < bricks->len; i++) {
        struct brick *brick = bricks->pdata[i];
        g_autoptr(GPtrArray) one = g_ptr_array_new();

        brick->fsck_due_ns = sw_min(
            brick->fsck_due_ns ? brick->fsck_due_ns : now_ns + FIRST_FSCK_NS, now_ns + interval_ns);
        if (now_ns < brick->fsck_due_ns || has_periodic_fsck(brick))
            continue;
        brick->fsck_due_ns = now_ns + interval_ns;
        g_ptr_array_add(one, brick);
        (void)task_start(
            one, &(struct task_scope){GOAL_CHECK, paths, .resumes = true, .is_periodic = true});
    }
}
