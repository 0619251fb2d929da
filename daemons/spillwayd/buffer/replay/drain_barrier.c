#include "daemons/spillwayd/buffer/replay/drain_barrier.h"

#include "daemons/spillwayd/buffer/owners.h"
#include "daemons/spillwayd/buffer/replay/out_of_order.h"
#include "lib/program/foreach.h"

#define REWRITE_WAIT_NS (3 * SW_SECOND_NS)    /* for a rewrite that blocks its job's point */
#define BRICK_DOWN_WAIT_NS (3 * SW_SECOND_NS) /* for a brick that may only just have started */
#define BATCH_SIZE 256

/* An object whose changes are awaited. */
struct awaited {
    struct sw_gfid gfid;
    uint64_t job;
};

/* Reference-counted: either the command's thread or the replayer may finish with it first. */
struct request {
    struct drain_barrier barrier;
    bool is_cancelled;

    /* The rest is the replayer's. */
    GHashTable *jobs; /* the ids of the user's, or NULL for all */
    uint64_t since_ns;
    uint64_t end; /* of the journal */
    GArray *awaited;
    guint offered; /* how many of those show_early has tried */
    struct point_failure failure;
};

static void
clear_request(gpointer item)
{
    struct request *request = item;

    g_clear_pointer(&request->barrier.below, g_hash_table_unref);
    g_clear_pointer(&request->barrier.above, g_hash_table_unref);
    g_clear_pointer(&request->jobs, g_hash_table_unref);
    g_clear_pointer(&request->awaited, g_array_unref);
}

static void
put_request(gpointer request)
{
    g_atomic_rc_box_release_full(request, clear_request);
}

void
drain_barrier_await(struct brick *brick, struct drain_barrier *drain_barrier,
                    const _Atomic bool *cancelled)
{
    struct request *request = g_atomic_rc_box_new0(struct request);

    if (drain_barrier->below)
        request->barrier = (struct drain_barrier){g_hash_table_ref(drain_barrier->below),
                                                  g_hash_table_ref(drain_barrier->above)};
    request->barrier.user = drain_barrier->user;
    g_queue_push_tail(&brick->drain_barriers, g_atomic_rc_box_acquire(request));
    brick->is_replayer_woken = true;
    g_cond_broadcast(&brick->changed);
    while (brick->alive && !*cancelled && !request->barrier.is_done)
        brick_wait(brick);
    drain_barrier->is_done = request->barrier.is_done;
    drain_barrier->failure = request->barrier.failure;
    request->is_cancelled = true;
    if (g_queue_remove(&brick->drain_barriers, request))
        put_request(request);
    put_request(request);
}

void
drain_barriers_clear(struct drain_barriers *barriers)
{
    g_queue_clear_full(&barriers->requests, put_request);
}

bool
drain_barriers_take_new(struct drain_barriers *barriers)
{
    struct brick *brick = barriers->tree->owner;

    LOCK_SCOPE(&brick->lock);
    bool any = brick->drain_barriers.length > 0;
    while (brick->drain_barriers.length > 0)
        g_queue_push_tail(&barriers->requests, g_queue_pop_head(&brick->drain_barriers));
    return any;
}

static bool
concerns(const struct request *request, const struct change *change)
{
    const struct drain_barrier *barrier = &request->barrier;

    return change->sequence < request->end &&
           (!request->jobs || g_hash_table_contains(request->jobs, &change->job)) &&
           (!barrier->below || g_hash_table_contains(barrier->below, &change->gfid) ||
            g_hash_table_contains(barrier->above, &change->gfid) ||
            (change->dentry && g_hash_table_contains(barrier->below, &change->dentry->parent)));
}

static void
list_job(gpointer job, gpointer item, gpointer context)
{
    struct request *request = context;

    for (const GList *link = ((struct job_changes *)item)->changes.head; link; link = link->next) {
        const struct change *change = link->data;

        if (concerns(request, change))
            g_array_append_vals(request->awaited, &(struct awaited){change->gfid, change->job}, 1);
    }
}

static bool
is_waiting(const struct drain_barriers *barriers, const struct request *request,
           const struct awaited *awaited)
{
    for (struct change *change = backlog_first(barriers->tree->backlog, awaited->gfid); change;
         change = change->next) {
        if (change->job == awaited->job && concerns(request, change))
            return true;
    }
    return false;
}

/* The command has named these files, so their new copies need not wait for their job's point. */
static bool
show_early(struct drain_barriers *barriers, struct request *request)
{
    struct tree *tree = barriers->tree;
    guint end = MIN(request->awaited->len, request->offered + BATCH_SIZE);
    int rc = request->offered < end ? brick_view_sync(tree) : 0;

    for (; rc >= 0 && request->offered < end; request->offered++) {
        struct sw_gfid gfid =
            g_array_index(request->awaited, struct awaited, request->offered).gfid;

        rc = backlog_first(tree->backlog, gfid) ? out_of_order_show(tree, gfid, ACTION_SHOW) : 0;
        request->failure = (struct point_failure){MIN(rc, 0), gfid};
    }
    if (request->offered < request->awaited->len)
        brick_wake_replayer(tree->owner);
    return rc >= 0 && request->offered == request->awaited->len;
}

/* Requests a point for each job that is still awaited. Any other failure outranks -ETXTBSY. */
static struct point_failure
request_points(struct drain_barriers *barriers, const struct request *request)
{
    struct point_failure worst = {0};
    uint64_t last_job = 0;
    bool any = false;

    SW_FOREACH_ELEMENT (const struct awaited, awaited, request->awaited) {
        if ((any && awaited->job == last_job) || !is_waiting(barriers, request, awaited))
            continue;
        struct point_failure failure =
            points_request(barriers->points, awaited->job, request->since_ns);
        if (failure.error < 0 && (worst.error == 0 || worst.error == -ETXTBSY))
            worst = failure;
        last_job = awaited->job;
        any = true;
    }
    return worst;
}

/* A brick that has only names of a job does not know its owner, and goes by theirs. */
static bool
has_only_names_of(struct brick *brick, uint32_t user, const struct job_changes *job)
{
    g_mutex_lock(&brick->lock);
    bool is_known = job_table_find(&brick->job_table, job->job) != NULL;
    g_mutex_unlock(&brick->lock);
    if (is_known)
        return false;

    for (const GList *link = job->changes.head; link; link = link->next) {
        const struct change *change = link->data;

        if (owners_has(brick, user, change->gfid) ||
            (change->dentry && owners_has(brick, user, change->dentry->parent)))
            return true;
    }
    return false;
}

static GHashTable *
jobs_of(const struct tree *tree, uint32_t user)
{
    GHashTable *ids = id_table_new(g_free, NULL);

    SW_FOREACH_VALUE (const struct job_changes, job, tree->backlog->jobs) {
        if (has_only_names_of(tree->owner, user, job))
            id_table_put(ids, job->job, NULL);
    }
    LOCK_SCOPE(&tree->owner->lock);
    SW_FOREACH_VALUE (const struct job, job, tree->owner->job_table.jobs) {
        if (job->owner == user)
            id_table_put(ids, job->id, NULL);
    }
    return ids;
}

static void
advance(struct drain_barriers *barriers, struct request *request)
{
    struct backlog *backlog = barriers->tree->backlog;

    if (!request->awaited) {
        request->since_ns = sw_now_ns();
        request->end = backlog->next;
        request->jobs =
            request->barrier.user ? jobs_of(barriers->tree, request->barrier.user) : NULL;
        request->awaited = g_array_new(FALSE, FALSE, sizeof(struct awaited));
        g_hash_table_foreach(backlog->jobs, list_job, request);
        for (const GList *link = backlog->failed.head, *next; link; link = next) {
            next = link->next;
            if (concerns(request, link->data) && ((struct change *)link->data)->in_job.data)
                backlog_set_error(backlog, link->data, 0);
        }
    }
    if (request->barrier.below && !show_early(barriers, request))
        return;

    struct point_failure failure = request_points(barriers, request);
    uint64_t waited_ns = sw_now_ns() - request->since_ns;
    if (failure.error == -EHOSTDOWN && waited_ns < BRICK_DOWN_WAIT_NS)
        return;
    if (failure.error == -ETXTBSY &&
        (waited_ns < REWRITE_WAIT_NS || !show_early(barriers, request) ||
         (failure = request_points(barriers, request)).error == 0))
        return;
    request->failure = failure;
}

void
drain_barriers_advance(struct drain_barriers *barriers)
{
    for (const GList *link = barriers->requests.head; link; link = link->next)
        advance(barriers, link->data);
}

/* Returns whether the request is done, and gives it its failure if it has one. */
static bool
is_done(const struct drain_barriers *barriers, struct request *request)
{
    for (const GList *link = barriers->tree->backlog->failed.head; link; link = link->next) {
        const struct change *change = link->data;

        if (concerns(request, change))
            request->failure = (struct point_failure){change->error, change->gfid};
    }
    for (guint i = 0; request->failure.error == 0 && i < request->awaited->len; i++) {
        if (is_waiting(barriers, request, &g_array_index(request->awaited, struct awaited, i)))
            return false;
    }
    return true;
}

void
drain_barriers_answer(struct drain_barriers *barriers, int pfs_error)
{
    struct brick *brick = barriers->tree->owner;

    for (GList *link = barriers->requests.head, *next; link; link = next) {
        struct request *request = link->data;

        next = link->next;
        if (pfs_error < 0)
            request->failure = (struct point_failure){pfs_error, sw_root_gfid};
        bool done = pfs_error < 0 || is_done(barriers, request);

        LOCK_SCOPE(&brick->lock);
        if (!done && !request->is_cancelled)
            continue;
        request->barrier.is_done = true;
        request->barrier.failure = request->failure;
        g_cond_broadcast(&brick->changed);
        g_queue_delete_link(&barriers->requests, link);
        put_request(request);
    }
}
