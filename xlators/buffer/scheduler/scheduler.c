/* The translator's options, start and end, and its socket. scheduler.h explains the rest. */
#include "lib/common/units.h"
#include "xlators/buffer/scheduler/fops.h"
#include "xlators/buffer/scheduler/queue.h"
#include "xlators/common/translator.h"

#define WRITEBACK_THREADS 16
#define FIELD(member) SW_FIELD(struct scheduler, member)

static const struct sw_option options[] = {
    {"queues", "on", "Off lets every write by, and only observes the jobs.", sw_parse_switch,
     FIELD(enabled)},
    {"small-write", "64K", "Writes shorter than this do not wait for their job's turn.",
     sw_parse_size, FIELD(small_bytes), "1", "1G"},
    {"max-wait", "1s", "A write that has waited this long goes, whichever job has the turn.",
     sw_parse_duration, FIELD(max_wait_ns), "1ms", "300s"},
    {"max-memory", "1G", "When the queues hold more than this, the oldest writes go.",
     sw_parse_size, FIELD(max_memory_bytes)},
    {"turn-time", "120s", "A job that has kept others waiting for this long goes behind them.",
     sw_parse_duration, FIELD(turn_ns), "1s"},
    {NULL},
};

static size_t
answer(xlator_t *this, void *session, const void *message, size_t length, void *buffer)
{
    const struct sw_schedule_request *request = message;
    struct sw_schedule_reply *reply = buffer;
    bool known = request->version == SW_SCHEDULE_VERSION && request->count <= SW_MAX_BURSTS &&
                 length == sw_schedule_request_size(request);

    reply->version = SW_SCHEDULE_VERSION;
    queue_exchange(this->private, known ? request : NULL, reply);
    return sw_schedule_reply_size(reply);
}

static const struct sw_protocol protocol = {
    .socket = SW_SCHEDULE_SOCKET,
    .request_size = sizeof(struct sw_schedule_request),
    .reply_size = sizeof(struct sw_schedule_reply),
    .answer = answer,
};

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct scheduler *scheduler = this->private;

    scheduler->xlator = this;
    scheduler->brick = brick->path;
    pthread_mutex_init(&scheduler->lock, NULL);
    scheduler->pool = sw_pool_create(this, "swflush", WRITEBACK_THREADS);
    int rc = scheduler->pool ? queue_start(scheduler) : -ENOMEM;
    return rc < 0 ? rc : sw_endpoint_start(this, brick->path, &protocol, &scheduler->endpoint);
}

static void
stop(xlator_t *this)
{
    struct scheduler *scheduler = this->private;

    sw_endpoint_stop(&scheduler->endpoint);
    queue_stop(scheduler);
    sw_pool_destroy(scheduler->pool);
    this->private = NULL;
    queue_destroy(scheduler);
}

static void
dump(xlator_t *this)
{
    queue_dump(this->private);
}

const struct sw_translator sw_translator = {
    .name = "scheduler",
    .placement = SW_ON_BRICK,
    .options = options,
    .fops = &scheduler_fops,
    .cbks = &scheduler_cbks,
    .state_bytes = sizeof(struct scheduler),
    .start = start,
    .stop = stop,
    .dump = dump,
};
