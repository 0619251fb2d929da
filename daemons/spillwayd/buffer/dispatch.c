#include "daemons/spillwayd/buffer/dispatch.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/evaluation.h"
#include "daemons/spillwayd/buffer/jobs/excess.h"
#include "daemons/spillwayd/buffer/postponed.h"
#include "daemons/spillwayd/buffer/task.h"
#include "daemons/spillwayd/buffer/trim.h"
#include "daemons/spillwayd/subprocess.h"
#include "lib/common/ipc.h"

#include <poll.h>
#include <sys/eventfd.h>

#define EVICTOR 0
#define RECALLER 1 /* recalls pinned and prefetched files, and deletes expired ones */
#define FIRST_DEMOTER 2
#define MAX_MOVERS (FIRST_DEMOTER + SW_MAX_DEMOTERS)
#define BATCH_BYTES (4 * SW_MIB)
#define MAX_POSTPONED 512
#define PAUSE_BELOW_STRIPES 16 /* an assembly that lacks no more may hold up its file's writers */
#define ASSEMBLY_SHARE 10      /* an open file is being assembled for a tenth of the time at most */
#define RETRY_NS (3 * SW_SECOND_NS) /* before a file is tried again after a failure */
#define PAUSE_NS SW_SECOND_NS       /* of all demotion or eviction after a failure */

/* How long a command waits for a mover to reach a brick that has restarted. */
#define RECONNECT_NS (8 * SW_SECOND_NS)

/* A spillway-mover process, which is started with its first request, and again if it dies. */
struct mover {
    struct subprocess process;
    bool busy;
    uint64_t reported_ns; /* when it got its request, or last reported progress */
    uint64_t assigned_ns;
    struct assignment current;              /* the one that is being chosen or awaited */
    struct assignment batch[SW_MAX_CLAIMS]; /* all that it was sent */
    unsigned batch_length;
    unsigned batch_finished;
};

struct dispatcher {
    struct brick *brick;
    struct mover movers[MAX_MOVERS];
    const struct sw_config *config; /* the job table's copy, which this thread keeps current */
    struct trim trim;
    uint64_t now_ns;
    uint64_t eviction_paused_until_ns;
    uint64_t demotion_paused_until_ns;
    uint64_t succeeded_ns;
    uint64_t overdue_checked_ns;
    GQueue postponed;
    uint64_t
        reaping; /* stats.removed_striped_files when a mover last began to, or 0 to repeat it */
    uint64_t reap_after_ns;
};

struct dispatcher *
dispatch_create(struct brick *brick)
{
    struct dispatcher *dispatcher = g_new0(struct dispatcher, 1);

    dispatcher->brick = brick;
    dispatcher->config = &brick->job_table.config;
    return dispatcher;
}

void
dispatch_destroy(struct dispatcher *dispatcher)
{
    for (size_t i = 0; i < MAX_MOVERS; i++)
        subprocess_stop(&dispatcher->movers[i].process);
    g_queue_clear_full(&dispatcher->postponed, g_free);
    g_free(dispatcher);
}

bool
dispatch_can_free_space(const struct dispatcher *dispatcher)
{
    const struct index *index = &dispatcher->brick->index;

    if (index_first(index, QUEUE_EVICTABLE) &&
        dispatcher->now_ns >= dispatcher->eviction_paused_until_ns)
        return true;
    if (index_first(index, QUEUE_CLOSED) && !daemon_is_paused() &&
        dispatcher->now_ns >= dispatcher->demotion_paused_until_ns)
        return true;
    if (dispatcher->postponed.length > 0)
        return true;
    for (size_t i = 0; i < MAX_MOVERS; i++) {
        if (dispatcher->movers[i].busy && dispatcher->movers[i].current.request.goal != GOAL_TRIM &&
            i != RECALLER)
            return true;
    }
    return false;
}

/* Commands' queues are served in turn. A file that is busy goes to the back of its queue. */
static bool
choose_requested(struct brick *brick, struct mover *mover)
{
    for (guint i = 0; i < brick->work_queues.length; i++) {
        struct work_queue *queue = g_queue_pop_head(&brick->work_queues);

        g_queue_push_tail(&brick->work_queues, queue);
        for (guint j = 0; j < MIN(queue->waiting.length, MAX_MOVERS + 1); j++) {
            g_autofree struct sw_gfid *gfid = g_queue_pop_head(&queue->waiting);
            const struct entry *entry = index_find(&brick->index, *gfid);

            if (entry && entry->busy) {
                g_queue_push_tail(&queue->waiting, g_steal_pointer(&gfid));
                continue;
            }
            mover->current.request = (struct move_request){.goal = queue->goal,
                                                           .gfid = *gfid,
                                                           .completion = SW_COMPLETE_IF_SYNCED,
                                                           .may_clone = queue->goal == GOAL_DRAIN,
                                                           .may_pause = queue->goal == GOAL_DRAIN};
            mover->current.work_queue = queue;
            queue->running++;
            return true;
        }
    }
    return false;
}

static struct move_request
demotion_of(const struct dispatcher *dispatcher, const struct entry *entry)
{
    return (struct move_request){
        GOAL_DEMOTE, entry->gfid, .length = entry_dirty_bytes(entry),
        .completion =
            sw_completion_for(&dispatcher->config->tiering, &entry->revision, entry->size,
                              sw_sub_sat(dispatcher->now_ns, entry->since_ns), sw_unix_ns())};
}

static struct entry *
pop_entry(const struct index *index, GQueue *gfids)
{
    g_autofree struct sw_gfid *gfid = g_queue_pop_head(gfids);

    return index_find(index, *gfid);
}

/* On a PFS that cannot share blocks, each assembly of a file copies all of it. */
static bool
must_rest(const struct dispatcher *dispatcher, const struct entry *entry)
{
    return entry->has_stripes && entry->has_writers &&
           dispatcher->now_ns < entry->assemble_after_ns;
}

/* Other bricks wait for these. A busy stripe is listed again when its work ends. */
static bool
choose_for_stripes(struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;
    struct entry *entry;

    if (dispatcher->reaping != brick->stats.removed_striped_files &&
        dispatcher->now_ns >= dispatcher->reap_after_ns) {
        dispatcher->reaping = brick->stats.removed_striped_files;
        dispatcher->reap_after_ns = UINT64_MAX;
        mover->current.request = (struct move_request){.goal = GOAL_REAP};
        return true;
    }
    while (brick->index.wanted.length > 0) {
        if (!(entry = pop_entry(&brick->index, &brick->index.wanted)))
            continue;
        entry->is_wanted = false;
        mover->current.request = (struct move_request){GOAL_PLACE, entry->gfid};
        if (!entry->busy)
            return true;
    }
    return false;
}

static void conclude(struct dispatcher *dispatcher, const struct assignment *assignment, int error);

/*
 * A striped file that is written meanwhile is given up, unless it is needed. Then its writers may
 * be held: at once for a command, and otherwise once little is missing.
 */
static bool
choose_postponed(struct dispatcher *dispatcher, struct mover *mover)
{
    struct assignment *next = &mover->current;

    while (postponed_take(&dispatcher->postponed, dispatcher->now_ns, next)) {
        const struct entry *entry = index_find(&dispatcher->brick->index, next->request.gfid);
        bool gives_up = next->work_queue && *next->work_queue->cancelled;

        if (entry && entry->has_stripes && entry->generation != next->generation &&
            next->request.goal == GOAL_DEMOTE) {
            next->request.may_pause =
                next->request.may_clone && next->missing_stripes <= PAUSE_BELOW_STRIPES;
            gives_up = !next->request.may_pause;
        }
        if (!gives_up)
            return true;
        conclude(dispatcher, next, -ECANCELED);
    }
    *next = (struct assignment){0};
    return false;
}

/* A file that is skipped here is queued again by whoever waits for it. */
static bool
choose_due(const struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;
    struct index *index = &brick->index;
    struct entry *entry;

    if (brick->stats.due_clones > 0) {
        brick->stats.due_clones--;
        mover->current.request = (struct move_request){.goal = GOAL_SNAPSHOT};
        return true;
    }
    while (index->suspects.length > 0) {
        if (!(entry = pop_entry(index, &index->suspects)))
            continue;
        entry->is_suspect = false;
        mover->current.request = (struct move_request){GOAL_INSPECT, entry->gfid};
        if (!entry->busy && entry->queue != QUEUE_RETRY && entry->state != SW_DIRTY)
            return true;
    }
    /* A command's files may get their names only after others of their job. */
    while (index->due.length > 0 && dispatcher->now_ns >= dispatcher->demotion_paused_until_ns &&
           (!daemon_is_paused() || task_is_publishing())) {
        if (!(entry = pop_entry(index, &index->due)))
            continue;
        entry->is_due = false;
        mover->current.request = demotion_of(dispatcher, entry);
        mover->current.request.may_clone = true;
        if (!entry->busy && entry->queue != QUEUE_RETRY && !sw_is_drained(entry->state) &&
            !must_rest(dispatcher, entry))
            return true;
    }
    return false;
}

/* Files that stay open or keep changing never reach the front of their queue, so look for them. */
static void
find_overdue(struct dispatcher *dispatcher)
{
    struct index *index = &dispatcher->brick->index;
    uint64_t delay_ns = sw_open_file_delay_ns(&dispatcher->config->tiering);

    if (dispatcher->now_ns - dispatcher->overdue_checked_ns < SW_SECOND_NS ||
        dispatcher->brick->pace.urgency == SW_DEMOTE_LATER)
        return;
    dispatcher->overdue_checked_ns = dispatcher->now_ns;
    for (const GList *link = index->undrained.head; link; link = link->next) {
        struct entry *entry = link->data;
        bool keeps_changing = entry->has_writers || dispatcher->now_ns - entry->since_ns < delay_ns;

        if (sw_sub_sat(dispatcher->now_ns, entry->undrained_since_ns) < delay_ns)
            break;
        if (keeps_changing && (entry->revision.complete_ns != 0 ||
                               demotion_of(dispatcher, entry).completion == SW_COMPLETE_ALWAYS))
            index_make_due(index, entry);
    }
}

static const struct entry *
next_to_demote(const struct dispatcher *dispatcher)
{
    static const enum queue queues[] = {QUEUE_CLOSED, QUEUE_OPEN};
    const struct brick *brick = dispatcher->brick;
    const struct entry *coldest = index_coldest(&brick->index, QUEUE_CLOSED);

    if (brick->pace.urgency == SW_DEMOTE_LATER || daemon_is_paused() ||
        dispatcher->now_ns < dispatcher->demotion_paused_until_ns)
        return NULL;
    if (coldest && (brick->pace.urgency == SW_DEMOTE_NOW ||
                    sw_is_short(&dispatcher->config->tiering, &brick->buffer)))
        return coldest;
    for (size_t i = 0; i < SW_COUNT(queues); i++) {
        const struct entry *entry = index_first(&brick->index, queues[i]);

        if (entry && !must_rest(dispatcher, entry) &&
            sw_should_demote(&dispatcher->config->tiering, &brick->buffer, entry->has_writers,
                             sw_sub_sat(dispatcher->now_ns, entry->since_ns)))
            return entry;
    }
    return NULL;
}

static bool
choose_demotion(const struct dispatcher *dispatcher, struct mover *mover)
{
    const struct entry *entry = next_to_demote(dispatcher);
    uint64_t under_way = 0;

    for (size_t i = FIRST_DEMOTER; i < MAX_MOVERS; i++) {
        if (dispatcher->movers[i].busy && dispatcher->movers[i].current.request.goal == GOAL_DEMOTE)
            under_way += dispatcher->movers[i].current.request.length;
    }
    if (!entry ||
        !sw_may_demote_beside(&dispatcher->brick->buffer, under_way, entry_dirty_bytes(entry)))
        return false;
    mover->current.request = demotion_of(dispatcher, entry);
    return true;
}

static bool
choose_fetch_or_removal(const struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;
    struct entry *entry = index_first(&brick->index, QUEUE_RECALL);

    if (entry && entry_recall_bytes(entry) < brick->stats.available_bytes) {
        mover->current.request = (struct move_request){.goal = GOAL_FETCH, .gfid = entry->gfid};
        return true;
    }
    for (guint left = brick->index.unlabelled.length; left > 0; left--) {
        if (!(entry = pop_entry(&brick->index, &brick->index.unlabelled)))
            continue;
        entry->needs_label = entry->busy;
        mover->current.request = (struct move_request){GOAL_LABEL, entry->gfid};
        if (!entry->busy)
            return true;
        g_queue_push_tail(&brick->index.unlabelled, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
    }
    /* A file that is skipped here is queued again by its job's next evaluation. */
    while (brick->job_table.expired.length > 0) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_head(&brick->job_table.expired);

        if (!(entry = index_find(&brick->index, *gfid)))
            continue;
        entry->is_expired = false;
        if (!entry->busy && entry->queue != QUEUE_RETRY && evaluation_may_delete(entry)) {
            mover->current.request =
                (struct move_request){GOAL_REMOVE, *gfid, .job = entry->file_group->job->id,
                                      .modified_ns = entry->heat.written_ns};
            return true;
        }
    }
    return false;
}

static bool
choose_eviction_or_trim(const struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;
    struct entry *coldest = index_coldest(&brick->index, QUEUE_EVICTABLE);
    bool may_evict = dispatcher->now_ns >= dispatcher->eviction_paused_until_ns;
    struct entry *excess = may_evict ? excess_take(brick) : NULL;

    if (excess) {
        excess->cause = excess->state == SW_STUB ? excess->cause : CAUSE_CAPACITY;
        mover->current.request = (struct move_request){.goal = GOAL_FREE, .gfid = excess->gfid};
        return true;
    }
    if (coldest && may_evict &&
        sw_should_evict(&dispatcher->config->tiering, &brick->buffer, &coldest->rank)) {
        if (coldest->state != SW_STUB)
            coldest->cause =
                coldest->rank.eviction_class == SW_SUPERSEDED ? CAUSE_SUPERSEDED : CAUSE_COLDEST;
        mover->current.request = (struct move_request){.goal = GOAL_FREE, .gfid = coldest->gfid};
        return true;
    }
    mover->current.request = (struct move_request){
        .goal = GOAL_TRIM,
        .offset = dispatcher->trim.offset,
        .length = trim_due(&dispatcher->trim, dispatcher->config->trim_bytes_per_second,
                           dispatcher->now_ns - brick->used_ns, dispatcher->now_ns)};
    return mover->current.request.length > 0;
}

static void
refresh(struct dispatcher *dispatcher)
{
    struct brick *brick = dispatcher->brick;
    struct entry *retried;

    uint64_t before_ns = dispatcher->now_ns;
    dispatcher->now_ns = sw_now_ns();
    brick->totals.demoting_ns += brick->demoting > 0 ? dispatcher->now_ns - before_ns : 0;
    brick->demoting = 0;
    brick->silence_ns = 0;
    for (size_t i = FIRST_DEMOTER; i < MAX_MOVERS; i++) {
        const struct mover *mover = &dispatcher->movers[i];

        brick->demoting += mover->busy;
        if (mover->busy && mover->current.request.goal == GOAL_DEMOTE)
            brick->silence_ns =
                sw_max(brick->silence_ns, sw_sub_sat(dispatcher->now_ns, mover->reported_ns));
    }
    trim_observe(&dispatcher->trim, brick->stats.capacity_bytes, brick->stats.available_bytes,
                 dispatcher->now_ns);
    while ((retried = index_first(&brick->index, QUEUE_RETRY)) &&
           dispatcher->now_ns - retried->since_ns >= RETRY_NS)
        index_finish_work(&brick->index, retried, false, dispatcher->now_ns);
    find_overdue(dispatcher);
}

/* Returns the size of a small file that is to be demoted, or else BATCH_BYTES. */
static uint64_t
add_request(struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;

    mover->current = (struct assignment){0};
    if (mover == &dispatcher->movers[EVICTOR])
        mover->busy = choose_eviction_or_trim(dispatcher, mover);
    else if (mover == &dispatcher->movers[RECALLER])
        mover->busy = choose_fetch_or_removal(dispatcher, mover);
    else
        mover->busy = choose_for_stripes(dispatcher, mover) ||
                      choose_postponed(dispatcher, mover) ||
                      (dispatcher->postponed.length < MAX_POSTPONED &&
                       (choose_requested(brick, mover) || choose_due(dispatcher, mover) ||
                        choose_demotion(dispatcher, mover)));
    mover->current.first_ns = mover->current.first_ns ?: dispatcher->now_ns;
    mover->current.request.striping = dispatcher->config->striping;
    mover->current.request.is_replicated = brick->topology.replica_count > 1;

    struct entry *entry =
        mover->busy ? index_find(&brick->index, mover->current.request.gfid) : NULL;
    if (entry && mover->current.request.goal == GOAL_EVICT) {
        entry->cause = sw_is_resident(entry->state) ? CAUSE_COMMAND : entry->cause;
        entry->prefetched_until_ns = 0;
    }
    if (entry) {
        index_begin_work(&brick->index, entry);
        mover->current.generation = entry->generation;
    }
    if (mover->busy)
        mover->batch[mover->batch_length++] = mover->current;
    return entry && entry->state == SW_DIRTY && entry->size <= SW_BATCH_FILE_BYTES &&
                   !entry->is_stripe && !entry->has_stripes &&
                   mover >= &dispatcher->movers[FIRST_DEMOTER]
               ? entry->size
               : BATCH_BYTES;
}

static void
await_next(struct mover *mover)
{
    mover->busy = mover->batch_finished < mover->batch_length;
    if (mover->busy)
        mover->current = mover->batch[mover->batch_finished++];
}

static bool
assign(struct dispatcher *dispatcher, struct mover *mover)
{
    LOCK_SCOPE(&dispatcher->brick->lock);
    mover->reported_ns = mover->assigned_ns = sw_now_ns();
    mover->batch_length = mover->batch_finished = 0;
    for (uint64_t bytes = 0; bytes < BATCH_BYTES && mover->batch_length < SW_MAX_CLAIMS;)
        bytes += add_request(dispatcher, mover);
    await_next(mover);
    return mover->busy;
}

static void
count_result(struct work_queue *queue, const struct move_request *request,
             const struct entry *entry, int error)
{
    bool is_stripe = entry && entry->is_stripe;

    queue->running--;
    queue->finished += !is_stripe;
    if (error < 0 && queue->errors)
        g_hash_table_replace(queue->errors, g_memdup2(&request->gfid, sizeof(request->gfid)),
                             GINT_TO_POINTER(-error));
    /* It had a revision for the PFS, which a rewrite has destroyed since. */
    if (error == -ECANCELED && request->goal == GOAL_DRAIN && request->is_retry && entry &&
        entry->has_stripes && entry->revision.replaces)
        error = -EAGAIN;
    if ((error == MOVE_IS_STALE && request->goal == GOAL_DRAIN) ||
        (error == -ECANCELED && is_stripe))
        return;
    if (error == -ECANCELED) {
        queue->first_open = queue->being_written++ ? queue->first_open : request->gfid;
    } else if (error < 0 && queue->failed++ == 0) {
        queue->first_error = error;
        queue->first_failure = request->gfid;
    }
}

/*
 * A failure pauses all such work, since the cause is usually the PFS; but not if this file has
 * failed before and others have succeeded since.
 */
static void
note_outcome(struct dispatcher *dispatcher, const struct move_request *request, uint64_t failed_ns,
             int error)
{
    struct brick *brick = dispatcher->brick;
    bool needed =
        request->goal == GOAL_DEMOTE || request->goal == GOAL_PLACE || request->goal == GOAL_FREE;

    if (request->goal == GOAL_FETCH) {
        brick->recall_error = error == -ECANCELED || error == -EBUSY ? 0 : error;
    } else if (request->goal == GOAL_REMOVE) {
        brick->remove_error = error == -ECANCELED || error == -EBUSY ? 0 : error;
    } else if (request->goal == GOAL_LABEL || request->goal == GOAL_SURVEY ||
               error == MOVE_IS_STALE) {
        return;
    } else if (error == 0) {
        brick->work_error = 0;
        dispatcher->succeeded_ns =
            request->goal == GOAL_DEMOTE ? sw_now_ns() : dispatcher->succeeded_ns;
    } else if (error == -EDQUOT) {
        /* One user's quota is no reason to pause for other users' files. */
        brick->over_quota = request->gfid;
    } else if (needed && error != -ECANCELED && error != -EBUSY && error != -ESHUTDOWN) {
        if (error != brick->work_error)
            g_warning("%s: cannot %s %s: %s", brick->self.brick,
                      request->goal == GOAL_FREE ? "evict" : "demote",
                      sw_gfid_text(request->gfid).text, sw_pfs_strerror(error));
        brick->work_error = error;
        uint64_t *paused_until_ns = request->goal == GOAL_FREE
                                        ? &dispatcher->eviction_paused_until_ns
                                        : &dispatcher->demotion_paused_until_ns;
        bool is_own_fault = error == MOVE_STRIPE_IS_LOST || error == -EHOSTDOWN;
        if (!is_own_fault && (failed_ns == 0 || failed_ns > dispatcher->succeeded_ns))
            *paused_until_ns = sw_now_ns() + PAUSE_NS;
    }
}

static void
conclude(struct dispatcher *dispatcher, const struct assignment *assignment, int error)
{
    struct brick *brick = dispatcher->brick;
    const struct move_request *request = &assignment->request;
    struct entry *entry = index_find(&brick->index, request->gfid);
    bool failed = error < 0 && error != -ECANCELED;
    uint64_t now_ns = sw_now_ns();

    note_outcome(dispatcher, request, entry ? entry->failed_ns : 0, error);
    if (entry && request->goal != GOAL_LABEL && request->goal != GOAL_SURVEY) {
        entry->failed_ns = failed ? now_ns : 0;
        entry->error = failed ? error : 0;
    }
    if (entry && entry->has_stripes && request->goal == GOAL_DEMOTE)
        entry->assemble_after_ns = now_ns + ASSEMBLY_SHARE * (now_ns - assignment->first_ns);
    if (entry && request->goal == GOAL_LABEL && failed)
        entry->label_key = 0;
    if (entry)
        index_finish_work(&brick->index, entry, failed && request->goal != GOAL_SURVEY, now_ns);
    brick->sweep_wanted = brick->sweep_wanted || error == -ECHILD;
    if (assignment->work_queue)
        count_result(assignment->work_queue, request, entry, error);
    g_cond_broadcast(&brick->changed);
}

static int
finish(struct dispatcher *dispatcher, struct mover *mover, int error)
{
    struct brick *brick = dispatcher->brick;
    const struct move_request *request = &mover->current.request;
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    /* The entry must be up to date before it is queued again, or it would be chosen again. */
    int rc = sw_tier_call(brick->control_fd,
                          (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = request->gfid}, reply);

    if (rc < 0)
        return rc;
    accounting_update(brick, &reply->file, request->goal == GOAL_RECALL);
    if (request->goal == GOAL_CALIBRATE)
        brick_load_device(brick);

    LOCK_SCOPE(&brick->lock);
    if (error == -EINPROGRESS || (error == -EHOSTDOWN && mover->current.work_queue &&
                                  sw_now_ns() - mover->current.first_ns < RECONNECT_NS))
        postponed_add(&dispatcher->postponed, mover->current,
                      (sw_now_ns() - mover->assigned_ns) / mover->batch_length);
    else
        conclude(dispatcher, &mover->current, error);
    return 0;
}

/* Those who wait for it go on after a failure too. */
static void
finish_reaping(struct dispatcher *dispatcher, int error)
{
    struct brick *brick = dispatcher->brick;

    LOCK_SCOPE(&brick->lock);
    brick->reaped = dispatcher->reaping;
    dispatcher->reaping = error < 0 ? 0 : dispatcher->reaping;
    dispatcher->reap_after_ns =
        error < 0 ? sw_now_ns() + (error == -EBUSY ? SW_SECOND_NS / 10 : RETRY_NS) : 0;
    g_cond_broadcast(&brick->changed);
}

static int
handle_report(struct dispatcher *dispatcher, struct mover *mover, struct move_report report)
{
    struct brick *brick = dispatcher->brick;

    mover->reported_ns = sw_now_ns();
    g_mutex_lock(&brick->lock);
    brick->totals.demoted += report.demoted_bytes;
    brick->totals.freed += report.freed_bytes;
    brick->totals.trimmed += report.trimmed_bytes;
    g_mutex_unlock(&brick->lock);
    if (!report.done)
        return 0;
    mover->current.missing_stripes = report.missing_stripes;
    int rc = 0;
    if (mover->current.request.goal == GOAL_TRIM)
        trim_finished(&dispatcher->trim, mover->current.request.length, report.error,
                      report.trimmed_bytes, dispatcher->config->trim_bytes_per_second, sw_now_ns());
    else if (mover->current.request.goal == GOAL_REAP)
        finish_reaping(dispatcher, report.error);
    else
        rc = finish(dispatcher, mover, report.error);
    await_next(mover);
    return rc;
}

static int
send_request(struct mover *mover, const char *brick)
{
    struct move_request requests[SW_MAX_CLAIMS];
    struct sw_ipc_message message = SW_IPC_BYTES(requests, mover->batch_length * sizeof(*requests));

    for (unsigned i = 0; i < mover->batch_length; i++)
        requests[i] = mover->batch[i].request;
    if (mover->process.pid && sw_ipc_send(mover->process.fd, message, SW_NO_DEADLINE) == 0)
        return 0;
    int rc = subprocess_start(&mover->process, "spillway-mover", brick);
    return rc == 0 && sw_ipc_send(mover->process.fd, message, SW_NO_DEADLINE) < 0 ? -ECHILD : rc;
}

/* Takes all that have arrived. A mover's death fails each of its requests with -ECHILD. */
static int
receive_reports(struct dispatcher *dispatcher, struct mover *mover)
{
    int rc;

    do {
        struct move_report report;
        if (!mover->process.pid ||
            sw_ipc_receive_packet(mover->process.fd, SW_IPC_BYTES(&report, sizeof(report)),
                                  SW_NO_DEADLINE) != sizeof(report)) {
            subprocess_stop(&mover->process);
            report = (struct move_report){.done = true, .error = -ECHILD};
        }
        rc = handle_report(dispatcher, mover, report);
    } while (rc == 0 && mover->busy &&
             (!mover->process.pid || sw_ipc_wait(mover->process.fd, POLLIN, 0) == 0));
    return rc;
}

int
dispatch_run(struct dispatcher *dispatcher, int timeout_ms)
{
    struct brick *brick = dispatcher->brick;
    struct pollfd sources[MAX_MOVERS + 1];
    eventfd_t wakes;
    int rc = 0;

    g_mutex_lock(&brick->lock);
    refresh(dispatcher);
    g_mutex_unlock(&brick->lock);

    for (size_t i = 0; i < MAX_MOVERS; i++) {
        struct mover *mover = &dispatcher->movers[i];

        if (rc == 0 && !mover->busy && i < FIRST_DEMOTER + dispatcher->config->demoters &&
            assign(dispatcher, mover)) {
            int error = send_request(mover, brick->self.brick);
            while (rc == 0 && error < 0 && mover->busy)
                rc = handle_report(dispatcher, mover,
                                   (struct move_report){.done = true, .error = error});
        }
        sources[i] = (struct pollfd){.fd = mover->busy ? mover->process.fd : -1, .events = POLLIN};
    }
    sources[MAX_MOVERS] = (struct pollfd){.fd = brick->wake_fd, .events = POLLIN};

    timeout_ms = postponed_timeout_ms(&dispatcher->postponed, sw_now_ns(), timeout_ms);
    if (poll(sources, SW_COUNT(sources), timeout_ms) <= 0)
        return rc;
    (void)eventfd_read(brick->wake_fd, &wakes);
    for (size_t i = 0; rc == 0 && i < MAX_MOVERS; i++) {
        if (sources[i].revents)
            rc = receive_reports(dispatcher, &dispatcher->movers[i]);
    }
    return rc;
}
