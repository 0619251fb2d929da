#include "xlators/buffer/scheduler/queue.h"

#include "lib/buffer/policy/job_order.h"
#include "xlators/common/calls.h"

/* The window is what the device writes in this time. The job with the turn gets several. */
#define WINDOW_NS (3 * SW_MILLISECOND_NS)
#define MIN_WINDOW_BYTES (256 * SW_KIB)
#define LEADER_WINDOWS 4

#define WRITING_NS (50 * SW_MILLISECOND_NS) /* a job counts as writing for this long after one */
#define STALL_NS (100 * SW_MILLISECOND_NS)
#define SAMPLE_NS (100 * SW_MILLISECOND_NS)
#define PACE_LEASE_NS (2 * SW_SECOND_NS)
#define PACE_CREDIT_NS (20 * SW_MILLISECOND_NS)
#define BUSY_TICK_NS (5 * SW_MILLISECOND_NS)

struct burst {
    struct list_head link; /* in the order of turns */
    struct sw_burst reported;
    struct sw_turn turn;
    struct list_head requests;
    unsigned in_flight;
    unsigned syncing;
    uint64_t active_ns;
    uint64_t bypassed_ssd_ns; /* when it last wrote straight to the PFS */
    uint64_t turn_used_ns;    /* how long it has kept others waiting in this turn */
};

struct queue {
    struct scheduler *scheduler;
    bool timer_armed;
    bool stopped;

    struct list_head bursts;
    unsigned burst_count;
    struct list_head queued;
    struct list_head in_flight;
    struct sw_queue_stats stats;
    uint64_t ticked_ns;

    uint64_t window_bytes;
    uint64_t sample_ns;
    uint64_t sample_bytes;

    uint64_t pace_bytes_per_second;
    uint64_t pace_until_ns;
    uint64_t next_write_ns;
    uint64_t bypassing_job; /* its writes go straight to the PFS, until pace_until_ns */
};

static bool
is_idle(struct burst *burst, uint64_t for_ns, uint64_t now)
{
    return list_empty(&burst->requests) && burst->in_flight == 0 &&
           sw_sub_sat(now, burst->active_ns) >= for_ns;
}

static void
__sort_by_turn(struct queue *queue, struct burst *burst)
{
    struct burst *other;

    list_del_init(&burst->link);
    list_for_each_entry (other, &queue->bursts, link) {
        if (sw_turn_is_before(&burst->turn, &other->turn)) {
            list_add_tail(&burst->link, &other->link);
            return;
        }
    }
    list_add_tail(&burst->link, &queue->bursts);
}

static void
__remove_ended_bursts(struct queue *queue, uint64_t now)
{
    struct burst *burst;
    struct burst *next;

    list_for_each_entry_safe (burst, next, &queue->bursts, link) {
        if (is_idle(burst, SW_BURST_GAP_NS, now) && burst->syncing == 0) {
            list_del(&burst->link);
            queue->burst_count--;
            GF_FREE(burst);
        }
    }
}

static struct burst *
__current_burst(struct queue *queue, uint64_t job, uint64_t now)
{
    struct burst *burst;

    __remove_ended_bursts(queue, now);
    list_for_each_entry (burst, &queue->bursts, link) {
        if (burst->turn.job == job)
            return burst;
    }
    return NULL;
}

/* Starts a burst if the job has none. NULL if there are too many. */
static struct burst *
__burst_of(struct queue *queue, struct sw_job_key job, uint64_t now)
{
    uint64_t id = sw_job_id(job);
    struct burst *burst = __current_burst(queue, id, now);

    if (burst)
        return burst;
    if (queue->burst_count == SW_MAX_BURSTS ||
        !(burst = sw_allocate(queue->scheduler->xlator, sw_mt_call, sizeof(*burst))))
        return NULL;
    burst->reported = (struct sw_burst){.job = job, .began_ns = sw_unix_ns()};
    burst->turn = (struct sw_turn){.ticket_ns = burst->reported.began_ns, .job = id};
    INIT_LIST_HEAD(&burst->link);
    INIT_LIST_HEAD(&burst->requests);
    queue->burst_count++;
    __sort_by_turn(queue, burst);
    return burst;
}

static bool
__is_paced(const struct queue *queue, uint64_t now)
{
    return queue->pace_bytes_per_second > 0 && now < queue->pace_until_ns;
}

static void
__dequeue(struct queue *queue, struct request *request, struct list_head *taken)
{
    list_move_tail(&request->in_burst, taken);
    list_del_init(&request->by_age);
    request->file->queued--;
    queue->stats.queued_writes--;
    queue->stats.queued_bytes -= request->bytes;
}

static void
__dispatch(struct queue *queue, struct request *request, uint64_t now, struct list_head *dispatched)
{
    __dequeue(queue, request, dispatched);
    request->burst->active_ns = now;
    if (request->bytes == 0)
        return;
    request->burst->bypassed_ssd_ns = 0;
    request->since_ns = now;
    request->burst->in_flight++;
    list_add_tail(&request->by_age, &queue->in_flight);
    queue->stats.device_bytes += request->bytes;
    if (__is_paced(queue, now)) {
        /* Overdue writes exceed the rate. Later ones make up for at most STALL_NS of that. */
        uint64_t from = sw_min(sw_max(queue->next_write_ns, now - PACE_CREDIT_NS), now + STALL_NS);
        queue->next_write_ns = from + request->bytes * SW_SECOND_NS / queue->pace_bytes_per_second;
    }
}

/* The first job in line that is writing, and whether any other is, or waits for an fsync. */
static struct burst *
__leader(struct queue *queue, uint64_t now, bool *contested)
{
    struct burst *leader = NULL;
    struct burst *burst;

    *contested = false;
    list_for_each_entry (burst, &queue->bursts, link) {
        bool writing =
            !is_idle(burst, WRITING_NS, now) && now - burst->bypassed_ssd_ns >= WRITING_NS;

        if (writing && !leader)
            leader = burst;
        else if (writing || burst->syncing > 0)
            *contested = true;
        if (leader && *contested)
            break;
    }
    return leader;
}

static void
__dispatch_bypassing(struct queue *queue, uint64_t now, struct list_head *dispatched)
{
    struct burst *burst;

    list_for_each_entry (burst, &queue->bursts, link) {
        while (burst->turn.job == queue->bypassing_job && !list_empty(&burst->requests)) {
            struct request *request = list_first_entry(&burst->requests, struct request, in_burst);

            __dequeue(queue, request, dispatched);
            request->bytes = 0;
            burst->bypassed_ssd_ns = now;
        }
    }
}

static void
__dispatch_in_turn(struct queue *queue, uint64_t now, struct list_head *dispatched)
{
    bool contested;
    bool paced = __is_paced(queue, now);
    const struct burst *leader = __leader(queue, now, &contested);
    struct burst *burst;

    list_for_each_entry (burst, &queue->bursts, link) {
        uint64_t window = queue->window_bytes * (burst == leader ? LEADER_WINDOWS : 1);

        while (!list_empty(&burst->requests)) {
            struct request *request = list_first_entry(&burst->requests, struct request, in_burst);
            bool full = (contested || paced) && queue->stats.device_bytes >= window;

            if (request->bytes > 0 && (full || (paced && now < queue->next_write_ns)))
                return;
            request->alone = !contested && !paced;
            __dispatch(queue, request, now, dispatched);
        }
    }
}

/* The oldest request of all is the first of its burst, so no file's order is upset. */
static void
__dispatch_overdue(struct queue *queue, uint64_t now, struct list_head *dispatched)
{
    const struct scheduler *scheduler = queue->scheduler;

    while (!list_empty(&queue->queued)) {
        struct request *oldest = list_first_entry(&queue->queued, struct request, by_age);

        if (scheduler->enabled && sw_sub_sat(now, oldest->since_ns) < scheduler->max_wait_ns &&
            queue->stats.queued_bytes <= scheduler->max_memory_bytes)
            return;
        queue->stats.total_overdue_writes++;
        __dispatch(queue, oldest, now, dispatched);
    }
}

static void
resume(struct request *request, bool scheduled)
{
    call_stub_t *stub = request->stub;

    stub->frame->local = scheduled ? request : NULL;
    if (!scheduled)
        GF_FREE(request);
    call_resume(stub);
}

/* Resumes the writes whose time has come. Called with the lock held, and releases it. */
static void
dispatch_and_unlock(struct queue *queue, uint64_t now)
{
    struct request *request;
    struct request *next;
    struct list_head dispatched;

    INIT_LIST_HEAD(&dispatched);
    if (queue->bypassing_job && now < queue->pace_until_ns)
        __dispatch_bypassing(queue, now, &dispatched);
    __dispatch_in_turn(queue, now, &dispatched);
    __dispatch_overdue(queue, now, &dispatched);
    if (!queue->timer_armed && !list_empty(&queue->queued)) {
        queue->timer_armed = true;
        queue->ticked_ns = now;
        sw_timer_arm(queue->scheduler->timer, now + BUSY_TICK_NS);
    }
    pthread_mutex_unlock(&queue->scheduler->lock);
    list_for_each_entry_safe (request, next, &dispatched, in_burst)
        resume(request, request->bytes > 0);
}

void
queue_submit(struct scheduler *scheduler, struct request *request)
{
    struct queue *queue = scheduler->queue;
    struct file *file = request->file;

    pthread_mutex_lock(&scheduler->lock);
    uint64_t now = sw_now_ns();
    if (file->queued == 0)
        file->burst = request->bytes > 0 && file->job_found_ns && !queue->stopped
                          ? __burst_of(queue, file->job, now)
                          : NULL;
    struct burst *burst = file->burst;
    if (burst && request->bytes > 0) {
        burst->reported.bytes += request->bytes;
        burst->reported.spilled_bytes += file->bypassed_ssd ? request->bytes : 0;
        burst->reported.spilling = file->bypassed_ssd;
        burst->active_ns = now;
        burst->bypassed_ssd_ns = file->bypassed_ssd ? now : burst->bypassed_ssd_ns;
        sw_hosts_add(&burst->reported.hosts, request->host);
    }
    if (!burst || (file->queued == 0 && (file->bypassed_ssd || !scheduler->enabled))) {
        pthread_mutex_unlock(&scheduler->lock);
        resume(request, false);
        return;
    }

    request->burst = burst;
    request->since_ns = now;
    list_add_tail(&request->in_burst, &burst->requests);
    list_add_tail(&request->by_age, &queue->queued);
    file->queued++;
    queue->stats.queued_writes++;
    queue->stats.queued_bytes += request->bytes;
    dispatch_and_unlock(queue, now);
}

/* The window follows the device's speed: up at once, and down slowly. */
static void
__account_written(struct queue *queue, uint64_t bytes, uint64_t now)
{
    uint64_t elapsed = now - queue->sample_ns;

    queue->stats.device_bytes -= bytes;
    queue->stats.total_bytes += bytes;
    if (elapsed < SAMPLE_NS)
        return;
    uint64_t window = (queue->stats.total_bytes - queue->sample_bytes) / (elapsed / WINDOW_NS);
    queue->window_bytes = sw_max(sw_max(window, MIN_WINDOW_BYTES), queue->window_bytes * 7 / 8);
    queue->sample_ns = now;
    queue->sample_bytes = queue->stats.total_bytes;
}

void
queue_finish(struct scheduler *scheduler, struct request *request, uint64_t cached_bytes)
{
    struct queue *queue = scheduler->queue;

    pthread_mutex_lock(&scheduler->lock);
    uint64_t now = sw_now_ns();
    if (request->stalled)
        queue->stats.device_bytes += request->bytes;
    queue->stats.device_bytes -= request->unwritten_bytes;
    request->burst->reported.bytes -= request->unwritten_bytes;
    __account_written(queue, request->bytes - request->unwritten_bytes - cached_bytes, now);
    list_del(&request->by_age);
    request->burst->in_flight--;
    request->burst->active_ns = now;
    GF_FREE(request);
    dispatch_and_unlock(queue, now);
}

void
queue_written_back(struct scheduler *scheduler, uint64_t bytes)
{
    pthread_mutex_lock(&scheduler->lock);
    uint64_t now = sw_now_ns();
    __account_written(scheduler->queue, bytes, now);
    dispatch_and_unlock(scheduler->queue, now);
}

struct burst *
queue_begin_sync(struct scheduler *scheduler, const struct file *file)
{
    SW_LOCK_SCOPE(&scheduler->lock);
    uint64_t now = sw_now_ns();
    struct burst *burst =
        file->bypassed_ssd ? NULL : __current_burst(scheduler->queue, sw_job_id(file->job), now);

    /* An idle burst is not extended, or overlapping fsyncs would keep it going for ever. */
    burst = burst && !is_idle(burst, SW_BURST_GAP_NS, now) ? burst : NULL;
    if (burst)
        burst->syncing++;
    return burst;
}

void
queue_end_sync(struct scheduler *scheduler, struct burst *burst)
{
    pthread_mutex_lock(&scheduler->lock);
    burst->syncing--;
    dispatch_and_unlock(scheduler->queue, sw_now_ns());
}

/* A write that waits for room, or for a hung PFS, must not keep others from the device. */
static void
__exclude_stalled(struct queue *queue, uint64_t now)
{
    struct request *request;
    struct request *next;

    list_for_each_entry_safe (request, next, &queue->in_flight, by_age) {
        if (now - request->since_ns < STALL_NS)
            break;
        request->stalled = true;
        queue->stats.device_bytes -= request->bytes;
        list_del_init(&request->by_age);
    }
}

static void
__account_turn(struct queue *queue, uint64_t now)
{
    uint64_t elapsed = now - queue->ticked_ns;
    bool contested;
    struct burst *leader = __leader(queue, now, &contested);
    struct burst *burst;

    if (!leader || !contested)
        return;
    list_for_each_entry (burst, &queue->bursts, link) {
        if (burst != leader && !list_empty(&burst->requests))
            queue->stats.total_wait_ns += elapsed;
    }
    if ((leader->turn_used_ns += elapsed) >= queue->scheduler->turn_ns) {
        leader->turn_used_ns = 0;
        leader->turn.laps++;
        __sort_by_turn(queue, leader);
    }
}

static void
tick(void *context)
{
    struct queue *queue = context;

    pthread_mutex_lock(&queue->scheduler->lock);
    uint64_t now = sw_now_ns();
    queue->timer_armed = false;
    __exclude_stalled(queue, now);
    __account_turn(queue, now);
    dispatch_and_unlock(queue, now);
}

void
queue_fail_requests(struct scheduler *scheduler, const client_t *client)
{
    struct request *request;
    struct request *next;
    struct list_head failed;

    INIT_LIST_HEAD(&failed);
    pthread_mutex_lock(&scheduler->lock);
    list_for_each_entry_safe (request, next, &scheduler->queue->queued, by_age) {
        if (!client || request->stub->frame->root->client == client)
            __dequeue(scheduler->queue, request, &failed);
    }
    pthread_mutex_unlock(&scheduler->lock);
    list_for_each_entry_safe (request, next, &failed, in_burst) {
        call_unwind_error(request->stub, -1, ENOTCONN);
        GF_FREE(request);
    }
}

static void
__take_ticket(struct queue *queue, const struct sw_ticket *ticket)
{
    struct burst *burst;

    list_for_each_entry (burst, &queue->bursts, link) {
        if (burst->turn.job == ticket->job && burst->reported.began_ns == ticket->began_ns) {
            burst->turn.ticket_ns = ticket->ticket_ns;
            burst->turn.level = ticket->level;
            __sort_by_turn(queue, burst);
            return;
        }
    }
}

static enum sw_wait
__wait_of(struct queue *queue, struct burst *burst, uint64_t now)
{
    bool contested;

    if (list_empty(&burst->requests))
        return SW_WAIT_NONE;
    if (__leader(queue, now, &contested) != burst)
        return SW_WAIT_TURN;
    return __is_paced(queue, now) && now < queue->next_write_ns ? SW_WAIT_PACE : SW_WAIT_DEVICE;
}

void
queue_exchange(struct scheduler *scheduler, const struct sw_schedule_request *request,
               struct sw_schedule_reply *reply)
{
    struct queue *queue = scheduler->queue;
    struct burst *burst;

    SW_LOCK_SCOPE(&scheduler->lock);
    uint64_t now = sw_now_ns();
    __remove_ended_bursts(queue, now);
    if (request) {
        queue->pace_bytes_per_second = request->write_bytes_per_second;
        queue->bypassing_job = request->bypassing_job;
        queue->pace_until_ns = now + PACE_LEASE_NS;
        for (uint32_t i = 0; i < request->count; i++)
            __take_ticket(queue, &request->tickets[i]);
    }
    reply->stats = queue->stats;
    reply->count = 0;
    list_for_each_entry (burst, &queue->bursts, link) {
        burst->reported.ticket_ns = burst->turn.ticket_ns;
        burst->reported.writing = !is_idle(burst, WRITING_NS, now);
        burst->reported.wait = __wait_of(queue, burst, now);
        reply->bursts[reply->count++] = burst->reported;
    }
}

static const char *
__reason_for_waiting(struct queue *queue, const struct request *request, uint64_t now)
{
    static const char *const reasons[SW_WAIT_COUNT] = {
        [SW_WAIT_TURN] = "another job has the turn",
        [SW_WAIT_DEVICE] = "the device is busy",
        [SW_WAIT_PACE] = "paced to leave the device time for demotion"};

    return request->in_burst.prev != &request->burst->requests
               ? "behind its job's earlier writes"
               : reasons[__wait_of(queue, request->burst, now)];
}

void
queue_dump(struct scheduler *scheduler)
{
    struct queue *queue = scheduler->queue;
    const struct burst *burst;
    const struct request *request;

    SW_LOCK_SCOPE(&scheduler->lock);
    uint64_t now = sw_now_ns();
    __remove_ended_bursts(queue, now);
    gf_proc_dump_write("queued_writes", "%" PRIu64, queue->stats.queued_writes);
    gf_proc_dump_write("queued_bytes", "%" PRIu64, queue->stats.queued_bytes);
    list_for_each_entry (burst, &queue->bursts, link)
        gf_proc_dump_write("burst", "job=%016" PRIx64 " ticket=%" PRIu64 " bytes=%" PRIu64,
                           burst->turn.job, burst->turn.ticket_ns, burst->reported.bytes);
    list_for_each_entry (request, &queue->queued, by_age)
        sw_dump_held_call(request->stub, request->since_ns,
                          __reason_for_waiting(queue, request, now));
}

int
queue_start(struct scheduler *scheduler)
{
    struct queue *queue = sw_allocate(scheduler->xlator, sw_mt_state, sizeof(*queue));
    if (!queue)
        return -ENOMEM;

    scheduler->queue = queue;
    queue->scheduler = scheduler;
    queue->window_bytes = MIN_WINDOW_BYTES;
    INIT_LIST_HEAD(&queue->bursts);
    INIT_LIST_HEAD(&queue->queued);
    INIT_LIST_HEAD(&queue->in_flight);
    scheduler->timer = sw_timer_create(scheduler->xlator, "swturn", tick, queue);
    return scheduler->timer ? 0 : -EAGAIN;
}

void
queue_stop(struct scheduler *scheduler)
{
    struct queue *queue = scheduler->queue;

    if (!queue)
        return;
    pthread_mutex_lock(&scheduler->lock);
    queue->stopped = true;
    pthread_mutex_unlock(&scheduler->lock);
    sw_timer_stop(scheduler->timer);
    queue_fail_requests(scheduler, NULL);
}

void
queue_destroy(struct scheduler *scheduler)
{
    if (!scheduler->queue)
        return;
    __remove_ended_bursts(scheduler->queue, UINT64_MAX);
    sw_timer_destroy(scheduler->timer);
    GF_FREE(scheduler->queue);
}
