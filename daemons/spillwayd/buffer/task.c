#include "daemons/spillwayd/buffer/task.h"

#include "daemons/spillwayd/buffer/fsck.h"
#include "daemons/spillwayd/buffer/replay/drain_barrier.h"
#include "lib/program/brick_paths.h"

#define ABANDONED_NS (60 * SW_SECOND_NS)
#define FIRST_AUDIT_NS (600 * SW_SECOND_NS) /* so that restarts cannot put it off for ever */
#define REPORT_PATIENCE_US (G_USEC_PER_SEC / 4)

/* A task's share on one brick, run by a thread of its own. The brick's lock guards it. */
struct part {
    struct brick *brick;
    struct scope scope;
    struct order order;
    uint64_t total;
    uint64_t demoted_before;
    uint64_t freed_before;
    _Atomic bool cancelled;
    bool done;
    char *error;
    char *open_file; /* one of those that are being written */
    json_t *findings;
};

struct task {
    uint64_t id;
    uint64_t polled_ns;
    bool unattended;
    GPtrArray *parts;
};

static GMutex lock;
static GSList *tasks;

static void
clear_part(gpointer argument)
{
    struct part *part = argument;

    g_queue_clear_full(&part->order.waiting, g_free);
    g_ptr_array_unref(part->scope.paths);
    g_free(part->error);
    g_free(part->open_file);
    json_decref(part->findings);
    brick_put(part->brick);
}

static void
put_part(gpointer part)
{
    g_atomic_rc_box_release_full(part, clear_part);
}

static void
add_if_undrained(gpointer gfid, gpointer item, gpointer waiting)
{
    const struct entry *entry = item;

    if (!sw_is_drained(entry->state) || entry->has_writers)
        g_queue_push_tail(waiting, g_memdup2(gfid, sizeof(struct sw_gfid)));
}

/* These run with the brick's lock, and return a message if they fail. */

static char *
gather(struct part *part)
{
    struct brick *brick = part->brick;
    GQueue found = G_QUEUE_INIT;
    int rc = 0;

    if (part->order.goal == GOAL_CALIBRATE) {
        g_queue_push_tail(&part->order.waiting, g_memdup2(&sw_root_gfid, sizeof(sw_root_gfid)));
        return NULL;
    }
    if (part->scope.paths->len == 0) {
        g_hash_table_foreach(brick->index.entries, add_if_undrained, &part->order.waiting);
        return NULL;
    }
    /* Only marks are put on directories and links. */
    bool everything = part->order.goal == GOAL_RELEASE || part->order.goal == GOAL_RETAIN;
    g_mutex_unlock(&brick->lock);
    for (guint i = 0; rc == 0 && i < part->scope.paths->len; i++)
        rc =
            sw_brick_list_files(brick->self.brick, part->scope.paths->pdata[i], everything, &found);
    g_mutex_lock(&brick->lock);
    part->order.waiting = found;
    for (const GList *link = found.head; link; link = link->next) {
        const struct entry *entry = index_find(&brick->index, *(struct sw_gfid *)link->data);

        if (entry && !sw_is_drained(entry->state))
            gfid_set_add(brick->to_publish, entry->gfid);
    }
    return rc < 0 ? g_strdup_printf("cannot list the files: %s", g_strerror(-rc)) : NULL;
}

static char *
carry_out(struct part *part)
{
    struct brick *brick = part->brick;
    struct order *order = &part->order;

    part->total = order->waiting.length;
    g_queue_push_tail(&brick->orders, order);
    brick_wake(brick);
    while (brick->alive && order->waiting.length > 0 && !part->cancelled)
        brick_wait(brick);
    g_queue_remove(&brick->orders, order);
    while (brick->alive && order->running > 0)
        brick_wait(brick);
    if (order->being_written > 0 && !part->open_file)
        part->open_file = sw_brick_printable_path(brick->self.brick, order->first_open);
    if (order->failed == 0)
        return NULL;

    g_mutex_unlock(&brick->lock);
    g_autofree char *path = sw_brick_printable_path(brick->self.brick, order->first_failure);
    g_mutex_lock(&brick->lock);
    const char *cause = sw_pfs_strerror(order->first_error);
    if (order->first_error == -ENOSPC)
        cause = order->goal == GOAL_RECALL ? "the buffer is full" : "the PFS is full";
    if (order->first_error == -EAGAIN)
        cause = "it is rewritten faster than it can be copied";
    if (order->first_error == -ETXTBSY)
        cause = "it is pinned: unpin it first";
    if (order->goal == GOAL_CALIBRATE)
        return g_strconcat(
            "cannot calibrate: ",
            order->first_error == -ENOBUFS ? "less than 32 MiB is free: evict some files" : cause,
            NULL);
    return g_strdup_printf("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                           " files failed, first %s: %s",
                           order->failed, part->total, path, cause);
}

static char *
await_tree(struct part *part, struct publication publication)
{
    struct brick *brick = part->brick;

    publication_await(brick, &publication, &part->cancelled);
    int rc = publication.failure.error;
    if (rc == 0)
        return NULL;
    if (rc == -EHOSTDOWN)
        return g_strdup("the PFS tree cannot follow the volume while another brick is down, or "
                        "cannot be heard through Redis");

    bool is_own = !sw_gfid_equal(publication.failure.culprit, sw_root_gfid);
    g_autofree char *path =
        is_own ? sw_brick_printable_path(brick->self.brick, publication.failure.culprit) : NULL;
    if (rc == -ETXTBSY)
        return g_strdup_printf(
            "%s is being rewritten, and its job's renames and removals wait for it",
            path ? path : "a file on another brick");
    return g_strdup_printf("the PFS tree cannot follow the volume%s%s: %s", path ? " at " : "",
                           path ? path : "", sw_pfs_strerror(rc));
}

static char *
publish(struct part *part)
{
    struct brick *brick = part->brick;
    g_autoptr(GHashTable) below = gfid_set_new();
    g_autoptr(GHashTable) above = gfid_set_new();
    bool is_all = part->scope.paths->len == 0;
    GQueue found = G_QUEUE_INIT;
    int rc = 0;

    g_mutex_unlock(&brick->lock);
    for (guint i = 0; rc == 0 && !is_all && i < part->scope.paths->len; i++) {
        const char *path = part->scope.paths->pdata[i];

        is_all = !*path;
        rc = is_all ? 0 : sw_brick_list_files(brick->self.brick, path, true, &found);
        sw_brick_list_ancestors(brick->self.brick, path, above);
    }
    while (found.length > 0)
        g_hash_table_add(below, g_queue_pop_head(&found));
    g_mutex_lock(&brick->lock);
    if (rc < 0)
        return g_strdup_printf("cannot list the files: %s", g_strerror(-rc));

    /* The paths may have been renamed since the command's first round. */
    g_autoptr(GList) drained = g_hash_table_get_keys(brick->to_publish);
    for (const GList *link = drained; link; link = link->next) {
        const struct entry *entry = index_find(&brick->index, *(struct sw_gfid *)link->data);

        if (entry && sw_is_drained(entry->state))
            gfid_set_add(below, entry->gfid);
        if (!entry || sw_is_drained(entry->state))
            g_hash_table_remove(brick->to_publish, link->data);
    }
    return await_tree(part, (struct publication){is_all ? NULL : below, above});
}

static char *
audit_step(struct part *part, struct audit *audit, int (*step)(struct audit *audit))
{
    /* The changes that wait for their job's data are no faults, and are left waiting. */
    g_autoptr(GHashTable) nothing = gfid_set_new();
    char *error = brick_settle(part->brick, UINT64_MAX)
                      ? await_tree(part, (struct publication){nothing, nothing})
                      : NULL;

    g_mutex_unlock(&part->brick->lock);
    int rc = error ? 0 : step(audit);
    g_mutex_lock(&part->brick->lock);
    return rc < 0 ? g_strdup_printf("cannot check the brick: %s", sw_pfs_strerror(rc)) : error;
}

/* The review after the repairs is what says whether they worked. */
static char *
mend(struct part *part, struct audit *audit)
{
    GQueue gfids = G_QUEUE_INIT;

    g_mutex_unlock(&part->brick->lock);
    (void)audit_mend(audit, &gfids);
    g_mutex_lock(&part->brick->lock);
    part->order.waiting = gfids;
    g_free(carry_out(part));
    return audit_step(part, audit, audit_review);
}

static char *
check(struct part *part)
{
    g_autoptr(audit_t) audit = audit_create(part->brick, part->scope.deep, &part->cancelled);
    char *error = audit_step(part, audit, audit_scan);

    error = error ? error : audit_step(part, audit, audit_review);
    error = error || part->order.goal == GOAL_CHECK ? error : mend(part, audit);
    g_mutex_unlock(&part->brick->lock);
    json_t *findings = error ? NULL : audit_report(audit);
    g_mutex_lock(&part->brick->lock);
    part->findings = findings;
    return error;
}

static gpointer
run_part(gpointer argument)
{
    struct part *part = argument;
    struct brick *brick = part->brick;
    char *error = NULL;

    g_mutex_lock(&brick->lock);
    part->demoted_before = brick->totals.demoted;
    part->freed_before = brick->freed_copies;
    if (part->order.goal == GOAL_CHECK || part->order.goal == GOAL_MEND) {
        error = check(part);
    } else if (part->order.goal == GOAL_PUBLISH) {
        error = publish(part);
    } else if (brick_settle(brick, UINT64_MAX)) {
        error = gather(part);
        error = error ? error : carry_out(part);
    }
    if (!error && !brick->alive)
        error = g_strdup("the brick stopped: run the command again once it is back");
    if (error && part->scope.unattended)
        g_warning("%s: the periodic check failed: %s", brick->self.brick, error);
    part->error = error;
    part->done = true;
    g_cond_broadcast(&brick->changed);
    g_mutex_unlock(&brick->lock);
    put_part(part);
    return NULL;
}

uint64_t
task_start(GPtrArray *bricks, const struct scope *scope)
{
    struct task *task = g_new(struct task, 1);

    *task = (struct task){sw_random_id() >> 1, sw_now_ns(), scope->unattended,
                          g_ptr_array_new_with_free_func(put_part)};
    for (guint i = 0; i < bricks->len; i++) {
        struct part *part = g_atomic_rc_box_new0(struct part);

        part->brick = brick_ref(bricks->pdata[i]);
        part->scope = *scope;
        g_ptr_array_ref(scope->paths);
        part->order.goal = scope->goal;
        g_ptr_array_add(task->parts, part);
        g_thread_unref(g_thread_new("task", run_part, g_atomic_rc_box_acquire(part)));
    }
    LOCK_SCOPE(&lock);
    tasks = g_slist_prepend(tasks, task);
    return task->id;
}

static json_t *
report_part(struct part *part, gint64 deadline)
{
    struct brick *brick = part->brick;
    json_t *report = json_object();

    LOCK_SCOPE(&brick->lock);
    while (!part->done && g_cond_wait_until(&brick->changed, &brick->lock, deadline))
        continue;
    json_object_set_new(report, "path", sw_json_printable(brick->self.brick));
    json_object_set_new(report, "done", json_boolean(part->done));
    sw_json_set_count(report, "files", part->total);
    sw_json_set_count(report, "finished_files", part->order.finished);
    sw_json_set_count(report, "open_files", part->order.being_written);
    sw_json_set_count(report, "demoted_bytes", brick->totals.demoted - part->demoted_before);
    int rc = part->order.first_error;
    if ((rc == -ENOSPC || rc == -EDQUOT) && part->order.goal != GOAL_RECALL)
        json_object_set_new(report, "pfs_is_full", json_true());
    sw_json_set_count(report, "freed_before", part->freed_before);
    sw_json_set_count(report, "freed_copies", brick->freed_copies);
    if (part->open_file)
        json_object_set_new(report, "open_file", json_string(part->open_file));
    if (part->findings)
        json_object_update_new(report, json_deep_copy(part->findings));
    if (part->error)
        json_object_set_new(report, "failure", json_string(part->error));
    return report;
}

static GPtrArray *
find_parts(uint64_t id)
{
    LOCK_SCOPE(&lock);
    for (const GSList *item = tasks; item; item = item->next) {
        struct task *task = item->data;

        if (task->id == id) {
            task->polled_ns = sw_now_ns();
            return g_ptr_array_ref(task->parts);
        }
    }
    return NULL;
}

json_t *
task_report(uint64_t id, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + REPORT_PATIENCE_US;
    g_autoptr(GPtrArray) parts = find_parts(id);
    if (!parts) {
        sw_fail(error, "spillwayd restarted during the command: run it again");
        return NULL;
    }

    json_t *reports = json_array();
    for (guint i = 0; i < parts->len; i++)
        json_array_append_new(reports, report_part(parts->pdata[i], deadline));
    return reports;
}

static void
cancel(gpointer item, gpointer unused)
{
    struct part *part = item;

    LOCK_SCOPE(&part->brick->lock);
    part->cancelled = true;
}

static bool
is_running(const struct task *task)
{
    struct part *part = task->parts->pdata[0];

    LOCK_SCOPE(&part->brick->lock);
    return !part->done;
}

void
task_expire(void)
{
    LOCK_SCOPE(&lock);
    for (GSList **link = &tasks; *link;) {
        struct task *task = (*link)->data;

        if (sw_now_ns() - task->polled_ns < ABANDONED_NS ||
            (task->unattended && is_running(task))) {
            link = &(*link)->next;
            continue;
        }
        *link = g_slist_delete_link(*link, *link);
        g_ptr_array_foreach(task->parts, cancel, NULL);
        g_ptr_array_unref(task->parts);
        g_free(task);
    }
}

static bool
is_audited(const struct brick *brick)
{
    LOCK_SCOPE(&lock);
    for (const GSList *item = tasks; item; item = item->next) {
        const struct task *task = item->data;

        if (task->unattended && ((struct part *)task->parts->pdata[0])->brick == brick &&
            is_running(task))
            return true;
    }
    return false;
}

void
task_patrol(void)
{
    g_autoptr(GPtrArray) bricks = daemon_bricks(NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    uint64_t interval_ns = daemon_config().fsck_interval_ns;
    uint64_t now_ns = sw_now_ns();

    for (guint i = 0; interval_ns > 0 && i < bricks->len; i++) {
        struct brick *brick = bricks->pdata[i];
        g_autoptr(GPtrArray) one = g_ptr_array_new();

        brick->audit_due_ns =
            sw_min(brick->audit_due_ns ? brick->audit_due_ns : now_ns + FIRST_AUDIT_NS,
                   now_ns + interval_ns);
        if (now_ns < brick->audit_due_ns || is_audited(brick))
            continue;
        brick->audit_due_ns = now_ns + interval_ns;
        g_ptr_array_add(one, brick);
        (void)task_start(one, &(struct scope){GOAL_CHECK, paths, .unattended = true});
    }
}
