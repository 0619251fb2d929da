#include "daemons/spillwayd/buffer/controller.h"

#include "daemons/spillwayd/buffer/bypass.h"
#include "daemons/spillwayd/buffer/free_space.h"
#include "daemons/spillwayd/buffer/jobs/shares.h"
#include "daemons/spillwayd/buffer/jobs/tickets.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/common/brick_socket.h"
#include "lib/program/foreach.h"

#define BUSY_NS (500 * SW_MILLISECOND_NS) /* a brick is busy for this long after a job's I/O */
#define SAMPLE_NS (40 * SW_MILLISECOND_NS)
#define WRITING_SHARE 10 /* jobs are writing when they use a tenth of the device */
#define YIELDING_SHARE 8 /* demotion that gives way reads an eighth of what jobs write */
#define MIN_YIELDING_RATE (8 * SW_MIB)
#define SHARE_LINGER_NS (500 * SW_MILLISECOND_NS) /* a brick keeps its share between two files */
#define RATE_STEPS 20 /* a smaller change of the rate is not worth writing */

struct controller {
    struct brick *brick;
    int scheduler_fd;
    struct sw_schedule_request schedule;
    struct sw_schedule_reply scheduler;

    struct free_space free_space;
    uint64_t requests;
    uint64_t buffered_bytes; /* the brick's count of them, when last added to the load */
    uint64_t sample_ns;
    uint64_t sample_bytes;
    uint64_t bytes_per_second;

    uint64_t rate; /* the demotion limit that the throttle was last given */
    GArray *capped;
};

struct controller *
controller_create(struct brick *brick)
{
    struct controller *controller = g_new0(struct controller, 1);

    controller->brick = brick;
    controller->scheduler_fd = -1;
    controller->capped = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    throttle_set_device(brick->self.brick, 0);
    return controller;
}

void
controller_destroy(struct controller *controller)
{
    throttle_set_device(controller->brick->self.brick, 0);
    sw_close(&controller->scheduler_fd);
    g_array_unref(controller->capped);
    g_free(controller);
}

/* One for each burst, with its owner's level. Without Redis, it keeps the time that it has. */
static void
list_tickets(struct brick *brick, struct sw_schedule_request *schedule)
{
    schedule->count = brick->scheduler.count;
    for (uint32_t i = 0; i < schedule->count; i++) {
        const struct sw_burst *burst = &brick->scheduler.bursts[i];
        const struct job *job = job_table_find(&brick->job_table, sw_job_id(burst->job));
        const struct sw_ticket *agreed = tickets_find(&brick->schedule, burst);

        schedule->tickets[i] = (struct sw_ticket){
            sw_job_id(burst->job), burst->began_ns, agreed ? agreed->ticket_ns : burst->ticket_ns,
            job ? job_table_user(&brick->job_table, job->owner)->level : 0};
    }
}

/* Without the scheduler, no bursts are seen and writes are not paced; the rest still works. */
static void
ask_scheduler(struct controller *controller)
{
    struct brick *brick = controller->brick;

    if (controller->scheduler_fd < 0) /* it starts a moment after the tier */
        controller->scheduler_fd = sw_brick_connect(brick->self.brick, SW_SCHEDULE_SOCKET);
    g_mutex_lock(&brick->lock);
    controller->schedule.bypassing_job = brick->schedule.bypassing_job;
    list_tickets(brick, &controller->schedule);
    controller->schedule.version = SW_SCHEDULE_VERSION;
    controller->schedule.write_bytes_per_second = brick->pace.write_bytes_per_second;
    g_mutex_unlock(&brick->lock);

    ssize_t length =
        controller->scheduler_fd < 0
            ? -ENOTCONN
            : sw_ipc_call(controller->scheduler_fd,
                          SW_IPC_BYTES(&controller->schedule,
                                       sw_schedule_request_size(&controller->schedule)),
                          SW_IPC_BYTES(&controller->scheduler, sizeof(controller->scheduler)));
    if (length < 0 || controller->scheduler.version != SW_SCHEDULE_VERSION ||
        (size_t)length != sw_schedule_reply_size(&controller->scheduler))
        memset(&controller->scheduler, 0, offsetof(struct sw_schedule_reply, bursts));
}

static bool
is_writing(struct controller *controller, uint64_t now)
{
    const struct brick *brick = controller->brick;
    const struct sw_queue_stats *scheduler = &controller->scheduler.stats;
    uint64_t elapsed = now - controller->sample_ns;

    if (elapsed >= SAMPLE_NS) {
        controller->bytes_per_second =
            (uint64_t)((double)(controller->buffered_bytes - controller->sample_bytes) /
                       sw_seconds(elapsed));
        controller->sample_ns = now;
        controller->sample_bytes = controller->buffered_bytes;
    }
    return scheduler->queued_bytes + scheduler->device_bytes >= SW_MIB ||
           controller->bytes_per_second > brick->device.write_max / WRITING_SHARE;
}

static GArray *
expect_checkpoints(const struct job_table *job_table)
{
    GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(struct sw_arrival));
    uint64_t now = sw_unix_ns();

    SW_FOREACH_VALUE (const struct job, job, job_table->jobs) {
        if (job_is_removed(job))
            continue;

        struct sw_arrival next[SW_ARRIVALS_PER_JOB];
        size_t count = sw_burst_history_expect(&job->burst_history, job->period_ns,
                                               job->burst.began_ns != 0, now, next);

        if (count > 0 && job->diverted)
            next[0].bytes = 0;
        g_array_append_vals(arrivals, next, (guint)count);
    }
    sw_arrivals_sort((struct sw_arrival *)arrivals->data, arrivals->len);
    return arrivals;
}

static void
decide(struct controller *controller, bool anyone_capped)
{
    struct brick *brick = controller->brick;
    const struct sw_config *config = &brick->job_table.config;
    const struct entry *to_recall = index_first(&brick->index, QUEUE_RECALL);
    uint64_t now = sw_now_ns();
    uint64_t buffered_bytes = sw_sub_sat(brick->totals.written, brick->totals.direct);

    sw_load_add(&brick->load, sw_unix_ns() / config->period_ns,
                sw_sub_sat(buffered_bytes, controller->buffered_bytes));
    controller->buffered_bytes = sw_max(buffered_bytes, controller->buffered_bytes);
    if (brick->stats.requests != controller->requests)
        brick->used_ns = now;
    controller->requests = brick->stats.requests;

    g_autoptr(GArray) arrivals = expect_checkpoints(&brick->job_table);
    struct sw_controller_input input = {
        .device = sw_device_is_valid(&brick->device) ? &brick->device : NULL,
        .buffer = {.capacity_bytes = brick->stats.capacity_bytes,
                   .available_bytes = free_space_measure(&controller->free_space, brick),
                   .dirty_bytes = brick->index.dirty_bytes,
                   .held_bytes = brick->stats.held_bytes,
                   .busy = now - brick->used_ns < BUSY_NS,
                   .cached_bytes = brick->stats.cached_bytes,
                   .cached_files = brick->stats.cached_files},
        .fixed_bytes = free_space_fixed_bytes(brick),
        .load = brick->load,
        .writing = is_writing(controller, now) && brick->work_queues.length == 0,
        .can_demote = brick->demoting > 0 || index_first(&brick->index, QUEUE_CLOSED),
        .arrivals = (const struct sw_arrival *)arrivals->data,
        .arrival_count = arrivals->len};

    bypass_choose_job(brick, &input);
    brick->pace = sw_pace(config->demotion_policy, &config->tiering, &input);
    brick->buffer = input.buffer;
    brick->buffer.due_bytes = sw_max(sw_bytes_due(config->demotion_policy, &input),
                                     to_recall ? entry_recall_bytes(to_recall) + SW_MIB : 0);
    /* Filling the read cache gives way to checkpoints, as demotion does. */
    brick->cache_floor_bytes = input.writing && input.device
                                   ? UINT64_MAX
                                   : sw_cache_floor_bytes(&config->tiering, &brick->buffer);
    if (input.writing && brick->stats.held_bytes == 0 && shares_has_protected_writer(brick))
        brick->pace =
            (struct sw_pace){brick->pace.urgency, brick->pace.pattern,
                             .demote_bytes_per_second = sw_max(
                                 controller->bytes_per_second / YIELDING_SHARE, MIN_YIELDING_RATE)};
    if (anyone_capped || (to_recall && !index_first(&brick->index, QUEUE_EVICTABLE)))
        brick->pace.urgency = SW_DEMOTE_NOW;
    if (daemon_is_draining())
        brick->pace = (struct sw_pace){SW_DEMOTE_NOW, brick->pace.pattern};
}

/* Until the aggregator has counted the brick, or without Redis, all bricks may be demoting. */
static void
limit_to_total_rate(struct brick *brick)
{
    struct job_table *job_table = &brick->job_table;
    uint64_t total = job_table->config.total_demotion_bytes_per_second;
    uint64_t *rate = &brick->pace.demote_bytes_per_second;
    uint64_t now_ns = sw_now_ns();

    if (total == 0 || (brick->index.dirty_bytes == 0 && brick->demoting == 0))
        return;
    if (brick->demoting > 0)
        job_table->demotes_until_ns = now_ns + SHARE_LINGER_NS;

    uint64_t counted = now_ns < job_table->demotes_until_ns ? job_table->demoting_bricks : 0;
    uint64_t bricks = counted ?: brick->stats.brick_count;
    *rate = sw_min(*rate ?: UINT64_MAX, sw_max(total / sw_max(bricks, 1), 1));
}

static int
send_to_tier(struct controller *controller, const GArray *diverted, GArray *capped)
{
    int fd = controller->brick->control_fd;
    size_t length = capped->len * sizeof(uint32_t);
    int rc = 0;

    if (capped->len != controller->capped->len ||
        (length > 0 && memcmp(capped->data, controller->capped->data, length) != 0))
        rc = sw_tier_send(fd, (struct sw_request){.op = SW_OP_CAP}, capped->data, length);
    g_array_unref(controller->capped);
    controller->capped = g_array_ref(capped);
    for (guint i = 0; rc == 0 && i < diverted->len; i++)
        rc = sw_tier_send(fd,
                          (struct sw_request){.op = SW_OP_DIVERT,
                                              .gfid = g_array_index(diverted, struct sw_gfid, i)},
                          "", 0);
    return rc;
}

int
controller_run(struct controller *controller)
{
    struct brick *brick = controller->brick;

    ask_scheduler(controller);
    g_mutex_lock(&brick->lock);
    memcpy(&brick->scheduler, &controller->scheduler,
           sw_schedule_reply_size(&controller->scheduler));
    job_table_observe_bursts(&brick->job_table, brick->self.brick, &brick->scheduler);
    shares_update(brick);
    bool anyone_capped;
    g_autoptr(GArray) capped = bypass_capped_users(brick, &anyone_capped);
    decide(controller, anyone_capped);
    limit_to_total_rate(brick);
    g_autoptr(GArray) diverted = bypass_choose_files(brick);
    free_space_count_leaving(&controller->free_space, brick, diverted->len > 0);
    history_record(brick);
    uint64_t rate = brick->pace.demote_bytes_per_second;
    g_mutex_unlock(&brick->lock);

    free_space_reclaim(&controller->free_space, brick->self.brick);
    if (sw_sub_sat(sw_max(rate, controller->rate), sw_min(rate, controller->rate)) >
        rate / RATE_STEPS) {
        controller->rate = rate;
        throttle_set_device(brick->self.brick, rate);
    }
    return send_to_tier(controller, diverted, capped);
}
