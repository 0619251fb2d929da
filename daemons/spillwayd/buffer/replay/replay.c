#include "daemons/spillwayd/buffer/replay/replay.h"

#include "daemons/spillwayd/buffer/replay/conflicts.h"
#include "daemons/spillwayd/buffer/replay/drain_barrier.h"
#include "daemons/spillwayd/buffer/replay/garbage.h"
#include "daemons/spillwayd/buffer/replay/out_of_order.h"
#include "daemons/spillwayd/buffer/replay/reports.h"
#include "daemons/spillwayd/buffer/replay/stale_replica.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/buffer/pfs/membership.h"
#include "lib/program/foreach.h"

#include <sys/socket.h>

#define RETRY_NS SW_SECOND_NS
#define SLICE_NS (100 * SW_MILLISECOND_NS) /* of removing garbage, before jobs get a turn */
#define HANDLE_BUCKETS 256

struct replayer {
    struct brick *brick;
    struct tree tree;
    struct backlog backlog;
    struct points *points;
    struct drain_barriers barriers;
    GQueue waiting; /* unordered changes that have failed, or wait for ordered ones */
    GQueue garbage; /* that has not been looked at yet */

    struct sw_membership membership;
    bool all_have_joined;
    bool is_swept;
    unsigned unswept_buckets; /* that are left to sweep in the background */
    unsigned mirrored_buckets;
    int start_error;
    int pfs_error;
    uint64_t retry_ns; /* for what has failed or waits */
};

/* The PFS may still show an older copy, which must lose the permissions that the file loses. */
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
    if (stale_replica_has_missed_attributes(tree, gfid))
        return -EAGAIN;
    if (kind == SW_KIND_FILE)
        (void)sw_record_read(sw_brick_handle(tree->brick, gfid).path, &record);

    int rc =
        kind == SW_KIND_SYMLINK || record.copy_id ? copy_refresh(tree, gfid, record.copy_id) : 0;
    if (rc == SW_PFS_OTHER_OWNER && kind == SW_KIND_SYMLINK)
        rc = name_replace_link(tree, gfid);
    for (struct change *change = backlog_first(tree->backlog, gfid); change;
         change = change->next) {
        if ((rc == 0 || rc == -ENOENT) && change->old_copy_id != 0)
            rc = copy_refresh(tree, gfid, change->old_copy_id);
    }
    return rc == -ENOENT ? 0 : rc;
}

static int
follow(struct replayer *replayer, const struct change *change, bool *is_synced)
{
    struct tree *tree = &replayer->tree;
    struct sw_dentry dentry;

    switch (change->kind) {
    case SW_JOURNAL_ATTRIBUTES:
        return follow_attributes(tree, change->gfid);
    case SW_JOURNAL_SHOW:
        return out_of_order_show_again(tree, change->gfid);
    case SW_JOURNAL_GARBAGE:
        return garbage_collect(tree, replayer->points, change, is_synced);
    default: /* an unordered name: the object was moved by rebalance, or released */
        if (!change->is_directory || brick_view_dentry(tree, change->gfid, &dentry) != -ENOENT)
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

        if (queue == &replayer->backlog.unordered && change->kind == SW_JOURNAL_GARBAGE) {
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
is_visible(int directory_fd, const char *name, void *unused)
{
    return strcmp(name, SW_PFS_HIDDEN_DIRECTORY) != 0 && strcmp(name, "lost+found") != 0;
}

static bool
is_on_pfs(const struct tree *tree, struct sw_gfid gfid)
{
    SW_AUTO_FD fd = directory_map_open(tree, gfid);

    return fd >= 0 || sw_foreign_file_is_imported(tree->brick, gfid);
}

static int
mirror_existing_object(struct sw_gfid gfid, void *context)
{
    struct replayer *replayer = context;
    struct stat status;
    int kind = sw_brick_kind(replayer->brick->self.brick, gfid, &status);

    if ((kind != SW_KIND_DIRECTORY && kind != SW_KIND_SYMLINK) || sw_is_shard_directory(gfid))
        return MIN(kind, 0);
    /* These have their attributes from the PFS, and not the other way round. */
    if (sw_gfid_equal(gfid, sw_root_gfid)
            ? sw_pfs_each_name(replayer->tree.hidden_fd, "..", is_visible, NULL) != 0
            : sw_is_imported_gfid(gfid) && is_on_pfs(&replayer->tree, gfid))
        return 0;
    /* If it fails, a journal entry has it tried again. */
    return out_of_order_show_again(&replayer->tree, gfid) >= 0
               ? 0
               : sw_tier_send(replayer->tree.control_fd,
                              (struct sw_request){.op = SW_OP_SHOW, .gfid = gfid}, "", 0);
}

/*
 * Shows the directories and symbolic links from before `spillway enable`, which have no journal
 * entries. Older files get theirs when they are demoted.
 */
static int
mirror_existing_objects(struct replayer *replayer)
{
    const char *brick = replayer->brick->self.brick;
    uint32_t activation = replayer->brick->self.activation;
    uint64_t deadline_ns = sw_now_ns() + SLICE_NS;
    int rc = 0;

    if (sw_brick_is_mirrored(brick, activation)) {
        replayer->mirrored_buckets = HANDLE_BUCKETS;
        return 0;
    }
    while (rc == 0 && replayer->mirrored_buckets < HANDLE_BUCKETS && sw_now_ns() < deadline_ns) {
        rc = sw_brick_each_handle(brick, replayer->mirrored_buckets, mirror_existing_object,
                                  replayer);
        replayer->mirrored_buckets += rc == 0;
    }
    if (rc < 0 || replayer->mirrored_buckets < HANDLE_BUCKETS)
        return rc;
    rc = tree_sync(&replayer->tree);
    return rc < 0 ? rc : sw_brick_set_mirrored(brick, activation);
}

static bool
is_starting(const struct replayer *replayer)
{
    return !replayer->is_swept || replayer->mirrored_buckets < HANDLE_BUCKETS;
}

static int
start(struct replayer *replayer)
{
    int rc = replayer->is_swept ? 0 : garbage_sweep(&replayer->tree);

    replayer->unswept_buckets = rc == TREE_DEFERRED ? HANDLE_BUCKETS : replayer->unswept_buckets;
    replayer->is_swept = rc >= 0;
    rc = rc < 0 || replayer->mirrored_buckets == HANDLE_BUCKETS ? rc
                                                                : mirror_existing_objects(replayer);
    return rc < 0 ? rc : backlog_refresh(&replayer->backlog);
}

/* It waits for the index, since the catalog then vouches for most copies. A failure is tried again.
 */
static void
sweep_some(struct replayer *replayer)
{
    uint64_t deadline_ns = sw_now_ns() + SLICE_NS;

    g_mutex_lock(&replayer->brick->lock);
    bool is_indexed = replayer->brick->polls.finished > 0;
    g_mutex_unlock(&replayer->brick->lock);
    while (is_indexed && replayer->unswept_buckets > 0 && sw_now_ns() < deadline_ns &&
           garbage_sweep_part(&replayer->tree, replayer->unswept_buckets - 1) == 0)
        replayer->unswept_buckets--;
}

static void
publish_status(struct replayer *replayer)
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
    brick->replay_failed_gfid = failed && failed->error == rc ? failed->gfid : sw_root_gfid;
    brick->replayed = backlog->next;
    brick->backlog_length = backlog->length;
    g_hash_table_remove_all(brick->waiting_jobs);

    SW_FOREACH_VALUE (const struct job_changes, job, backlog->jobs) {
        const struct change *oldest = job->changes.head ? job->changes.head->data : NULL;

        id_table_put(brick->waiting_jobs, job->job,
                     GSIZE_TO_POINTER(oldest ? oldest->read_ns : sw_now_ns()));
    }
    brick->replayer_active_ns = is_starting(replayer) ? 0 : sw_now_ns();
}

static void
update_layout(struct brick *brick)
{
    struct volume_topology topology = brick->topology; /* only this thread changes it */

    topology_update(&topology, &brick->self);
    LOCK_SCOPE(&brick->lock);
    brick->topology = topology;
}

/* The PFS is opened only for a pass that needs it, so that it can be unmounted. */
static bool
needs_pfs(const struct replayer *replayer, bool retries)
{
    const struct backlog *backlog = &replayer->backlog;
    bool has_changes = backlog->unordered.length > 0 || replayer->garbage.length > 0 ||
                       backlog->retired->len > 0 || replayer->unswept_buckets > 0 ||
                       (is_starting(replayer) && !replayer->start_error);

    if (points_are_active(replayer->points) || (has_changes && replayer->pfs_error == 0))
        return true;
    return retries &&
           (has_changes || backlog->length > 0 || is_starting(replayer) ||
            replayer->pfs_error < 0 || g_hash_table_size(replayer->brick->conflicts) > 0);
}

static int
open_tree(struct replayer *replayer)
{
    const struct brick *brick = replayer->brick;
    struct tree *tree = &replayer->tree;
    int rc = tree_open(tree, brick->self.brick, &brick->pfs, tree->control_fd);

    if (rc < 0 || replayer->all_have_joined)
        return rc;
    rc = sw_membership_join(&replayer->membership, tree->hidden_fd, brick->self.activation,
                            brick->topology.position, brick->topology.brick_count);
    replayer->all_have_joined = rc == 0;
    return rc;
}

/* Changes of attributes come first, since one may revoke access. */
static void
work_before_points(struct replayer *replayer, bool retries)
{
    follow_queue(replayer, &replayer->backlog.unordered, UINT64_MAX);
    if (is_starting(replayer) && (retries || replayer->start_error == 0))
        replayer->start_error = start(replayer);
    drain_barriers_advance(&replayer->barriers);
}

static int
work_after_points(struct replayer *replayer, bool retries, bool is_awaited)
{
    struct backlog *backlog = &replayer->backlog;

    if (retries)
        conflicts_review(&replayer->tree);
    if (!is_awaited)
        sweep_some(replayer);
    int rc = backlog_refresh(backlog);
    follow_queue(replayer, &backlog->unordered, UINT64_MAX);
    if (retries || backlog->retired->len > 0)
        follow_queue(replayer, &replayer->waiting, UINT64_MAX);
    follow_queue(replayer, &replayer->garbage, is_awaited ? UINT64_MAX : sw_now_ns() + SLICE_NS);

    int synced = tree_sync(&replayer->tree);
    if (synced == 0)
        backlog_trim_journal(backlog);
    return rc < 0 ? rc : synced;
}

uint64_t
replay_run_pass(struct replayer *replayer)
{
    struct brick *brick = replayer->brick;
    bool retries =
        drain_barriers_take_new(&replayer->barriers) || sw_now_ns() >= replayer->retry_ns;
    bool is_awaited = replayer->barriers.requests.length > 0;

    if (retries) {
        replayer->retry_ns = sw_now_ns() + RETRY_NS;
        update_layout(brick);
        reports_note_replicas(brick);
    }
    uint64_t known_ns = points_find_undrained(replayer->points);
    int rc = backlog_refresh(&replayer->backlog);
    known_ns = rc == 0 ? known_ns : 0;
    bool opens = rc == 0 && (is_awaited || needs_pfs(replayer, retries));
    if (opens)
        rc = open_tree(replayer);
    if (opens && rc == 0)
        work_before_points(replayer, retries);

    /* No point before the sweep: without fingerprints, this brick's files look foreign. */
    uint64_t pause_ns = RETRY_NS;
    if (replayer->is_swept || rc < 0 || replayer->start_error < 0)
        pause_ns = points_run(replayer->points, rc < 0 || opens ? rc : -EINPROGRESS, known_ns);
    if (opens && rc == 0)
        rc = work_after_points(replayer, retries, is_awaited);
    tree_close(&replayer->tree);

    replayer->pfs_error = opens || rc < 0 ? rc : replayer->pfs_error;
    publish_status(replayer);
    if (!is_starting(replayer) || rc < 0 || replayer->start_error < 0)
        drain_barriers_answer(&replayer->barriers, rc < 0 ? rc : replayer->start_error);
    bool has_more = replayer->garbage.length > 0 || replayer->backlog.unordered.length > 0 ||
                    (is_starting(replayer) && replayer->start_error == 0);
    return has_more && replayer->pfs_error == 0 ? 0 : pause_ns;
}

/* Returns whether the brick is alive. A poll of the translator ends the wait if there is work. */
static bool
await_work(struct replayer *replayer, uint64_t pause_ns)
{
    struct brick *brick = replayer->brick;
    gint64 deadline = g_get_monotonic_time() + (gint64)(pause_ns / 1000);

    LOCK_SCOPE(&brick->lock);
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
    return brick->alive;
}

struct replayer *
replay_open(struct brick *brick)
{
    struct replayer *replayer = g_new0(struct replayer, 1);

    replayer->brick = brick;
    replayer->tree =
        (struct tree){brick->self.brick, &brick->pfs, sw_tier_connect(brick->self.brick),
                      .owner = brick, .backlog = &replayer->backlog};
    replayer->points = points_create(&replayer->tree);
    replayer->barriers = (struct drain_barriers){&replayer->tree, replayer->points};
    conflicts_load(brick);
    int rc = backlog_open(&replayer->backlog, &replayer->tree);
    if (rc < 0)
        g_clear_pointer(&replayer, replay_close);

    LOCK_SCOPE(&brick->lock);
    brick->replay_error = rc;
    return replayer;
}

void
replay_close(struct replayer *replayer)
{
    drain_barriers_clear(&replayer->barriers);
    points_free(replayer->points);
    g_queue_clear_full(&replayer->waiting, change_free);
    g_queue_clear_full(&replayer->garbage, change_free);
    backlog_close(&replayer->backlog);
    sw_close(&replayer->tree.control_fd);
    g_free(replayer);
}

gpointer
replay_main(gpointer argument)
{
    struct brick *brick = argument;
    struct replayer *replayer = replay_open(brick);

    for (uint64_t pause_ns = 0; replayer && await_work(replayer, pause_ns);)
        pause_ns = replay_run_pass(replayer);
    (void)shutdown(brick->control_fd, SHUT_RDWR); /* a brick without a replayer is attached anew */
    g_clear_pointer(&replayer, replay_close);
    brick_unref(brick);
    return NULL;
}
