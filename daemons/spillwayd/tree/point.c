#include "daemons/spillwayd/tree/point.h"

#include "daemons/spillwayd/tree/lost_bricks.h"
#include "daemons/spillwayd/tree/plan.h"
#include "daemons/spillwayd/tree/revisions.h"

#define SLICE_NS (50 * SW_MILLISECOND_NS) /* of one job's work, before the others get a turn */
#define IDLE_NS (250 * SW_MILLISECOND_NS)
#define LOCAL_LEAD_NS (20 * SW_MILLISECOND_NS) /* for bricks to hear of a point before its time */
#define REMOTE_LEAD_NS (300 * SW_MILLISECOND_NS)
#define RETRY_NS SW_SECOND_NS
#define LINGER_NS (10 * SW_SECOND_NS) /* for which a finished point is still reported */
#define BUSY_GAPS 5                   /* for which a point waits for a pause in the job's changes */

/* Where this brick is within PHASE_PREPARE. */
enum stage {
    STAGE_BEFORE_TIME,
    STAGE_DEMOTING,
    STAGE_PLANNING,
    STAGE_READY,
};

/* One job's present point. Times are monotonic, but for the report's and `time_ns`. */
struct point {
    struct point_report report; /* first, for hashing. Its number is 0 before the first point */
    bool took_part;             /* and has yet to act on the outcome */
    enum stage stage;
    uint64_t time_ns; /* the report's, by this server's clock */
    uint64_t joined_ns;
    struct revisions revisions;
    struct plan *plan;
    struct sw_gfid culprit; /* of this brick's error */
    bool is_watched;        /* by the translator */

    uint64_t needed_ns;    /* since when this brick has wanted a point, or 0 */
    uint64_t outrun_ns;    /* when the job last destroyed an undrained revision here, or 0 */
    uint64_t hurried_ns;   /* a command wants a point from after then */
    uint64_t retry_ns;     /* no proposal before then */
    uint64_t ended_ns;     /* of the last point */
    uint64_t undrained_ns; /* when any brick last had undrained files of the job */
    uint64_t removals;     /* that may next go ahead to make room */
    struct point_failure failure;
    uint64_t failed_ns;
};

struct points {
    struct tree *tree;
    GHashTable *all;
    struct lost_bricks lost_bricks;
    struct others others; /* these are of the pass under way */
    struct sw_config config;
    int pfs_error;
    uint64_t now_ns;
    uint64_t pause_ns;
};

/* All bricks' reports of a job's present point, taken together. */
struct tally {
    struct point_report point;
    enum phase slowest; /* a brick that has not heard of the point is preparing it */
    bool is_under_way;  /* on some brick */
    bool is_anything_undrained;
};

static void
free_point(gpointer item)
{
    struct point *point = item;

    revisions_clear(&point->revisions);
    g_clear_pointer(&point->plan, plan_free);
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
    lost_bricks_clear(&points->lost_bricks);
    g_free(points);
}

static struct point *
point_of(struct points *points, uint64_t job)
{
    struct point *point = g_hash_table_lookup(points->all, &job);

    if (!point) {
        point = g_memdup2(&(struct point){{job, .phase = PHASE_DONE}}, sizeof(*point));
        g_hash_table_add(points->all, point);
    }
    return point;
}

static int
compare(const struct point_report *a, const struct point_report *b)
{
    int order = sw_order(a->number, b->number);

    return order ? order : sw_order(a->time_ns, b->time_ns);
}

static const struct point_report *
report_at(const struct points *points, const struct point *point, guint index)
{
    const GArray *members = points->others.members;

    return index == members->len
               ? &point->report
               : point_report_of(g_array_index(members, struct member, index).reports,
                                 point->report.job);
}

static struct tally
count(const struct points *points, const struct point *point)
{
    struct tally tally = {point->report, PHASE_DONE};

    for (guint i = 0; i < points->others.members->len; i++) {
        const struct point_report *report = report_at(points, point, i);

        if (report && compare(report, &tally.point) > 0)
            tally.point = *report;
    }
    for (guint i = 0; i <= points->others.members->len; i++) {
        const struct point_report *report = report_at(points, point, i);

        if (!report || compare(report, &tally.point) != 0) {
            tally.slowest = PHASE_PREPARE;
            tally.is_anything_undrained = true;
            continue;
        }
        tally.slowest = MIN(tally.slowest, report->phase);
        tally.is_under_way |= point_is_under_way(report);
        tally.is_anything_undrained |= report->has_undrained_files;
        tally.point.took_snapshots |= report->took_snapshots;
        tally.point.error = tally.point.error ? tally.point.error : report->error;
    }
    tally.is_under_way = tally.is_under_way && tally.point.error == 0;
    return tally;
}

static void
wake_within(struct points *points, uint64_t ns)
{
    points->pause_ns = sw_min(points->pause_ns, ns);
}

static int
watch(const struct points *points, struct point *point, uint64_t time_ns, bool snapshots,
      struct sw_point_status *status)
{
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    int rc = sw_control_call(points->tree->control_fd,
                             (struct sw_request){.op = SW_OP_POINT,
                                                 .snapshots = snapshots,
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
drop_work(struct point *point)
{
    revisions_clear(&point->revisions);
    g_clear_pointer(&point->plan, plan_free);
}

static void
join(struct points *points, struct point *point, const struct point_report *proposal)
{
    drop_work(point);
    point->report = (struct point_report){proposal->job,       proposal->number,
                                          proposal->time_ns,   proposal->insistence,
                                          proposal->snapshots, .has_undrained_files = true};
    point->took_part = true;
    point->stage = STAGE_BEFORE_TIME;
    point->time_ns = sw_min(proposal->time_ns - (uint64_t)points->others.clock_offset_ns,
                            sw_unix_ns() + 2 * REMOTE_LEAD_NS);
    point->joined_ns = point->undrained_ns = points->now_ns;
    point->culprit = sw_root_gfid;
    point->report.error = watch(points, point, point->time_ns, proposal->snapshots, NULL);
}

static bool
was_outrun(int error)
{
    return error == -ESTALE || error == -ETXTBSY;
}

/* Once, when a point in which this brick took part has ended. */
static void
conclude(struct points *points, struct point *point, int error)
{
    bool is_passing = error == -ESTALE || error == -EAGAIN || error == -ECANCELED;

    drop_work(point);
    point->took_part = false;
    point->ended_ns = points->now_ns;
    point->report.error = error;
    /* A file that is always being rewritten needs its snapshot before the next point is chosen. */
    if (was_outrun(error) || (error == -EAGAIN && point->report.snapshots))
        (void)watch(points, point, SW_POINT_TO_COME, true, NULL);
    else
        stop_watching(points, point);

    if (error == 0) {
        point->outrun_ns = point->outrun_ns > point->joined_ns ? point->outrun_ns : 0;
        point->needed_ns = point->removals = 0;
    } else if (!is_passing) {
        point->failure = (struct point_failure){error, point->culprit};
        point->failed_ns = points->now_ns;
    }
    if (error == 0 ? points->tree->backlog->failed.length > 0 : !is_passing && error != -ETXTBSY)
        point->retry_ns = points->now_ns + RETRY_NS;
    else if (error == -EAGAIN || error == -ETXTBSY)
        point->retry_ns = points->now_ns + IDLE_NS;

    bool is_full = error == -ENOSPC || error == -EDQUOT;
    if (is_full)
        point->removals = sw_min(sw_max(2 * point->removals, 1), UINT32_MAX);
    if (error < 0 && points->pfs_error == 0)
        plan_free_space(points->tree, point->report.job, is_full ? point->removals : 0);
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
    uint64_t last_ns = sw_max(point->outrun_ns, changes ? changes->renamed_ns : 0);

    return last_ns + points->config.version_gap_ns > points->now_ns;
}

/* Entries from before the clock was set back would wait for their time. */
static void
forget_future_times(const struct job_changes *changes)
{
    uint64_t now_ns = sw_unix_ns();

    for (const GList *link = changes ? changes->changes.head : NULL; link; link = link->next) {
        struct change *change = link->data;

        change->time_ns = change->time_ns > now_ns ? 0 : change->time_ns;
    }
}

static int
check_watch(const struct points *points, struct point *point, struct sw_point_status *status)
{
    int rc = watch(points, point, point->time_ns, point->report.snapshots, status);

    if (rc == 0 && status->error < 0 && status->error != -ESTALE)
        point->culprit = status->culprit;
    if (rc == 0)
        point->report.took_snapshots = status->took_snapshots || status->snapshots > 0;
    return rc < 0 ? rc : status->error;
}

/* Returns an error that ends the point, or 0. */
static int
prepare(struct points *points, struct point *point)
{
    struct sw_point_status status = {0};
    struct tree *tree = points->tree;

    if (point->stage == STAGE_BEFORE_TIME) {
        uint64_t left_ns = sw_less(point->time_ns + 1, sw_unix_ns());

        wake_within(points, left_ns);
        if (left_ns > 0 && points->now_ns - point->joined_ns < 2 * REMOTE_LEAD_NS)
            return 0;
        if (point->report.insistence == INSIST_ON_NOTHING && is_busy(points, point))
            return -EAGAIN;
        revisions_begin(&point->revisions, tree, &point->report, point->time_ns);
        point->stage = STAGE_DEMOTING;
    }
    if (point->stage == STAGE_DEMOTING) {
        int left = revisions_await(&point->revisions, &point->culprit);
        int rc = left < 0 ? left : check_watch(points, point, &status);

        if (rc < 0 || left > 0 || status.snapshots > 0)
            return rc;
        if ((rc = backlog_refresh(tree->backlog)) < 0)
            return rc;
        forget_future_times(changes_of(points, point));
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
    rc = has_work ? source_sync(tree) : 0;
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
    /* Another brick's next step may replace what this one has just made unnecessary. */
    return rc == 0 ? tree_sync(points->tree) : MIN(rc, 0);
}

static int
advance(struct points *points, struct point *point, const struct tally *tally)
{
    struct point_report *report = &point->report;
    int rc = 0;

    if (!points->others.is_complete)
        return -EHOSTDOWN;
    /* A job that has removed all that it wrote has no use for snapshots of it. */
    if (tally->is_anything_undrained)
        point->undrained_ns = points->now_ns;
    if (report->took_snapshots && report->phase == PHASE_PREPARE &&
        points->now_ns - point->undrained_ns > RETRY_NS)
        return -ECANCELED;

    if (point->stage != STAGE_READY)
        rc = prepare(points, point);
    else if (tally->slowest >= report->phase)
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
    conclude(points, point, 0);
    return true;
}

static enum insistence
insistence_for(const struct points *points, const struct point *point)
{
    uint64_t waited_ns = points->now_ns - point->needed_ns;

    if (point->hurried_ns != 0)
        return INSIST_AND_HURRY;
    if (waited_ns >= sw_rewrite_patience_ns(&points->config.tiering))
        return INSIST_ALWAYS;
    return waited_ns >= BUSY_GAPS * points->config.version_gap_ns ? INSIST_IF_BUSY
                                                                  : INSIST_ON_NOTHING;
}

static void
propose(struct points *points, struct point *point, const struct tally *tally)
{
    const struct job_changes *changes = changes_of(points, point);
    const struct point_report *last = &tally->point;

    if (!changes && !point->outrun_ns) {
        point->needed_ns = 0;
        return;
    }
    point->needed_ns = point->needed_ns ? point->needed_ns : points->now_ns;
    enum insistence insistence = insistence_for(points, point);
    if (!points->others.is_complete) {
        point->failure = (struct point_failure){-EHOSTDOWN, sw_root_gfid};
        point->failed_ns = points->now_ns;
        return;
    }
    if (tally->is_under_way && (insistence != INSIST_AND_HURRY || last->insistence == insistence))
        return;
    if ((points->now_ns < point->retry_ns && point->hurried_ns <= point->ended_ns) ||
        (insistence == INSIST_ON_NOTHING && is_busy(points, point)) ||
        (!changes && points->now_ns - point->needed_ns < points->config.tiering.quiet_ns))
        return;

    bool snapshots = was_outrun(last->error) || (last->error == -EAGAIN && last->snapshots) ||
                     (last->error == 0 && last->took_snapshots && !tally->is_under_way);
    /* A command first tries a point that needs no snapshot, which may be much less to demote. */
    snapshots = snapshots && (insistence != INSIST_AND_HURRY || last->insistence == insistence);
    uint64_t lead_ns = !snapshots ? 0 : points->others.are_local ? LOCAL_LEAD_NS : REMOTE_LEAD_NS;
    join(points, point,
         &(struct point_report){point->report.job, last->number + 1,
                                sw_unix_ns() + (uint64_t)points->others.clock_offset_ns + lead_ns,
                                insistence, snapshots});
    wake_within(points, 0);
}

/* A large new file is of use by itself, so it does not wait for ever for the rest of its job. */
static void
show_overdue_files(const struct points *points, const struct point *point)
{
    const struct job_changes *changes = changes_of(points, point);
    g_autoptr(GArray) overdue = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    uint64_t patience_ns = sw_max(points->config.tiering.max_defer_ns, 10 * SW_SECOND_NS);
    GList *link = changes && points->pfs_error == 0 ? changes->changes.head : NULL;

    for (; link && overdue->len < 256; link = link->next) {
        struct change *change = link->data;

        if (sw_less(points->now_ns, change->read_ns) < patience_ns)
            break;
        if (change->kind == SW_ENTRY_COPY && change->old_copy_id == 0 && !change->was_offered)
            g_array_append_val(overdue, change->gfid);
        change->was_offered = true;
    }
    if (overdue->len > 0 && source_sync(points->tree) < 0)
        return;
    for (guint i = 0; i < overdue->len; i++)
        (void)plan_show_early(points->tree, g_array_index(overdue, struct sw_gfid, i),
                              ACTION_SHOW_IF_VACANT);
}

/*
 * The brick that finishes last may propose the next point before the others have seen it finish.
 * Only a command's point is proposed while another is under way.
 */
static bool
has_been_succeeded(const struct point *point, const struct point_report *latest)
{
    const struct point_report *own = &point->report;

    return point->took_part && own->phase == PHASE_DONE && own->error == 0 &&
           latest->number > own->number &&
           (latest->insistence != INSIST_AND_HURRY || own->insistence == INSIST_AND_HURRY);
}

/* Returns whether the job can be forgotten. */
static gboolean
run_point(gpointer key, gpointer item, gpointer context)
{
    struct points *points = context;
    struct point *point = item;
    struct tally tally = count(points, point);

    if (has_been_succeeded(point, &tally.point) && !finish(points, point))
        return FALSE;
    if (compare(&tally.point, &point->report) > 0 && tally.is_under_way) {
        join(points, point, &tally.point);
    } else if (compare(&tally.point, &point->report) > 0) {
        if (point->took_part)
            conclude(points, point, -ECANCELED);
        point->report = tally.point;
        point->ended_ns = points->now_ns;
    }
    point->report.has_undrained_files =
        point->took_part && revisions_are_undrained(points->tree, point->report.job);
    tally = count(points, point);
    if (tally.is_under_way && point_is_under_way(&point->report)) {
        point->report.error = advance(points, point, &tally);
        tally = count(points, point);
    }
    if (point->took_part && tally.point.error < 0)
        conclude(points, point, tally.point.error);
    else if (point->took_part && !tally.is_under_way && !finish(points, point))
        return FALSE;
    if (point->stage != STAGE_READY || !point->took_part)
        show_overdue_files(points, point);
    propose(points, point, &tally);
    point->hurried_ns = 0;

    bool is_over =
        !point->took_part && !point->needed_ns && points->now_ns - point->ended_ns > LINGER_NS;
    if (is_over)
        stop_watching(points, point);
    return is_over;
}

static void
find_jobs(struct points *points)
{
    struct brick *brick = points->tree->owner;
    GHashTableIter iterator;
    gpointer job;

    g_hash_table_iter_init(&iterator, points->tree->backlog->jobs);
    while (g_hash_table_iter_next(&iterator, &job, NULL))
        (void)point_of(points, *(uint64_t *)job);
    for (guint i = 0; i < points->others.members->len; i++) {
        const GArray *reports = g_array_index(points->others.members, struct member, i).reports;

        for (guint j = 0; j < reports->len; j++) {
            if (point_is_under_way(&g_array_index(reports, struct point_report, j)))
                (void)point_of(points, g_array_index(reports, struct point_report, j).job);
        }
    }

    LOCK_SCOPE(&brick->lock);
    for (guint i = 0; i < brick->outrun_jobs->len; i++)
        point_of(points, g_array_index(brick->outrun_jobs, uint64_t, i))->outrun_ns =
            points->now_ns;
    g_array_set_size(brick->outrun_jobs, 0);
}

static void
add_report(gpointer key, gpointer point, gpointer reports)
{
    if (((struct point *)point)->report.number > 0)
        g_array_append_val((GArray *)reports, ((struct point *)point)->report);
}

uint64_t
points_run(struct points *points, int pfs_error)
{
    struct brick *brick = points->tree->owner;
    GArray *reports = g_array_new(FALSE, FALSE, sizeof(struct point_report));

    points->others = reports_gather(brick);
    points->config = daemon_config();
    points->pfs_error = pfs_error;
    points->now_ns = sw_now_ns();
    points->pause_ns = IDLE_NS;
    /* A point would take the PFS past what the volume has lost. */
    if (points->others.is_complete &&
        lost_bricks_check(&points->lost_bricks, points->tree, &points->others, pfs_error) < 0)
        points->others.is_complete = false;
    find_jobs(points);
    g_hash_table_foreach_remove(points->all, run_point, points);
    g_hash_table_foreach(points->all, add_report, reports);
    reports_post(brick, reports);
    g_array_unref(points->others.members);
    return points->pause_ns;
}

static gboolean
takes_part(gpointer key, gpointer point, gpointer unused)
{
    return ((const struct point *)point)->took_part;
}

bool
points_are_active(const struct points *points)
{
    return g_hash_table_find(points->all, takes_part, NULL) != NULL;
}

struct point_failure
points_hurry(struct points *points, uint64_t job, uint64_t since_ns)
{
    struct point *point = point_of(points, job);

    point->hurried_ns = sw_max(point->hurried_ns, since_ns);
    return point->failed_ns > since_ns ? point->failure : (struct point_failure){0};
}
