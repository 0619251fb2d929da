#include "daemons/spillwayd/tree/replay.h"

#include "daemons/spillwayd/tree/conflicts.h"
#include "daemons/spillwayd/tree/garbage.h"
#include "daemons/spillwayd/tree/plan.h"
#include "daemons/spillwayd/tree/publication.h"

#include <sys/socket.h>

#define RETRY_NS SW_SECOND_NS
#define SLICE_NS (100 * SW_MILLISECOND_NS) /* of removing garbage, before jobs get a turn */
#define HANDLE_PARTS 256

struct replayer {
    struct brick *brick;
    int control_fd;
    struct tree tree;
    struct backlog backlog;
    struct points *points;
    struct publications *publications;
    GQueue waiting; /* unordered changes that have failed, or wait for ordered ones */
    GQueue garbage; /* that has not been looked at yet */

    bool is_swept;
    unsigned adopted_parts;
    int start_error;
    int pfs_error;
    uint64_t retry_ns; /* for what has failed or waits */
};

/* An older copy may be shown, too, and must lose the rights that the file loses. */
static int
follow_attributes(struct tree *tree, struct sw_gfid gfid)
{
    struct sw_record record = {0};
    struct stat status;
    int kind = sw_brick_kind(tree->brick, gfid, &status);

    if (kind == SW_KIND_DIRECTORY)
        return tree_apply(tree, &(struct step){ACTION_REFRESH_DIRECTORY, gfid}, BACKLOG_NOW);
    if (kind != SW_KIND_FILE && kind != SW_KIND_SYMLINK)
        return MIN(kind, 0);
    if (kind == SW_KIND_FILE)
        (void)sw_record_read(sw_brick_handle(tree->brick, gfid).path, &record);

    int rc =
        kind == SW_KIND_SYMLINK || record.copy_id ? copy_refresh(tree, gfid, record.copy_id) : 0;
    for (const GList *link = backlog_first_of(tree->backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if ((rc == 0 || rc == -ENOENT) && change->old_copy_id != 0)
            rc = copy_refresh(tree, gfid, change->old_copy_id);
    }
    return rc == -ENOENT ? 0 : rc;
}

static int
follow(struct replayer *replayer, const struct change *change, bool *is_synced)
{
    struct tree *tree = &replayer->tree;
    struct sw_place place;

    switch (change->kind) {
    case SW_ENTRY_ATTRIBUTES:
        return follow_attributes(tree, change->gfid);
    case SW_ENTRY_SHOW:
        return plan_show_again(tree, change->gfid);
    case SW_ENTRY_GARBAGE:
        return garbage_collect(tree, change, is_synced);
    default: /* it has been released, or moved by rebalance */
        if (!change->is_directory || source_place(tree, change->gfid, &place) != -ENOENT)
            return 0;
        return tree_apply(tree, &(struct step){ACTION_RELEASE_DIRECTORY, change->gfid},
                          BACKLOG_NOW);
    }
}

static void
follow_queue(struct replayer *replayer, GQueue *queue, uint64_t deadline_ns)
{
    bool is_synced = false;

    for (guint left = queue->length; left > 0 && sw_now_ns() < deadline_ns; left--) {
        struct change *change = g_queue_pop_head(queue);

        if (queue == &replayer->backlog.unordered && change->kind == SW_ENTRY_GARBAGE) {
            g_queue_push_tail(&replayer->garbage, change);
            continue;
        }
        int rc = follow(replayer, change, &is_synced);
        backlog_set_error(&replayer->backlog, change, rc == -EAGAIN ? 0 : MIN(rc, 0));
        if (rc == 0)
            backlog_retire(&replayer->backlog, change);
        else
            g_queue_push_tail(&replayer->waiting, change);
    }
}

static int
adopt_one(struct sw_gfid gfid, void *context)
{
    struct replayer *replayer = context;
    struct stat status;
    int kind = sw_brick_kind(replayer->brick->self.brick, gfid, &status);

    if (kind != SW_KIND_DIRECTORY && kind != SW_KIND_SYMLINK)
        return MIN(kind, 0);
    /* One that fails is tried again from the journal. */
    return plan_show_again(&replayer->tree, gfid) >= 0
               ? 0
               : sw_control_send(replayer->control_fd,
                                 (struct sw_request){.op = SW_OP_SHOW, .gfid = gfid}, "", 0);
}

/* Directories and links from before `spillway enable` have no entries. Files get demoted. */
static int
adopt_some(struct replayer *replayer)
{
    const char *brick = replayer->brick->self.brick;
    g_autofree char *epoch = g_strdup_printf("1 %u", replayer->brick->self.epoch);
    SW_AUTO_FD home_fd = sw_brick_open_home(brick);
    uint64_t deadline_ns = sw_now_ns() + SLICE_NS;
    char found[32];
    int rc = MIN(home_fd, 0);

    if (rc == 0 && sw_read_link(home_fd, "adopted", found, sizeof(found)) == 0 &&
        strcmp(found, epoch) == 0) {
        replayer->adopted_parts = HANDLE_PARTS;
        return 0;
    }
    while (rc == 0 && replayer->adopted_parts < HANDLE_PARTS && sw_now_ns() < deadline_ns) {
        rc = sw_brick_each_handle(brick, replayer->adopted_parts, adopt_one, replayer);
        replayer->adopted_parts += rc == 0;
    }
    if (rc < 0 || replayer->adopted_parts < HANDLE_PARTS)
        return rc;
    rc = tree_sync(&replayer->tree);
    return rc < 0 ? rc : sw_replace_link(home_fd, "adopted", epoch);
}

static bool
is_starting(const struct replayer *replayer)
{
    return !replayer->is_swept || replayer->adopted_parts < HANDLE_PARTS;
}

static int
start(struct replayer *replayer)
{
    int rc = replayer->is_swept ? 0 : garbage_sweep(&replayer->tree);

    replayer->is_swept = rc == 0;
    rc = rc < 0 || replayer->adopted_parts == HANDLE_PARTS ? rc : adopt_some(replayer);
    return rc < 0 ? rc : backlog_refresh(&replayer->backlog);
}

static void
tell_brick(struct replayer *replayer)
{
    struct brick *brick = replayer->brick;
    const struct backlog *backlog = &replayer->backlog;
    const struct change *failed = backlog->failed.head ? backlog->failed.head->data : NULL;
    int rc = replayer->pfs_error ? replayer->pfs_error : replayer->start_error;

    rc = rc < 0 ? rc : failed ? failed->error : backlog->newer > 0 ? -EPROTONOSUPPORT : 0;
    LOCK_SCOPE(&brick->lock);
    if (rc < 0 && rc != brick->replay_error)
        g_warning("%s: the PFS tree cannot follow: %s", brick->self.brick, sw_pfs_strerror(rc));
    brick->replay_error = rc;
    brick->replay_culprit = failed && failed->error == rc ? failed->gfid : sw_root_gfid;
    brick->replayed = backlog->next;
    brick->backlog_length = backlog->length;
    g_hash_table_remove_all(brick->waiting_jobs);

    GHashTableIter iterator;
    gpointer job;
    g_hash_table_iter_init(&iterator, backlog->jobs);
    while (g_hash_table_iter_next(&iterator, &job, NULL))
        g_hash_table_add(brick->waiting_jobs, g_memdup2(job, sizeof(uint64_t)));
}

static void
update_layout(struct brick *brick)
{
    struct volume_layout layout = brick->layout; /* only this thread changes it */

    volume_layout_update(&layout, &brick->self);
    LOCK_SCOPE(&brick->lock);
    brick->layout = layout;
}

/* Nobody keeps the PFS open for long, so that it can be unmounted. */
static bool
needs_pfs(const struct replayer *replayer, bool retries)
{
    const struct backlog *backlog = &replayer->backlog;
    bool has_news = backlog->unordered.length > 0 || replayer->garbage.length > 0 ||
                    backlog->followed->len > 0 || (is_starting(replayer) && !replayer->start_error);

    if (points_are_active(replayer->points) || (has_news && replayer->pfs_error == 0))
        return true;
    return retries &&
           (has_news || backlog->length > 0 || is_starting(replayer) || replayer->pfs_error < 0 ||
            g_hash_table_size(replayer->brick->conflicts) > 0);
}

/* Changes of attributes come first, since one may take a right away. */
static void
work_before_points(struct replayer *replayer, bool retries)
{
    follow_queue(replayer, &replayer->backlog.unordered, UINT64_MAX);
    if (is_starting(replayer) && (retries || replayer->start_error == 0))
        replayer->start_error = start(replayer);
    publications_push(replayer->publications);
}

static int
work_after_points(struct replayer *replayer, bool retries, bool is_awaited)
{
    struct backlog *backlog = &replayer->backlog;

    if (retries)
        conflicts_review(&replayer->tree);
    int rc = backlog_refresh(backlog);
    follow_queue(replayer, &backlog->unordered, UINT64_MAX);
    if (retries || backlog->followed->len > 0)
        follow_queue(replayer, &replayer->waiting, UINT64_MAX);
    follow_queue(replayer, &replayer->garbage, is_awaited ? UINT64_MAX : sw_now_ns() + SLICE_NS);

    int synced = tree_sync(&replayer->tree);
    if (synced == 0)
        backlog_trim_journal(backlog);
    return rc < 0 ? rc : synced;
}

/* Returns how long the next pass may wait. */
static uint64_t
run_pass(struct replayer *replayer)
{
    struct brick *brick = replayer->brick;
    bool retries =
        publications_take_new(replayer->publications) || sw_now_ns() >= replayer->retry_ns;
    bool is_awaited = publications_are_waiting(replayer->publications);

    if (retries) {
        replayer->retry_ns = sw_now_ns() + RETRY_NS;
        update_layout(brick);
    }
    int rc = backlog_refresh(&replayer->backlog);
    bool opens = rc == 0 && (is_awaited || needs_pfs(replayer, retries));
    if (opens)
        rc = tree_open(&replayer->tree, brick->self.brick, &brick->pfs, replayer->control_fd);
    if (opens && rc == 0)
        work_before_points(replayer, retries);

    /* Other bricks may recognise this one's files only once the sweep has been through them. */
    uint64_t pause_ns = RETRY_NS;
    if (replayer->is_swept || rc < 0 || replayer->start_error < 0)
        pause_ns = points_run(replayer->points, rc < 0 || opens ? rc : -EINPROGRESS);
    if (opens && rc == 0)
        rc = work_after_points(replayer, retries, is_awaited);
    tree_close(&replayer->tree);

    replayer->pfs_error = opens || rc < 0 ? rc : replayer->pfs_error;
    tell_brick(replayer);
    if (!is_starting(replayer) || rc < 0 || replayer->start_error < 0)
        publications_answer(replayer->publications, rc < 0 ? rc : replayer->start_error);
    bool has_more = replayer->garbage.length > 0 || replayer->backlog.unordered.length > 0 ||
                    (is_starting(replayer) && replayer->start_error == 0);
    return has_more && replayer->pfs_error == 0 ? 0 : pause_ns;
}

/* Enters and leaves with the brick's lock. The watcher's polls wake it too. */
static void
await_work(struct replayer *replayer, uint64_t pause_ns)
{
    struct brick *brick = replayer->brick;
    gint64 deadline = g_get_monotonic_time() + (gint64)(pause_ns / 1000);
    uint64_t polls = brick->polls.finished;
    bool is_active = replayer->backlog.length > 0 || (brick->reports && brick->reports->len > 0);

    while (brick->alive && !brick->is_replayer_woken && pause_ns > 0 &&
           (brick->polls.finished == polls ||
            !(is_active || brick->stats.journal_end > replayer->backlog.next)) &&
           g_cond_wait_until(&brick->changed, &brick->lock, deadline))
        continue;
    brick->is_replayer_woken = false;
    replayer->is_swept = replayer->is_swept && !brick->sweep_wanted;
    brick->sweep_wanted = false;
}

gpointer
replay_main(gpointer argument)
{
    struct brick *brick = argument;
    g_autofree struct replayer *replayer = g_new0(struct replayer, 1);

    replayer->brick = brick;
    replayer->control_fd = sw_control_connect(brick->self.brick);
    replayer->tree = (struct tree){brick->self.brick,
                                   &brick->pfs,
                                   replayer->control_fd,
                                   -1,
                                   -1,
                                   -1,
                                   .owner = brick,
                                   .backlog = &replayer->backlog};
    replayer->points = points_create(&replayer->tree);
    replayer->publications = publications_create(&replayer->tree, replayer->points);
    conflicts_load(brick);
    int rc = backlog_open(&replayer->backlog, &replayer->tree);

    g_mutex_lock(&brick->lock);
    brick->replay_error = rc;
    while (rc == 0 && brick->alive) {
        g_mutex_unlock(&brick->lock);
        uint64_t pause_ns = run_pass(replayer);
        g_mutex_lock(&brick->lock);
        await_work(replayer, pause_ns);
    }
    g_mutex_unlock(&brick->lock);

    (void)shutdown(brick->control_fd, SHUT_RDWR); /* a brick without a replayer is attached anew */
    publications_free(replayer->publications);
    points_free(replayer->points);
    g_queue_clear_full(&replayer->waiting, change_free);
    g_queue_clear_full(&replayer->garbage, change_free);
    backlog_close(&replayer->backlog);
    sw_close(&replayer->control_fd);
    brick_put(brick);
    return NULL;
}
