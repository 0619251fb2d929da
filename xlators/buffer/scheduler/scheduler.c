/* The translator's options, start and end, and its socket. scheduler.h explains the rest. */
#include "lib/common/units.h"
#include "xlators/buffer/scheduler/fops.h"
#include "xlators/buffer/scheduler/queue.h"
#include "xlators/common/endpoint.h"
#include "xlators/common/options.h"

#define WRITEBACK_THREADS 16

static struct volume_options options[] = {
    {.key = {"queues"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "on",
     .description = "Off lets every write by, and only observes the jobs."},
    {.key = {"small-write"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "64K",
     .description = "Writes shorter than this do not wait for their job's turn."},
    {.key = {"max-wait"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "1s",
     .description = "A write that has waited this long goes, whoever's turn it is."},
    {.key = {"max-memory"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "1G",
     .description = "When the queues hold more than this, the oldest writes go."},
    {.key = {"turn-time"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "120s",
     .description = "A job that has kept others waiting for this long goes behind them."},
    {.key = {NULL}},
};

static void
configure(xlator_t *this, dict_t *dict, bool starting)
{
    struct scheduler *scheduler = this->private;
    const struct sw_setting settings[] = {
        {"queues", sw_parse_switch, 0, 1, &scheduler->enabled},
        {"small-write", sw_parse_size, 1, SW_GIB, &scheduler->small_bytes},
        {"max-wait", sw_parse_duration, SW_MILLISECOND_NS, 300 * SW_SECOND_NS,
         &scheduler->max_wait_ns},
        {"max-memory", sw_parse_size, 0, INT64_MAX, &scheduler->max_memory_bytes},
        {"turn-time", sw_parse_duration, SW_SECOND_NS, INT64_MAX, &scheduler->turn_ns},
    };

    sw_options_apply(this, options, dict, settings, SW_COUNT(settings), starting);
}

static int
reconfigure_scheduler(xlator_t *this, dict_t *dict)
{
    configure(this, dict, false);
    return 0;
}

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

static void
fini_scheduler(xlator_t *this)
{
    struct scheduler *scheduler = this->private;

    if (!scheduler)
        return;
    sw_endpoint_stop(&scheduler->endpoint);
    queue_stop(scheduler);
    sw_pool_destroy(scheduler->pool);
    this->private = NULL;
    free(scheduler->queue);
    free(scheduler);
}

static int
init_scheduler(xlator_t *this)
{
    if (sw_check_gluster_build(this) < 0)
        return -1;
    struct scheduler *scheduler = calloc(1, sizeof(*scheduler));
    if (!scheduler)
        return -1;

    scheduler->xlator = this;
    this->private = scheduler;
    pthread_mutex_init(&scheduler->lock, NULL);
    configure(this, this->options, true);
    scheduler->pool = sw_pool_create(this, "swflush", WRITEBACK_THREADS);
    int rc = sw_format(scheduler->brick, sizeof(scheduler->brick), "%s",
                       sw_posix_option(this, "directory"));
    if (rc == 0 && (!scheduler->brick[0] || !scheduler->pool))
        rc = scheduler->pool ? -ENODEV : -ENOMEM;
    rc = rc < 0 ? rc : queue_start(scheduler);
    rc = rc < 0 ? rc : sw_endpoint_start(this, scheduler->brick, &protocol, &scheduler->endpoint);
    if (rc == 0)
        return 0;
    gf_log(this->name, GF_LOG_CRITICAL, "cannot start on brick %s: %s", scheduler->brick,
           strerror(-rc));
    fini_scheduler(this);
    return -1;
}

static int
dump_state(xlator_t *this)
{
    struct sw_schedule_reply *state = this->private ? malloc(sizeof(*state)) : NULL;

    if (!state)
        return 0;
    queue_exchange(this->private, NULL, state);
    gf_proc_dump_add_section("xlator.user.scheduler.priv");
    gf_proc_dump_write("queued_writes", "%" PRIu64, state->stats.queued_writes);
    gf_proc_dump_write("queued_bytes", "%" PRIu64, state->stats.queued_bytes);
    for (const struct sw_burst *burst = state->bursts; burst < state->bursts + state->count;
         burst++)
        gf_proc_dump_write("burst", "job=%016" PRIx64 " ticket=%" PRIu64 " bytes=%" PRIu64,
                           sw_job_id(burst->job), burst->ticket_ns, burst->bytes);
    free(state);
    return 0;
}

static struct xlator_dumpops dumpops = {.priv = dump_state};

xlator_api_t xlator_api = {
    .init = init_scheduler,
    .fini = fini_scheduler,
    .reconfigure = reconfigure_scheduler,
    .mem_acct_init = sw_init_accounting,
    .op_version = {1},
    .fops = &scheduler_fops,
    .cbks = &scheduler_cbks,
    .dumpops = &dumpops,
    .options = options,
    .identifier = "scheduler",
    .category = GF_EXPERIMENTAL,
};
