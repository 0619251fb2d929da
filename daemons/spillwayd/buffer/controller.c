#include "daemons/spillwayd/buffer/controller.h"

#include "daemons/spillwayd/buffer/bypass.h"
#include "daemons/spillwayd/buffer/free_space.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/common/brick_socket.h"

#define BUSY_NS (500 * SW_MILLISECOND_NS) /* a brick is busy for this long after a job's I/O */
#define SAMPLE_NS (40 * SW_MILLISECOND_NS)
#define WRITING_SHARE 10 /* jobs are writing when they use a tenth of the device */
#define RATE_STEPS 20    /* a smaller change of the rate is not worth writing */

struct control {
    struct brick *brick;
    int scheduler_fd;
    struct sw_schedule_request word;
    struct sw_schedule_reply queues;

    struct room room;
    uint64_t requests;
    uint64_t buffered_bytes; /* the brick's count of them, when last added to the load */
    uint64_t sample_ns;
    uint64_t sample_bytes;
    uint64_t bytes_per_second;

    uint64_t rate; /* as last given to the throttle */
    GArray *capped;
};

struct control *
control_create(struct brick *brick)
{
    struct control *control = g_new0(struct control, 1);

    control->brick = brick;
    control->scheduler_fd = -1;
    control->capped = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    throttle_set_device(brick->self.brick, 0);
    return control;
}

void
control_destroy(struct control *control)
{
    throttle_set_device(control->brick->self.brick, 0);
    sw_close(&control->scheduler_fd);
    g_array_unref(control->capped);
    g_free(control);
}

/* Without the scheduler, jobs have no rhythm and writes no pace; the rest works. */
static void
ask_scheduler(struct control *control)
{
    struct brick *brick = control->brick;

    if (control->scheduler_fd < 0) /* it starts a moment after the tier */
        control->scheduler_fd = sw_brick_connect(brick->self.brick, SW_SCHEDULE_SOCKET);
    g_mutex_lock(&brick->lock);
    control->word = brick->word;
    control->word.version = SW_SCHEDULE_VERSION;
    control->word.write_bytes_per_second = brick->pace.write_bytes_per_second;
    g_mutex_unlock(&brick->lock);

    ssize_t length =
        control->scheduler_fd < 0
            ? -ENOTCONN
            : sw_ipc_call(control->scheduler_fd,
                          SW_IPC_BYTES(&control->word, sw_schedule_request_size(&control->word)),
                          SW_IPC_BYTES(&control->queues, sizeof(control->queues)));
    if (length < 0 || control->queues.version != SW_SCHEDULE_VERSION ||
        (size_t)length != sw_schedule_reply_size(&control->queues))
        memset(&control->queues, 0, offsetof(struct sw_schedule_reply, bursts));
}

static bool
is_writing(struct control *control, uint64_t now)
{
    const struct brick *brick = control->brick;
    const struct sw_queue_stats *queues = &control->queues.stats;
    uint64_t elapsed = now - control->sample_ns;

    if (elapsed >= SAMPLE_NS) {
        control->bytes_per_second =
            (uint64_t)((double)(control->buffered_bytes - control->sample_bytes) /
                       sw_seconds(elapsed));
        control->sample_ns = now;
        control->sample_bytes = control->buffered_bytes;
    }
    return queues->queued_bytes + queues->device_bytes >= SW_MIB ||
           control->bytes_per_second > brick->device.write_max / WRITING_SHARE;
}

static GArray *
expect_checkpoints(const struct roster *roster)
{
    GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(struct sw_arrival));
    uint64_t now = sw_unix_ns();
    GHashTableIter iterator;
    gpointer item;

    g_hash_table_iter_init(&iterator, roster->jobs);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        const struct job *job = item;
        struct sw_arrival next[SW_ARRIVALS_PER_JOB];
        size_t count =
            sw_rhythm_expect(&job->rhythm, job->period_ns, job->burst.began_ns != 0, now, next);

        if (count > 0 && job->diverted)
            next[0].bytes = 0;
        g_array_append_vals(arrivals, next, (guint)count);
    }
    sw_arrivals_sort((struct sw_arrival *)arrivals->data, arrivals->len);
    return arrivals;
}

static void
decide(struct control *control, bool anyone_capped)
{
    struct brick *brick = control->brick;
    const struct sw_config *config = &brick->roster.config;
    const struct entry *wanted = index_first(&brick->index, LINE_WANTED);
    uint64_t now = sw_now_ns();
    uint64_t buffered_bytes = sw_sub_sat(brick->totals.written, brick->totals.direct);

    sw_load_add(&brick->load, sw_unix_ns() / config->period_ns,
                sw_sub_sat(buffered_bytes, control->buffered_bytes));
    control->buffered_bytes = sw_max(buffered_bytes, control->buffered_bytes);
    if (brick->stats.requests != control->requests)
        brick->used_ns = now;
    control->requests = brick->stats.requests;

    g_autoptr(GArray) arrivals = expect_checkpoints(&brick->roster);
    struct sw_outlook outlook = {
        .device = sw_device_is_valid(&brick->device) ? &brick->device : NULL,
        .buffer = {.capacity_bytes = brick->stats.capacity_bytes,
                   .room_bytes = room_measure(&control->room, brick),
                   .dirty_bytes = brick->index.dirty_bytes,
                   .held_bytes = brick->stats.held_bytes,
                   .busy = now - brick->used_ns < BUSY_NS},
        .fixed_bytes = room_fixed_bytes(brick),
        .load = brick->load,
        .writing = is_writing(control, now) && brick->orders.length == 0,
        .can_demote = brick->demoting > 0 || index_first(&brick->index, LINE_CLOSED),
        .arrivals = (const struct sw_arrival *)arrivals->data,
        .arrival_count = arrivals->len};

    divert_job(brick, &outlook);
    brick->pace = sw_pace(config->demotion_policy, &config->tiering, &outlook);
    brick->buffer = outlook.buffer;
    brick->buffer.due_bytes =
        sw_max(sw_bytes_due(config->demotion_policy, &outlook), wanted ? wanted->size + SW_MIB : 0);
    if (anyone_capped || (wanted && !index_first(&brick->index, LINE_COLD)))
        brick->pace.urge = SW_AT_ONCE;
    if (daemon_is_draining())
        brick->pace = (struct sw_pace){SW_AT_ONCE, brick->pace.pattern};
}

static int
tell_tier(struct control *control, const GArray *diverted, GArray *capped)
{
    int fd = control->brick->control_fd;
    size_t length = capped->len * sizeof(uint32_t);
    int rc = 0;

    if (capped->len != control->capped->len ||
        (length > 0 && memcmp(capped->data, control->capped->data, length) != 0))
        rc = sw_tier_send(fd, (struct sw_request){.op = SW_OP_CAP}, capped->data, length);
    g_array_unref(control->capped);
    control->capped = g_array_ref(capped);
    for (guint i = 0; rc == 0 && i < diverted->len; i++)
        rc = sw_tier_send(fd,
                          (struct sw_request){.op = SW_OP_DIVERT,
                                              .gfid = g_array_index(diverted, struct sw_gfid, i)},
                          "", 0);
    return rc;
}

int
control_run(struct control *control)
{
    struct brick *brick = control->brick;

    ask_scheduler(control);
    g_mutex_lock(&brick->lock);
    memcpy(&brick->queues, &control->queues, sw_schedule_reply_size(&control->queues));
    roster_observe(&brick->roster, brick->self.brick, &brick->queues);
    g_autoptr(GArray) capped = divert_users(&brick->roster);
    decide(control, capped->len > 0);
    g_autoptr(GArray) diverted = divert_files(brick);
    room_count_leaving(&control->room, brick, diverted->len > 0);
    history_record(brick);
    uint64_t rate = brick->pace.demote_bytes_per_second;
    g_mutex_unlock(&brick->lock);

    room_reclaim(&control->room, brick->self.brick);
    if (sw_sub_sat(sw_max(rate, control->rate), sw_min(rate, control->rate)) > rate / RATE_STEPS) {
        control->rate = rate;
        throttle_set_device(brick->self.brick, rate);
    }
    return tell_tier(control, diverted, capped);
}
