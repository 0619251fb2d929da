#include "daemons/spillwayd/buffer/replay/point.h"

#include "daemons/spillwayd/buffer/replay/lost_bricks.h"
#include "daemons/spillwayd/buffer/replay/out_of_order.h"
#include "daemons/spillwayd/buffer/replay/plan.h"
#include "daemons/spillwayd/buffer/replay/point_choice.h"
#include "daemons/spillwayd/buffer/replay/revisions.h"
#include "lib/program/foreach.h"

#define SLICE_NS (50 * SW_MILLISECOND_NS) /* of one job's work, before the others get a turn */
#define IDLE_NS (250 * SW_MILLISECOND_NS)
#define REMOTE_IDLE_NS                                                                             \
    (100 * SW_MILLISECOND_NS)                  /* other servers wait to hear that nothing is here */
#define LOCAL_LEAD_NS (20 * SW_MILLISECOND_NS) /* for bricks to hear of a point before its time */
#define REMOTE_LEAD_NS (300 * SW_MILLISECOND_NS)
#define RETRY_NS SW_SECOND_NS
#define LINGER_NS (10 * SW_SECOND_NS) /* for which a finished point is still reported */
#define MIN_OVERDUE_NS (10 * SW_SECOND_NS)
#define BUSY_GAPS 5 /* version gaps for which a point waits for the job to pause */

/* Where this brick is within PHASE_PREPARE. */
enum stage {
    STAGE_BEFORE_TIME,
    STAGE_DEMOTING,
    STAGE_PLANNING,
    STAGE_READY,
};

/* One job's current point. All times are monotonic, except `time_ns` and the report's. */
struct point {
    struct point_report report; /* first, for hashing. Its number is 0 before the first point */
    bool is_participating;      /* it has joined the point, and has not yet ended it */
    enum stage stage;
    uint64_t time_ns; /* the report's, by this server's clock */
    uint64_t joined_ns;
    struct revisions revisions;
    struct plan *plan;
    struct sw_gfid culprit; /* of this brick's error */
    bool is_watched;        /* by the translator */

    uint64_t absent_ns;       /* the Unix time as of which the brick had nothing of the job, or 0 */
    bool has_undrained_files; /* in this pass, on a volume with other servers */
    uint64_t needed_ns;       /* since when this brick has wanted a point, or 0 */
    uint64_t overwritten_ns;  /* when the job last destroyed an undrained revision here, or 0 */
    uint64_t requested_ns;    /* a drain needs a point later than this */
    uint64_t retry_ns;        /* no proposal before then */
    uint64_t ended_ns;        /* of the last point */
    uint64_t undrained_ns;    /* when any brick last had undrained files of the job */
    uint64_t removals;        /* how many may go ahead if the PFS is still full */
    struct point_failure failure;
    uint64_t failed_ns;
};

struct points {
    struct tree *tree;
    GHashTable *all;
    uint64_t known_ns;      /* the Unix time as of which `all` leaves out no job, or 0 */
    GArray *brick_ids;      /* for lost_bricks_check */
    struct peer_list peers; /* the rest is set at the start of each pass */
    struct sw_config config;
    int pfs_error;
    uint64_t now_ns;
    uint64_t pause_ns;
};

static void
drop_work(struct point *point)
{
    revisions_clear(&point->revisions);
    g_clear_pointer(&point->plan, plan_free);
}

static void
free_point(gpointer point)
{
    drop_work(point);
    g_free(point);
}

struct points *
points_create(struct tree *tree)
{
    return g_memdup2(&(struct points){tree, id_table_new(NULL, free_point)}, sizeof(struct points));
}

void
points_free(struct points *points)
{
    g_hash_table_unref(points->all);
    g_clear_pointer(&points->brick_ids, g_array_unref);
    g_free(points);
}

static struct point *
point_of(struct points *points, uint64_t job)
{
    struct point *point = g_hash_table_lookup(points->all, &job);

    if (!point) {
        point =
            g_memdup2(&(struct point){{job, .phase = PHASE_DONE}, .absent_ns = points->known_ns},
                      sizeof(*point));
        g_hash_table_add(points->all, point);
    }
    return point;
}

static void
wake_within(struct points *points, uint64_t ns)
{
    points->pause_ns = sw_min(points->pause_ns, ns);
}

/* Has the translator watch for the loss of the job's revisions up to a time. Time 0 ends that. */
static int
watch(const struct points *points, struct point *point, uint64_t time_ns, bool wants_clones,
      struct sw_point_status *status)
{
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    int rc = sw_tier_call(points->tree->control_fd,
                          (struct sw_request){.op = SW_OP_POINT,
                                              .may_clone = wants_clones,
                                              .job = point->report.job,
                                              .time_ns = time_ns},
                          reply);

    point->is_watched = time_ns != 0;
    if (rc == 0 && status)
        *status = reply->point;
    return rc;
}

static void
stop_watching(const struct points *points, struct point *point)
{
    if (point->is_watched)
        (void)watch(points, point, 0, false, NULL);
}

static void
join(struct points *points, struct point *point, const struct point_report *proposal)
{
    drop_work(point);
    point->report = (struct point_report){proposal->job,          proposal->number,
                                          proposal->time_ns,      proposal->urgency,
                                          proposal->wants_clones, .has_undrained_files = true};
    point->is_participating = true;
    point->stage = STAGE_BEFORE_TIME;
    point->time_ns = sw_min(proposal->time_ns - (uint64_t)points->peers.clock_offset_ns,
                            sw_unix_ns() + 2 * REMOTE_LEAD_NS);
    point->joined_ns = point->undrained_ns = points->now_ns;
    point->culprit = sw_root_gfid;
    point->report.error = watch(points, point, point->time_ns, proposal->wants_clones, NULL);
}

/* Called once for each point that this brick has joined, when it is complete or abandoned. */
static void
end_point(struct points *points, struct point *point, int error)
{
    bool is_transient = error == -ESTALE || error == -EAGAIN || error == -ECANCELED;

    drop_work(point);
    point->is_participating = false;
    point->ended_ns = points->now_ns;
    point->report.error = error;
    /* A file that is constantly rewritten needs its clone before the next point is chosen. */
    if (point_has_lost_revision(&point->report))
        (void)watch(points, point, SW_POINT_TO_COME, true, NULL);
    else
        stop_watching(points, point);

    if (error == 0) {
        point->overwritten_ns =
            point->overwritten_ns > point->joined_ns ? point->overwritten_ns : 0;
        point->needed_ns = point->removals = 0;
    } else if (!is_transient) {
        point->failure = (struct point_failure){error, point->culprit};
        point->failed_ns = points->now_ns;
    }
    if (error == 0 ? points->tree->backlog->failed.length > 0 : !is_transient && error != -ETXTBSY)
        point->retry_ns = points->now_ns + RETRY_NS;
    else if (error == -EAGAIN || error == -ETXTBSY)
        point->retry_ns = points->now_ns + IDLE_NS;

    bool is_full = error == -ENOSPC || error == -EDQUOT;
    if (is_full)
        point->removals = sw_min(sw_max(2 * point->removals, 1), UINT32_MAX);
    if (error < 0 && points->pfs_error == 0)
        out_of_order_free_space(points->tree, point->report.job, is_full ? point->removals : 0);
}

static const struct job_changes *
changes_of(const struct points *points, const struct point *point)
{
    return g_hash_table_lookup(points->tree->backlog->jobs, &point->report.job);
}

/* Whether the job has just renamed, removed or overwritten something on this brick. */
static bool
is_busy(const struct points *points, const struct point *point)
{
    const struct job_changes *changes = changes_of(points, point);
    uint64_t last_ns = sw_max(point->overwritten_ns, changes ? changes->renamed_ns : 0);

    return last_ns + points->config.version_gap_ns > points->now_ns;
}

/* After the clock is set back, older entries would otherwise wait until it has caught up. */
static void
reset_future_times(struct backlog *backlog, uint64_t job)
{
    uint64_t now_ns = sw_unix_ns();

    for (const GList *link = backlog_of_job(backlog, job); link; link = link->next) {
        struct change *change = link->data;

        if (change->time_ns > now_ns)
            backlog_set_time(backlog, change, 0);
    }
}

static int
check_watch(const struct points *points, struct point *point, struct sw_point_status *status)
{
    int rc = watch(points, point, point->time_ns, point->report.wants_clones, status);

    if (rc == 0 && status->error < 0 && status->error != -ESTALE)
        point->culprit = status->culprit;
    if (rc == 0)
        point->report.took_clones = status->took_clones || status->pending_clones > 0;
    return rc < 0 ? rc : status->error;
}

/* Takes the point through the stages of PHASE_PREPARE. An error abandons it. */
static int
prepare(struct points *points, struct point *point)
{
    struct sw_point_status status = {0};
    struct tree *tree = points->tree;

    if (point->stage == STAGE_BEFORE_TIME) {
        uint64_t left_ns = sw_sub_sat(point->time_ns + 1, sw_unix_ns());

        wake_within(points, left_ns);
        if (left_ns > 0 && points->now_ns - point->joined_ns < 2 * REMOTE_LEAD_NS)
            return 0;
        if (point->report.urgency == URGENCY_LOW && is_busy(points, point))
            return -EAGAIN;
        revisions_begin(&point->revisions, tree, &point->report, point->time_ns);
        point->stage = STAGE_DEMOTING;
    }
    if (point->stage == STAGE_DEMOTING) {
        int left = revisions_await(&point->revisions, &point->culprit);
        int rc = left < 0 ? left : check_watch(points, point, &status);

        if (rc < 0 || left > 0 || status.pending_clones > 0)
            return rc;
        if ((rc = backlog_refresh(tree->backlog)) < 0)
            return rc;
        reset_future_times(tree->backlog, point->report.job);
        point->plan = plan_create(tree, point->report.job, point->time_ns);
        point->stage = STAGE_PLANNING;
    }

    bool has_work = changes_of(points, point) != NULL;
    if (has_work && points->pfs_error < 0) {
        wake_within(points, 0);
        return points->pfs_error == -EINPROGRESS ? 0 : points->pfs_error;
    }
    int rc = plan_build(point->plan, sw_now_ns() + SLICE_NS);
    wake_within(points, 0);
    if (rc != 0)
        return MIN(rc, 0);
    /* The PFS must not get ahead of what the brick would remember after a power failure. */
    rc = has_work ? brick_view_sync(tree) : 0;
    point->stage = STAGE_READY;
    return rc < 0 ? rc : check_watch(points, point, &status);
}

static int
apply(struct points *points, struct point *point)
{
    wake_within(points, 0);
    if (points->pfs_error < 0)
        return points->pfs_error == -EINPROGRESS ? 0 : points->pfs_error;

    int rc = plan_apply(point->plan, sw_now_ns() + SLICE_NS);
    /* The phase must be durable before another brick's next phase removes older data. */
    return rc == 0 ? tree_sync(points->tree) : MIN(rc, 0);
}

static int
advance(struct points *points, struct point *point, const struct point_summary *summary)
{
    struct point_report *report = &point->report;
    int rc = 0;

    if (!points->peers.is_complete)
        return -EHOSTDOWN;
    /* If the job has deleted all its undrained files, their clones are not worth demoting. */
    if (summary->is_anything_undrained)
        point->undrained_ns = points->now_ns;
    if (report->took_clones && report->phase == PHASE_PREPARE &&
        points->now_ns - point->undrained_ns > RETRY_NS)
        return -ECANCELED;

    if (point->stage != STAGE_READY)
        rc = prepare(points, point);
    else if (summary->slowest_phase >= report->phase)
        rc = apply(points, point);
    if (rc == 0 && point->stage == STAGE_READY)
        report->phase = plan_next_phase(point->plan);
    return rc;
}

/* Returns false if it has to wait for the tree to be opened. */
static bool
finish(struct points *points, struct point *point)
{
    if (point->plan && points->pfs_error == -EINPROGRESS && changes_of(points, point)) {
        wake_within(points, 0);
        return false;
    }
    if (point->plan && points->pfs_error == 0)
        plan_finish(point->plan);
    end_point(points, point, 0);
    return true;
}

static enum urgency
urgency_of(const struct points *points, const struct point *point)
{
    uint64_t waited_ns = points->now_ns - point->needed_ns;

    if (point->requested_ns != 0)
        return URGENCY_DRAIN;
    if (waited_ns >= sw_rewrite_delay_ns(&points->config.tiering))
        return URGENCY_HIGH;
    return waited_ns >= BUSY_GAPS * points->config.version_gap_ns ? URGENCY_MEDIUM : URGENCY_LOW;
}

static void
propose(struct points *points, struct point *point, const struct point_summary *summary)
{
    const struct job_changes *changes = changes_of(points, point);
    const struct point_report *last = &summary->point;

    if (!changes && !point->overwritten_ns) {
        point->needed_ns = 0;
        return;
    }
    point->needed_ns = point->needed_ns ? point->needed_ns : points->now_ns;
    enum urgency urgency = urgency_of(points, point);
    if (!points->peers.is_complete) {
        point->failure = (struct point_failure){-EHOSTDOWN, sw_root_gfid};
        point->failed_ns = points->now_ns;
        return;
    }
    if (summary->is_under_way && (urgency != URGENCY_DRAIN || last->urgency == urgency))
        return;
    if ((points->now_ns < point->retry_ns && point->requested_ns <= point->ended_ns) ||
        (urgency == URGENCY_LOW && is_busy(points, point)) ||
        (!changes && points->now_ns - point->needed_ns < points->config.tiering.quiet_ns))
        return;

    bool wants_clones = point_choice_needs_clones(summary, urgency);
    uint64_t lead_ns = !wants_clones ? 0 : points->peers.are_local ? LOCAL_LEAD_NS : REMOTE_LEAD_NS;
    join(points, point,
         &(struct point_report){point->report.job, last->number + 1,
                                sw_unix_ns() + (uint64_t)points->peers.clock_offset_ns + lead_ns,
                                urgency, wants_clones});
    wake_within(points, 0);
}

/*
 * One pass for one job: joins the newest point, works on it, ends it, and proposes the next.
 * Returns whether the job can be forgotten.
 */
static gboolean
run_point(gpointer key, gpointer item, gpointer context)
{
    struct points *points = context;
    struct point *point = item;
    struct point_summary summary = point_choice_summarize(&point->report, points->peers.reports);

    if (point->is_participating && point_choice_was_completed(&point->report, &summary.point) &&
        !finish(points, point))
        return FALSE;
    bool had_nothing =
        summary.point.time_ns - (uint64_t)points->peers.clock_offset_ns < point->absent_ns;
    if (point_compare(&summary.point, &point->report) > 0 && summary.is_under_way && !had_nothing) {
        join(points, point, &summary.point);
    } else if (point_compare(&summary.point, &point->report) > 0) {
        if (point->is_participating)
            end_point(points, point, -ECANCELED);
        point->report = summary.point;
        point->report.phase = had_nothing ? PHASE_DONE : point->report.phase;
        point->ended_ns = points->now_ns;
    }
    point->report.has_undrained_files =
        point->is_participating && revisions_are_undrained(points->tree, point->report.job);
    summary = point_choice_summarize(&point->report, points->peers.reports);
    if (summary.is_under_way && point_is_under_way(&point->report)) {
        point->report.error = advance(points, point, &summary);
        summary = point_choice_summarize(&point->report, points->peers.reports);
    }
    if (point->is_participating && summary.point.error < 0)
        end_point(points, point, summary.point.error);
    else if (point->is_participating && !summary.is_under_way && !finish(points, point))
        return FALSE;
    uint64_t max_wait_ns = sw_max(points->config.tiering.max_defer_ns, MIN_OVERDUE_NS);
    if ((point->stage != STAGE_READY || !point->is_participating) && points->pfs_error == 0)
        out_of_order_show_overdue(points->tree, point->report.job,
                                  sw_sub_sat(points->now_ns, max_wait_ns));
    propose(points, point, &summary);
    point->requested_ns = 0;

    bool is_over = !point->is_participating && !point->needed_ns && !point->has_undrained_files &&
                   points->now_ns - point->ended_ns > LINGER_NS;
    point->has_undrained_files = false;
    if (is_over)
        stop_watching(points, point);
    return is_over;
}

static void
find_jobs(struct points *points)
{
    struct brick *brick = points->tree->owner;

    SW_FOREACH_KEY (uint64_t, job, points->tree->backlog->jobs)
        (void)point_of(points, *job);
    SW_FOREACH_POINTER (const GArray, reports, points->peers.reports) {
        SW_FOREACH_ELEMENT (const struct point_report, report, reports) {
            if (point_is_under_way(report))
                (void)point_of(points, report->job);
        }
    }

    LOCK_SCOPE(&brick->lock);
    for (guint i = 0; i < brick->overwriting_jobs->len; i++)
        point_of(points, g_array_index(brick->overwriting_jobs, uint64_t, i))->overwritten_ns =
            points->now_ns;
    g_array_set_size(brick->overwriting_jobs, 0);
}

uint64_t
points_find_undrained(struct points *points)
{
    struct brick *brick = points->tree->owner;
    struct point *point = NULL;

    LOCK_SCOPE(&brick->lock);
    if (!topology_has_other_servers(&brick->topology))
        return 0;
    for (const GList *link = brick->index.undrained.head; link; link = link->next) {
        const struct file_group *file_group = ((const struct entry *)link->data)->file_group;

        if (file_group && (!point || point->report.job != file_group->job->id))
            (point = point_of(points, file_group->job->id))->has_undrained_files = true;
    }
    return brick->indexed_ns;
}

uint64_t
points_run(struct points *points, int pfs_error, uint64_t known_ns)
{
    struct brick *brick = points->tree->owner;
    GArray *reports = g_array_new(FALSE, FALSE, sizeof(struct point_report));
    bool has_other_servers = topology_has_other_servers(&brick->topology);

    points->peers = reports_gather(brick);
    points->config = daemon_config();
    points->pfs_error = pfs_error;
    points->now_ns = sw_now_ns();
    points->pause_ns = has_other_servers ? REMOTE_IDLE_NS : IDLE_NS;
    /* After a brick is lost, a point could remove the last complete checkpoint. */
    if (points->peers.is_complete &&
        lost_bricks_check(&points->brick_ids, points->tree, &points->peers, pfs_error) < 0)
        points->peers.is_complete = false;
    find_jobs(points);
    g_hash_table_foreach_remove(points->all, run_point, points);
    SW_FOREACH_VALUE (const struct point, point, points->all) {
        if (point->report.number > 0 || has_other_servers)
            g_array_append_val(reports, point->report);
    }
    points->known_ns = known_ns ?: points->known_ns;
    reports_post(brick, reports, points->known_ns);
    peer_list_clear(&points->peers);
    return points->pause_ns;
}

static gboolean
is_participating(gpointer key, gpointer point, gpointer unused)
{
    return ((const struct point *)point)->is_participating;
}

bool
points_are_active(const struct points *points)
{
    return g_hash_table_find(points->all, is_participating, NULL) != NULL;
}

uint64_t
points_time(const struct points *points, uint64_t job)
{
    const struct point *point = g_hash_table_lookup(points->all, &job);

    return point && point->is_participating ? point->time_ns : BACKLOG_NOW;
}

struct point_failure
points_request(struct points *points, uint64_t job, uint64_t since_ns)
{
    struct point *point = point_of(points, job);

    point->requested_ns = sw_max(point->requested_ns, since_ns);
    return point->failed_ns > since_ns ? point->failure : (struct point_failure){0};
}
