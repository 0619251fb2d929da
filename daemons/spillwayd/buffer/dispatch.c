#include "daemons/spillwayd/buffer/dispatch.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/evaluation.h"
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
#define RETRY_NS (3 * SW_SECOND_NS) /* before a file is tried again after a failure */
#define PAUSE_NS SW_SECOND_NS       /* of all demotion or eviction after a failure */

/* A spillway-mover process, which is started with its first request, and again if it dies. */
struct mover {
    struct subprocess process;
    bool busy;
    uint64_t reported_ns; /* when it got its request, or last reported progress */
    struct move_request request;
    struct work_queue *work_queue; /* that the request came from, if any */

    /* All that it was sent. The two above are for the request that is being chosen or awaited. */
    struct move_request batch[SW_MAX_CLAIMS];
    struct work_queue *batch_queues[SW_MAX_CLAIMS];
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
    g_free(dispatcher);
}

bool
dispatch_can_free_space(const struct dispatcher *dispatcher)
{
    const struct index *index = &dispatcher->brick->index;

    if (index_first(index, QUEUE_EVICTABLE) &&
        dispatcher->now_ns >= dispatcher->eviction_paused_until_ns)
        return true;
    if (index_first(index, QUEUE_CLOSED) &&
        dispatcher->now_ns >= dispatcher->demotion_paused_until_ns)
        return true;
    for (size_t i = 0; i < MAX_MOVERS; i++) {
        if (dispatcher->movers[i].busy && dispatcher->movers[i].request.goal != GOAL_TRIM &&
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
            mover->request = (struct move_request){.goal = queue->goal,
                                                   .gfid = *gfid,
                                                   .completion = SW_COMPLETE_IF_SYNCED,
                                                   .may_clone = queue->goal == GOAL_DRAIN};
            mover->work_queue = queue;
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

/* A file that is skipped here is queued again by whoever waits for it. */
static bool
choose_due(const struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;
    struct index *index = &brick->index;
    struct entry *entry;

    if (brick->stats.due_clones > 0) {
        brick->stats.due_clones--;
        mover->request = (struct move_request){.goal = GOAL_SNAPSHOT};
        return true;
    }
    while (index->suspects.length > 0) {
        if (!(entry = pop_entry(index, &index->suspects)))
            continue;
        entry->is_suspect = false;
        mover->request = (struct move_request){GOAL_INSPECT, entry->gfid};
        if (!entry->busy && entry->queue != QUEUE_RETRY && entry->state != SW_DIRTY)
            return true;
    }
    while (index->due.length > 0 && dispatcher->now_ns >= dispatcher->demotion_paused_until_ns) {
        if (!(entry = pop_entry(index, &index->due)))
            continue;
        entry->is_due = false;
        mover->request = demotion_of(dispatcher, entry);
        mover->request.may_clone = true;
        if (!entry->busy && entry->queue != QUEUE_RETRY && !sw_is_drained(entry->state))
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

    if (brick->pace.urgency == SW_DEMOTE_LATER ||
        dispatcher->now_ns < dispatcher->demotion_paused_until_ns)
        return NULL;
    if (coldest && (brick->pace.urgency == SW_DEMOTE_NOW ||
                    sw_is_short(&dispatcher->config->tiering, &brick->buffer)))
        return coldest;
    for (size_t i = 0; i < SW_COUNT(queues); i++) {
        const struct entry *entry = index_first(&brick->index, queues[i]);

        if (entry &&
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
        if (dispatcher->movers[i].busy && dispatcher->movers[i].request.goal == GOAL_DEMOTE)
            under_way += dispatcher->movers[i].request.length;
    }
    if (!entry ||
        !sw_may_demote_beside(&dispatcher->brick->buffer, under_way, entry_dirty_bytes(entry)))
        return false;
    mover->request = demotion_of(dispatcher, entry);
    return true;
}

static bool
choose_fetch_or_removal(const struct dispatcher *dispatcher, struct mover *mover)
{
    struct brick *brick = dispatcher->brick;
    struct entry *entry = index_first(&brick->index, QUEUE_RECALL);

    if (entry && entry->size < brick->stats.available_bytes) {
        mover->request = (struct move_request){.goal = GOAL_FETCH, .gfid = entry->gfid};
        return true;
    }
    /* A file that is skipped here is queued again by its job's next evaluation. */
    while (brick->job_table.expired.length > 0) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_head(&brick->job_table.expired);

        if (!(entry = index_find(&brick->index, *gfid)))
            continue;
        entry->is_expired = false;
        if (!entry->busy && entry->queue != QUEUE_RETRY && evaluation_may_delete(entry)) {
            mover->request =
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

    if (coldest && dispatcher->now_ns >= dispatcher->eviction_paused_until_ns &&
        sw_should_evict(&dispatcher->config->tiering, &brick->buffer, &coldest->rank)) {
        if (coldest->state != SW_STUB)
            coldest->cause =
                coldest->rank.eviction_class == SW_SUPERSEDED ? CAUSE_SUPERSEDED : CAUSE_COLDEST;
        mover->request = (struct move_request){.goal = GOAL_FREE, .gfid = coldest->gfid};
        return true;
    }
    mover->request = (struct move_request){
        .goal = GOAL_TRIM,
        .offset = dispatcher->trim.offset,
        .length = trim_due(&dispatcher->trim, dispatcher->config->trim_bytes_per_second,
                           dispatcher->now_ns - brick->used_ns, dispatcher->now_ns)};
    return mover->request.length > 0;
}

static void
refresh(struct dispatcher *dispatcher)
{
    struct brick *brick = dispatcher->brick;
    struct entry *retried;

    dispatcher->now_ns = sw_now_ns();
    brick->demoting = 0;
    brick->silence_ns = 0;
    for (size_t i = FIRST_DEMOTER; i < MAX_MOVERS; i++) {
        const struct mover *mover = &dispatcher->movers[i];

        brick->demoting += mover->busy;
        if (mover->busy && mover->request.goal == GOAL_DEMOTE)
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

    mover->work_queue = NULL;
    if (mover == &dispatcher->movers[EVICTOR])
        mover->busy = choose_eviction_or_trim(dispatcher, mover);
    else if (mover == &dispatcher->movers[RECALLER])
        mover->busy = choose_fetch_or_removal(dispatcher, mover);
    else
        mover->busy = choose_requested(brick, mover) || choose_due(dispatcher, mover) ||
                      choose_demotion(dispatcher, mover);
    mover->request.striping = dispatcher->config->striping;
    mover->request.is_replicated = brick->topology.replica_count > 1;

    struct entry *entry = mover->busy ? index_find(&brick->index, mover->request.gfid) : NULL;
    if (entry && mover->request.goal == GOAL_EVICT) {
        entry->cause = sw_is_resident(entry->state) ? CAUSE_COMMAND : entry->cause;
        entry->prefetched_until_ns = 0;
    }
    if (entry)
        index_begin_work(&brick->index, entry);
    if (mover->busy) {
        mover->batch_queues[mover->batch_length] = mover->work_queue;
        mover->batch[mover->batch_length++] = mover->request;
    }
    return entry && entry->state == SW_DIRTY && entry->size <= SW_BATCH_FILE_BYTES &&
                   mover >= &dispatcher->movers[FIRST_DEMOTER]
               ? entry->size
               : BATCH_BYTES;
}

static void
await_next(struct mover *mover)
{
    mover->busy = mover->batch_finished < mover->batch_length;
    if (mover->busy) {
        mover->request = mover->batch[mover->batch_finished];
        mover->work_queue = mover->batch_queues[mover->batch_finished++];
    }
}

static bool
assign(struct dispatcher *dispatcher, struct mover *mover)
{
    LOCK_SCOPE(&dispatcher->brick->lock);
    mover->reported_ns = sw_now_ns();
    mover->batch_length = mover->batch_finished = 0;
    for (uint64_t bytes = 0; bytes < BATCH_BYTES && mover->batch_length < SW_MAX_CLAIMS;)
        bytes += add_request(dispatcher, mover);
    await_next(mover);
    return mover->busy;
}

static void
count_result(struct work_queue *queue, const struct move_request *request, int error)
{
    queue->running--;
    queue->finished++;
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
note_outcome(struct dispatcher *dispatcher, const struct mover *mover, uint64_t failed_ns,
             int error)
{
    struct brick *brick = dispatcher->brick;
    bool needed = mover->request.goal == GOAL_DEMOTE || mover->request.goal == GOAL_FREE;

    if (mover->request.goal == GOAL_FETCH) {
        brick->recall_error = error == -ECANCELED || error == -EBUSY ? 0 : error;
    } else if (mover->request.goal == GOAL_REMOVE) {
        brick->remove_error = error == -ECANCELED || error == -EBUSY ? 0 : error;
    } else if (error == 0) {
        brick->work_error = 0;
        dispatcher->succeeded_ns =
            mover->request.goal == GOAL_DEMOTE ? sw_now_ns() : dispatcher->succeeded_ns;
    } else if (error == -EDQUOT) {
        /* One user's quota is no reason to pause for other users' files. */
        brick->over_quota = mover->request.gfid;
    } else if (needed && error != -ECANCELED && error != -EBUSY && error != -ESHUTDOWN) {
        if (error != brick->work_error)
            g_warning("%s: cannot %s %s: %s", brick->self.brick,
                      mover->request.goal == GOAL_FREE ? "evict" : "demote",
                      sw_gfid_text(mover->request.gfid).text, sw_pfs_strerror(error));
        brick->work_error = error;
        uint64_t *paused_until_ns = mover == &dispatcher->movers[EVICTOR]
                                        ? &dispatcher->eviction_paused_until_ns
                                        : &dispatcher->demotion_paused_until_ns;
        if (failed_ns == 0 || failed_ns > dispatcher->succeeded_ns)
            *paused_until_ns = sw_now_ns() + PAUSE_NS;
    }
}

static int
finish(struct dispatcher *dispatcher, struct mover *mover, int error)
{
    struct brick *brick = dispatcher->brick;
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);

    /* The entry must be up to date before it is queued again, or it would be chosen again. */
    int rc =
        sw_tier_call(brick->control_fd,
                     (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = mover->request.gfid}, reply);
    if (rc < 0)
        return rc;

    accounting_update(brick, &reply->file, mover->request.goal == GOAL_RECALL);
    if (mover->request.goal == GOAL_CALIBRATE)
        brick_load_device(brick);

    LOCK_SCOPE(&brick->lock);
    struct entry *entry = index_find(&brick->index, mover->request.gfid);
    bool failed = error < 0 && error != -ECANCELED;
    note_outcome(dispatcher, mover, entry ? entry->failed_ns : 0, error);
    if (entry) {
        entry->failed_ns = failed ? sw_now_ns() : 0;
        entry->error = failed ? error : 0;
        index_finish_work(&brick->index, entry, failed, sw_now_ns());
    }
    brick->sweep_wanted = brick->sweep_wanted || error == -ECHILD;
    if (mover->work_queue)
        count_result(mover->work_queue, &mover->request, error);
    g_cond_broadcast(&brick->changed);
    return 0;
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
    int rc = 0;
    if (mover->request.goal == GOAL_TRIM)
        trim_finished(&dispatcher->trim, mover->request.length, report.error, report.trimmed_bytes,
                      dispatcher->config->trim_bytes_per_second, sw_now_ns());
    else
        rc = finish(dispatcher, mover, report.error);
    await_next(mover);
    return rc;
}

static int
send_request(struct mover *mover, const char *brick)
{
    struct sw_ipc_message message =
        SW_IPC_BYTES(mover->batch, mover->batch_length * sizeof(*mover->batch));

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

    if (poll(sources, SW_COUNT(sources), timeout_ms) <= 0)
        return rc;
    (void)eventfd_read(brick->wake_fd, &wakes);
    for (size_t i = 0; rc == 0 && i < MAX_MOVERS; i++) {
        if (sources[i].revents)
            rc = receive_reports(dispatcher, &dispatcher->movers[i]);
    }
    return rc;
}
