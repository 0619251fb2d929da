#include "daemons/spillwayd/buffer/dispatch.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/evaluation.h"
#include "daemons/spillwayd/buffer/trim.h"
#include "daemons/spillwayd/subprocess.h"
#include "lib/common/ipc.h"

#include <poll.h>
#include <sys/eventfd.h>

#define DELETER 0
#define STEWARD 1 /* brings wanted files back, and removes expired ones */
#define FIRST_DEMOTER 2
#define HANDS (FIRST_DEMOTER + SW_MAX_DEMOTERS)
#define REST_NS (3 * SW_SECOND_NS) /* a file, after work on it failed */
#define PAUSE_NS SW_SECOND_NS      /* all demotion: the cause is usually the PFS */

/* A spillway-mover process, which is started with its first request, and again if it dies. */
struct mover {
    struct subprocess process;
    bool busy;
    uint64_t reported_ns; /* when it got its request, or last reported progress */
    struct move_request request;
    struct order *order; /* that the request came from, if any */
};

struct crew {
    struct brick *brick;
    struct mover hands[HANDS];
    const struct sw_config *config; /* the roster's, which this thread keeps current */
    struct trim trim;
    uint64_t now_ns;
    uint64_t eviction_paused_until_ns;
    uint64_t demotion_paused_until_ns;
    uint64_t succeeded_ns;
    uint64_t looked_ns; /* for files that are overdue */
};

struct crew *
crew_create(struct brick *brick)
{
    struct crew *crew = g_new0(struct crew, 1);

    crew->brick = brick;
    crew->config = &brick->roster.config;
    return crew;
}

void
crew_destroy(struct crew *crew)
{
    for (size_t i = 0; i < HANDS; i++)
        subprocess_stop(&crew->hands[i].process);
    g_free(crew);
}

bool
crew_can_make_room(const struct crew *crew)
{
    const struct index *index = &crew->brick->index;

    if (index_first(index, LINE_COLD) && crew->now_ns >= crew->eviction_paused_until_ns)
        return true;
    if (index_first(index, LINE_CLOSED) && crew->now_ns >= crew->demotion_paused_until_ns)
        return true;
    for (size_t i = 0; i < HANDS; i++) {
        if (crew->hands[i].busy && crew->hands[i].request.goal != GOAL_TRIM && i != STEWARD)
            return true;
    }
    return false;
}

/* Orders take turns. A file that a worker already has goes to the back of its order. */
static bool
choose_ordered(struct brick *brick, struct mover *hand)
{
    for (guint i = 0; i < brick->orders.length; i++) {
        struct order *order = g_queue_pop_head(&brick->orders);

        g_queue_push_tail(&brick->orders, order);
        for (guint j = 0; j < MIN(order->waiting.length, HANDS + 1); j++) {
            g_autofree struct sw_gfid *gfid = g_queue_pop_head(&order->waiting);
            const struct entry *entry = index_find(&brick->index, *gfid);

            if (entry && entry->busy) {
                g_queue_push_tail(&order->waiting, g_steal_pointer(&gfid));
                continue;
            }
            hand->request = (struct move_request){.goal = order->goal,
                                                  .gfid = *gfid,
                                                  .completion = SW_COMPLETE_IF_SYNCED,
                                                  .snapshots = order->goal == GOAL_DRAIN};
            hand->order = order;
            order->running++;
            return true;
        }
    }
    return false;
}

static struct move_request
demotion_of(const struct crew *crew, const struct entry *entry)
{
    return (struct move_request){
        GOAL_DEMOTE, entry->gfid, .length = entry_dirty_bytes(entry),
        .completion = sw_completion_for(&crew->config->tiering, &entry->revision, entry->size,
                                        sw_sub_sat(crew->now_ns, entry->since_ns), sw_unix_ns())};
}

static struct entry *
pop_entry(const struct index *index, GQueue *gfids)
{
    g_autofree struct sw_gfid *gfid = g_queue_pop_head(gfids);

    return index_find(index, *gfid);
}

/* A file that is passed over is offered again by whoever waits for it. */
static bool
choose_due(const struct crew *crew, struct mover *hand)
{
    struct brick *brick = crew->brick;
    struct index *index = &brick->index;
    struct entry *entry;

    if (brick->stats.due_snapshots > 0) {
        brick->stats.due_snapshots--;
        hand->request = (struct move_request){.goal = GOAL_SNAPSHOT};
        return true;
    }
    while (index->suspects.length > 0) {
        if (!(entry = pop_entry(index, &index->suspects)))
            continue;
        entry->is_suspect = false;
        hand->request = (struct move_request){GOAL_INSPECT, entry->gfid};
        if (!entry->busy && entry->line != LINE_RESTING && entry->state != SW_DIRTY)
            return true;
    }
    while (index->due.length > 0 && crew->now_ns >= crew->demotion_paused_until_ns) {
        if (!(entry = pop_entry(index, &index->due)))
            continue;
        entry->is_due = false;
        hand->request = demotion_of(crew, entry);
        hand->request.snapshots = true;
        if (!entry->busy && entry->line != LINE_RESTING && !sw_is_drained(entry->state))
            return true;
    }
    return false;
}

/* Files that stay open or keep changing never get to the front of their line. */
static void
find_overdue(struct crew *crew)
{
    struct index *index = &crew->brick->index;
    uint64_t patience_ns = sw_open_file_patience_ns(&crew->config->tiering);

    if (crew->now_ns - crew->looked_ns < SW_SECOND_NS || crew->brick->pace.urge == SW_NOT_NOW)
        return;
    crew->looked_ns = crew->now_ns;
    for (const GList *link = index->undrained.head; link; link = link->next) {
        struct entry *entry = link->data;
        bool is_restless = entry->has_writers || crew->now_ns - entry->since_ns < patience_ns;

        if (sw_sub_sat(crew->now_ns, entry->behind_ns) < patience_ns)
            break;
        if (is_restless && (entry->revision.complete_ns != 0 ||
                            demotion_of(crew, entry).completion == SW_COMPLETE_ALWAYS))
            index_make_due(index, entry);
    }
}

static const struct entry *
next_to_demote(const struct crew *crew)
{
    static const enum line lines[] = {LINE_CLOSED, LINE_OPEN};
    const struct brick *brick = crew->brick;
    const struct entry *coldest = index_coldest(&brick->index, LINE_CLOSED);

    if (brick->pace.urge == SW_NOT_NOW || crew->now_ns < crew->demotion_paused_until_ns)
        return NULL;
    if (coldest &&
        (brick->pace.urge == SW_AT_ONCE || sw_is_short(&crew->config->tiering, &brick->buffer)))
        return coldest;
    for (size_t i = 0; i < SW_COUNT(lines); i++) {
        const struct entry *entry = index_first(&brick->index, lines[i]);

        if (entry && sw_should_demote(&crew->config->tiering, &brick->buffer, entry->has_writers,
                                      sw_sub_sat(crew->now_ns, entry->since_ns)))
            return entry;
    }
    return NULL;
}

static bool
choose_demotion(const struct crew *crew, struct mover *hand)
{
    const struct entry *entry = next_to_demote(crew);
    uint64_t under_way = 0;

    for (size_t i = FIRST_DEMOTER; i < HANDS; i++) {
        if (crew->hands[i].busy && crew->hands[i].request.goal == GOAL_DEMOTE)
            under_way += crew->hands[i].request.length;
    }
    if (!entry || !sw_may_demote_beside(&crew->brick->buffer, under_way, entry_dirty_bytes(entry)))
        return false;
    hand->request = demotion_of(crew, entry);
    return true;
}

static bool
choose_fetch_or_removal(const struct crew *crew, struct mover *hand)
{
    struct brick *brick = crew->brick;
    struct entry *entry = index_first(&brick->index, LINE_WANTED);

    if (entry && entry->size < brick->stats.room_bytes) {
        hand->request = (struct move_request){.goal = GOAL_FETCH, .gfid = entry->gfid};
        return true;
    }
    /* A file that is passed over is offered again by its job's next review. */
    while (brick->roster.doomed.length > 0) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_head(&brick->roster.doomed);

        if (!(entry = index_find(&brick->index, *gfid)))
            continue;
        entry->doomed = false;
        if (!entry->busy && entry->line != LINE_RESTING && review_lets_go(entry)) {
            hand->request = (struct move_request){GOAL_REMOVE, *gfid, .job = entry->piece->job->id,
                                                  .modified_ns = entry->heat.written_ns};
            return true;
        }
    }
    return false;
}

static bool
choose_eviction_or_trim(const struct crew *crew, struct mover *hand)
{
    struct brick *brick = crew->brick;
    struct entry *coldest = index_coldest(&brick->index, LINE_COLD);

    if (coldest && crew->now_ns >= crew->eviction_paused_until_ns &&
        sw_bytes_to_evict(&crew->config->tiering, &brick->buffer) > 0) {
        coldest->cause = coldest->rank.standing == SW_SUPERSEDED ? CAUSE_SUPERSEDED : CAUSE_COLDEST;
        hand->request = (struct move_request){.goal = GOAL_FREE, .gfid = coldest->gfid};
        return true;
    }
    hand->request =
        (struct move_request){.goal = GOAL_TRIM,
                              .offset = crew->trim.offset,
                              .length = trim_due(&crew->trim, crew->config->trim_bytes_per_second,
                                                 crew->now_ns - brick->used_ns, crew->now_ns)};
    return hand->request.length > 0;
}

static void
observe(struct crew *crew)
{
    struct brick *brick = crew->brick;
    struct entry *rested;

    crew->now_ns = sw_now_ns();
    brick->demoting = 0;
    brick->silence_ns = 0;
    for (size_t i = FIRST_DEMOTER; i < HANDS; i++) {
        const struct mover *hand = &crew->hands[i];

        brick->demoting += hand->busy;
        if (hand->busy && hand->request.goal == GOAL_DEMOTE)
            brick->silence_ns =
                sw_max(brick->silence_ns, sw_sub_sat(crew->now_ns, hand->reported_ns));
    }
    trim_observe(&crew->trim, brick->stats.capacity_bytes, brick->stats.room_bytes, crew->now_ns);
    while ((rested = index_first(&brick->index, LINE_RESTING)) &&
           crew->now_ns - rested->since_ns >= REST_NS)
        index_finish_work(&brick->index, rested, false, crew->now_ns);
    find_overdue(crew);
}

static bool
assign(struct crew *crew, struct mover *hand)
{
    struct brick *brick = crew->brick;

    LOCK_SCOPE(&brick->lock);
    hand->order = NULL;
    hand->reported_ns = sw_now_ns();
    if (hand == &crew->hands[DELETER])
        hand->busy = choose_eviction_or_trim(crew, hand);
    else if (hand == &crew->hands[STEWARD])
        hand->busy = choose_fetch_or_removal(crew, hand);
    else
        hand->busy =
            choose_ordered(brick, hand) || choose_due(crew, hand) || choose_demotion(crew, hand);
    hand->request.striping = crew->config->striping;
    hand->request.is_replicated = brick->layout.replica_count > 1;

    struct entry *entry = hand->busy ? index_find(&brick->index, hand->request.gfid) : NULL;
    if (entry && hand->request.goal == GOAL_EVICT) {
        entry->cause = sw_is_resident(entry->state) ? CAUSE_COMMAND : entry->cause;
        entry->wanted_until_ns = 0;
    }
    if (entry)
        index_begin_work(&brick->index, entry);
    return hand->busy;
}

static void
settle_order(struct order *order, const struct move_request *request, int error)
{
    order->running--;
    order->finished++;
    if (error == -ECANCELED) {
        order->first_open = order->being_written++ ? order->first_open : request->gfid;
    } else if (error < 0 && order->failed++ == 0) {
        order->first_error = error;
        order->first_failure = request->gfid;
    }
}

/* A file that fails twice, while others succeed in between, is no reason to pause for them. */
static void
note_outcome(struct crew *crew, const struct mover *hand, uint64_t failed_ns, int error)
{
    struct brick *brick = crew->brick;
    bool needed = hand->request.goal == GOAL_DEMOTE || hand->request.goal == GOAL_FREE;

    if (hand->request.goal == GOAL_FETCH) {
        brick->recall_error = error == -ECANCELED || error == -EBUSY ? 0 : error;
    } else if (hand->request.goal == GOAL_REMOVE) {
        brick->remove_error = error == -ECANCELED || error == -EBUSY ? 0 : error;
    } else if (error == 0) {
        brick->work_error = 0;
        crew->succeeded_ns = hand->request.goal == GOAL_DEMOTE ? sw_now_ns() : crew->succeeded_ns;
    } else if (error == -EDQUOT) {
        /* One user's quota is no reason to pause for other users' files. */
        brick->over_quota = hand->request.gfid;
    } else if (needed && error != -ECANCELED && error != -EBUSY && error != -ESHUTDOWN) {
        if (error != brick->work_error)
            g_warning("%s: cannot %s %s: %s", brick->self.brick,
                      hand->request.goal == GOAL_FREE ? "evict" : "demote",
                      sw_gfid_text(hand->request.gfid).text, sw_pfs_strerror(error));
        brick->work_error = error;
        uint64_t *paused_until_ns = hand == &crew->hands[DELETER] ? &crew->eviction_paused_until_ns
                                                                  : &crew->demotion_paused_until_ns;
        if (failed_ns == 0 || failed_ns > crew->succeeded_ns)
            *paused_until_ns = sw_now_ns() + PAUSE_NS;
    }
}

static int
finish(struct crew *crew, struct mover *hand, int error)
{
    struct brick *brick = crew->brick;
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);

    /* The entry must be up to date before it joins a line, or it would be chosen again. */
    hand->busy = false;
    int rc =
        sw_tier_call(brick->control_fd,
                     (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = hand->request.gfid}, reply);
    if (rc < 0)
        return rc;

    catalog_update(brick, &reply->file, hand->request.goal == GOAL_RECALL);
    if (hand->request.goal == GOAL_CALIBRATE)
        brick_load_device(brick);

    LOCK_SCOPE(&brick->lock);
    struct entry *entry = index_find(&brick->index, hand->request.gfid);
    bool failed = error < 0 && error != -ECANCELED;
    note_outcome(crew, hand, entry ? entry->failed_ns : 0, error);
    if (entry) {
        entry->failed_ns = failed ? sw_now_ns() : 0;
        entry->error = failed ? error : 0;
        index_finish_work(&brick->index, entry, failed, sw_now_ns());
    }
    brick->sweep_wanted = brick->sweep_wanted || error == -ECHILD;
    if (hand->order)
        settle_order(hand->order, &hand->request, error);
    g_cond_broadcast(&brick->changed);
    return 0;
}

static int
take_report(struct crew *crew, struct mover *hand, struct report report)
{
    struct brick *brick = crew->brick;

    hand->reported_ns = sw_now_ns();
    g_mutex_lock(&brick->lock);
    brick->totals.demoted += report.demoted_bytes;
    brick->totals.freed += report.freed_bytes;
    brick->totals.trimmed += report.trimmed_bytes;
    g_mutex_unlock(&brick->lock);
    if (!report.done)
        return 0;
    if (hand->request.goal != GOAL_TRIM)
        return finish(crew, hand, report.error);

    hand->busy = false;
    trim_finished(&crew->trim, hand->request.length, report.error, report.trimmed_bytes,
                  crew->config->trim_bytes_per_second, sw_now_ns());
    return 0;
}

static int
send_request(struct mover *mover, const char *brick)
{
    struct sw_ipc_message message = SW_IPC_BYTES(&mover->request, sizeof(mover->request));

    if (mover->process.pid && sw_ipc_send(mover->process.fd, message, SW_NO_DEADLINE) == 0)
        return 0;
    int rc = subprocess_start(&mover->process, "spillway-mover", brick);
    return rc == 0 && sw_ipc_send(mover->process.fd, message, SW_NO_DEADLINE) < 0 ? -ECHILD : rc;
}

/* A mover's death reads as a request that failed with -ECHILD. */
static struct report
receive_report(struct mover *mover)
{
    struct report report;

    if (sw_ipc_receive_packet(mover->process.fd, SW_IPC_BYTES(&report, sizeof(report)),
                              SW_NO_DEADLINE) == sizeof(report))
        return report;
    subprocess_stop(&mover->process);
    return (struct report){.done = true, .error = -ECHILD};
}

int
crew_run(struct crew *crew, int timeout_ms)
{
    struct brick *brick = crew->brick;
    struct pollfd sources[HANDS + 1];
    eventfd_t wakes;
    int rc = 0;

    g_mutex_lock(&brick->lock);
    observe(crew);
    g_mutex_unlock(&brick->lock);

    for (size_t i = 0; i < HANDS; i++) {
        struct mover *hand = &crew->hands[i];

        if (rc == 0 && !hand->busy && i < FIRST_DEMOTER + crew->config->demoters &&
            assign(crew, hand)) {
            int error = send_request(hand, brick->self.brick);
            if (error < 0)
                rc = take_report(crew, hand, (struct report){.done = true, .error = error});
        }
        sources[i] = (struct pollfd){.fd = hand->busy ? hand->process.fd : -1, .events = POLLIN};
    }
    sources[HANDS] = (struct pollfd){.fd = brick->wake_fd, .events = POLLIN};

    if (poll(sources, SW_COUNT(sources), timeout_ms) <= 0)
        return rc;
    (void)eventfd_read(brick->wake_fd, &wakes);
    for (size_t i = 0; rc == 0 && i < HANDS; i++) {
        if (sources[i].revents)
            rc = take_report(crew, &crew->hands[i], receive_report(&crew->hands[i]));
    }
    return rc;
}
