#include "daemons/spillwayd/tree/publication.h"

#include "daemons/spillwayd/tree/plan.h"

#define REWRITE_PATIENCE_NS (3 * SW_SECOND_NS) /* for a file whose rewriting holds its job up */
#define ABSENCE_PATIENCE_NS (3 * SW_SECOND_NS) /* for a brick that may only just have started */
#define EARLY_AT_ONCE 256

/* An object whose changes are awaited. */
struct awaited {
    struct sw_gfid gfid;
    uint64_t job;
};

/* Shared by the command's thread and the replayer, either of which may let go first. */
struct request {
    struct publication wish;
    bool is_cancelled;

    /* The rest is the replayer's. */
    uint64_t since_ns;
    uint64_t end; /* of the journal */
    GArray *awaited;
    guint offered; /* of those, to be shown early */
    struct point_failure failure;
};

struct publications {
    struct tree *tree;
    struct points *points;
    GQueue requests;
};

static void
clear_request(gpointer item)
{
    struct request *request = item;

    g_clear_pointer(&request->wish.below, g_hash_table_unref);
    g_clear_pointer(&request->wish.above, g_hash_table_unref);
    g_clear_pointer(&request->awaited, g_array_unref);
}

static void
put_request(gpointer request)
{
    g_atomic_rc_box_release_full(request, clear_request);
}

void
publication_await(struct brick *brick, struct publication *publication,
                  const _Atomic bool *cancelled)
{
    struct request *request = g_atomic_rc_box_new0(struct request);

    if (publication->below)
        request->wish = (struct publication){g_hash_table_ref(publication->below),
                                             g_hash_table_ref(publication->above)};
    g_queue_push_tail(&brick->publications, g_atomic_rc_box_acquire(request));
    brick->is_replayer_woken = true;
    g_cond_broadcast(&brick->changed);
    while (brick->alive && !*cancelled && !request->wish.is_done)
        brick_wait(brick);
    publication->is_done = request->wish.is_done;
    publication->failure = request->wish.failure;
    request->is_cancelled = true;
    if (g_queue_remove(&brick->publications, request))
        put_request(request);
    put_request(request);
}

struct publications *
publications_create(struct tree *tree, struct points *points)
{
    return g_memdup2(&(struct publications){tree, points}, sizeof(struct publications));
}

void
publications_free(struct publications *publications)
{
    g_queue_clear_full(&publications->requests, put_request);
    g_free(publications);
}

bool
publications_take_new(struct publications *publications)
{
    struct brick *brick = publications->tree->owner;

    LOCK_SCOPE(&brick->lock);
    bool any = brick->publications.length > 0;
    while (brick->publications.length > 0)
        g_queue_push_tail(&publications->requests, g_queue_pop_head(&brick->publications));
    return any;
}

bool
publications_are_waiting(const struct publications *publications)
{
    return publications->requests.length > 0;
}

static bool
concerns(const struct request *request, const struct change *change)
{
    const struct publication *wish = &request->wish;

    return change->sequence < request->end &&
           (!wish->below || g_hash_table_contains(wish->below, &change->gfid) ||
            g_hash_table_contains(wish->above, &change->gfid) ||
            (change->place && g_hash_table_contains(wish->below, &change->place->parent)));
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
is_waiting(const struct publications *publications, const struct request *request,
           const struct awaited *awaited)
{
    for (const GList *link = backlog_first_of(publications->tree->backlog, awaited->gfid); link;
         link = link->next) {
        const struct change *change = link->data;

        if (change->job == awaited->job && concerns(request, change))
            return true;
    }
    return false;
}

/* The command has named these files, so those that take nothing away need not wait for their job.
 */
static bool
show_early(struct publications *publications, struct request *request)
{
    struct tree *tree = publications->tree;
    guint end = MIN(request->awaited->len, request->offered + EARLY_AT_ONCE);
    int rc = request->offered < end ? source_sync(tree) : 0;

    for (; rc >= 0 && request->offered < end; request->offered++) {
        struct sw_gfid gfid =
            g_array_index(request->awaited, struct awaited, request->offered).gfid;

        rc = backlog_of(tree->backlog, gfid) ? plan_show_early(tree, gfid, ACTION_SHOW) : 0;
        request->failure = (struct point_failure){MIN(rc, 0), gfid};
    }
    if (request->offered < request->awaited->len)
        brick_wake_replayer(tree->owner);
    return rc >= 0 && request->offered == request->awaited->len;
}

/* Returns the gravest failure of the jobs that are still awaited. */
static struct point_failure
hurry_jobs(struct publications *publications, const struct request *request)
{
    struct point_failure gravest = {0};
    uint64_t hurried = 0;
    bool any = false;

    for (guint i = 0; i < request->awaited->len; i++) {
        const struct awaited *awaited = &g_array_index(request->awaited, struct awaited, i);

        if ((any && awaited->job == hurried) || !is_waiting(publications, request, awaited))
            continue;
        struct point_failure failure =
            points_hurry(publications->points, awaited->job, request->since_ns);
        if (failure.error < 0 && (gravest.error == 0 || gravest.error == -ETXTBSY))
            gravest = failure;
        hurried = awaited->job;
        any = true;
    }
    return gravest;
}

static void
push(struct publications *publications, struct request *request)
{
    struct backlog *backlog = publications->tree->backlog;

    if (!request->awaited) {
        request->since_ns = sw_now_ns();
        request->end = backlog->next;
        request->awaited = g_array_new(FALSE, FALSE, sizeof(struct awaited));
        g_hash_table_foreach(backlog->jobs, list_job, request);
        for (const GList *link = backlog->failed.head, *next; link; link = next) {
            next = link->next;
            if (concerns(request, link->data) && ((struct change *)link->data)->in_job.data)
                backlog_set_error(backlog, link->data, 0);
        }
    }
    if (request->wish.below && !show_early(publications, request))
        return;

    struct point_failure failure = hurry_jobs(publications, request);
    uint64_t waited_ns = sw_now_ns() - request->since_ns;
    if (failure.error == -EHOSTDOWN && waited_ns < ABSENCE_PATIENCE_NS)
        return;
    if (failure.error == -ETXTBSY &&
        (waited_ns < REWRITE_PATIENCE_NS || !show_early(publications, request) ||
         (failure = hurry_jobs(publications, request)).error == 0))
        return;
    request->failure = failure;
}

void
publications_push(struct publications *publications)
{
    for (const GList *link = publications->requests.head; link; link = link->next)
        push(publications, link->data);
}

/* Returns whether the request is done, and gives it its failure if it has one. */
static bool
is_done(const struct publications *publications, struct request *request)
{
    for (const GList *link = publications->tree->backlog->failed.head; link; link = link->next) {
        const struct change *change = link->data;

        if (concerns(request, change))
            request->failure = (struct point_failure){change->error, change->gfid};
    }
    for (guint i = 0; request->failure.error == 0 && i < request->awaited->len; i++) {
        if (is_waiting(publications, request, &g_array_index(request->awaited, struct awaited, i)))
            return false;
    }
    return true;
}

void
publications_answer(struct publications *publications, int pfs_error)
{
    struct brick *brick = publications->tree->owner;

    for (GList *link = publications->requests.head, *next; link; link = next) {
        struct request *request = link->data;

        next = link->next;
        if (pfs_error < 0)
            request->failure = (struct point_failure){pfs_error, sw_root_gfid};
        bool done = pfs_error < 0 || is_done(publications, request);

        LOCK_SCOPE(&brick->lock);
        if (!done && !request->is_cancelled)
            continue;
        request->wish.is_done = true;
        request->wish.failure = request->failure;
        g_cond_broadcast(&brick->changed);
        g_queue_delete_link(&publications->requests, link);
        put_request(request);
    }
}
