#include "daemons/spillwayd/buffer/replay/report_exchange.h"

#include "daemons/spillwayd/buffer/replay/report_aggregator.h"
#include "daemons/spillwayd/buffer/role.h"

#define INTERVAL_NS (20 * SW_MILLISECOND_NS)
#define WATCHING_INTERVAL_NS (80 * SW_MILLISECOND_NS) /* of reading, with jobs but no point */
#define KNOWN_INTERVAL_NS (200 * SW_MILLISECOND_NS)   /* of sending: others' points wait for it */
#define IDLE_INTERVAL_NS (500 * SW_MILLISECOND_NS)    /* of reading, with no job */

/* Times are monotonic. */
struct report_exchange {
    GArray *sent;
    uint64_t sent_ns;
    uint64_t read_ns;
    uint64_t measured_ns;
    int64_t clock_offset_ns;
    uint64_t members_id;
    struct role role;
    struct report_aggregator *aggregator; /* while the role is held */
};

void
report_exchange_free(struct report_exchange *exchange)
{
    g_clear_pointer(&exchange->sent, g_array_unref);
    g_clear_pointer(&exchange->aggregator, report_aggregator_free);
    g_free(exchange);
}

/*
 * Measures the smallest offset from Redis's clock that the round trip allows. That is 0 if the
 * clocks agree.
 */
static bool
measure_clock(redisContext *redis, int64_t *offset_ns)
{
    int64_t before_ns = (int64_t)sw_unix_ns();
    g_autoptr(redisReply) time = sw_redis_command(redis, "TIME");
    int64_t after_ns = (int64_t)sw_unix_ns();

    if (!time || time->elements != 2 || !time->element[0]->str || !time->element[1]->str)
        return false;
    struct timespec parsed = {(time_t)g_ascii_strtoull(time->element[0]->str, NULL, 10),
                              (long)(g_ascii_strtoull(time->element[1]->str, NULL, 10) % 1000000) *
                                  1000};
    int64_t shared_ns = (int64_t)sw_timespec_ns(parsed);
    *offset_ns = shared_ns - CLAMP(shared_ns, before_ns - 1000, MAX(after_ns, before_ns));
    return true;
}

static uint64_t
shared_time(const struct report_exchange *exchange, uint64_t unix_ns)
{
    return unix_ns ? unix_ns + (uint64_t)exchange->clock_offset_ns : 0;
}

static bool
send_own(struct report_exchange *exchange, redisContext *redis, struct brick *brick,
         unsigned position)
{
    struct sw_redis_batch batch = {.redis = redis};
    struct sw_secret secret;

    g_mutex_lock(&brick->lock);
    g_autoptr(GArray) reports = g_array_ref(brick->reports);
    struct point_message message = {brick->self.brick_id, shared_time(exchange, sw_unix_ns()),
                                    shared_time(exchange, brick->reported_ns), reports};
    g_mutex_unlock(&brick->lock);
    if (point_reports_are_equal(exchange->sent, reports) &&
        sw_now_ns() - exchange->sent_ns < KNOWN_INTERVAL_NS)
        return true;
    g_clear_pointer(&exchange->sent, g_array_unref);
    exchange->sent = g_array_ref(reports);
    exchange->sent_ns = sw_now_ns();
    if (!sw_secret_own(&secret, NULL))
        return true; /* secret_sender.c logs the cause */

    report_channel_send((struct report_channel){&brick->self, REPORTS_FROM_BRICKS, position},
                        &batch, &secret, &message);
    sw_redis_batch_add(&batch, "SADD " SW_REDIS_VOLUME ":" REPORTS_CHANGED " %u",
                       brick->self.volume, position);
    return sw_redis_batch_send(&batch);
}

static bool
aggregate(struct report_exchange *exchange, redisContext *redis, const struct brick *brick,
          unsigned brick_count)
{
    struct sw_secret secret;

    if (!role_update(&exchange->role, redis, &brick->self, "points"))
        return false;
    if (!exchange->role.is_held)
        g_clear_pointer(&exchange->aggregator, report_aggregator_free);
    else if (!exchange->aggregator)
        exchange->aggregator = report_aggregator_create(&brick->self);
    return !exchange->aggregator || !sw_secret_own(&secret, NULL) ||
           report_aggregator_run(exchange->aggregator, redis, &secret, brick_count,
                                 shared_time(exchange, sw_unix_ns()));
}

static bool
any_is_under_way(const GArray *reports)
{
    for (guint i = 0; i < reports->len; i++) {
        if (point_is_under_way(&g_array_index(reports, struct point_report, i)))
            return true;
    }
    return false;
}

/* Sums count only together with the members whose reports went into them. */
static bool
read_sums(struct report_exchange *exchange, redisContext *redis, struct brick *brick,
          unsigned position)
{
    uint64_t interval_ns = any_is_under_way(exchange->sent) ? 0
                           : exchange->sent->len > 0        ? WATCHING_INTERVAL_NS
                                                            : IDLE_INTERVAL_NS;
    struct remote_reports *remote = &brick->remote; /* only this thread changes it */
    struct point_message message;

    if (sw_now_ns() - exchange->read_ns < interval_ns && remote->sums &&
        !any_is_under_way(remote->sums))
        return true;
    exchange->read_ns = sw_now_ns();
    g_autoptr(redisReply) value = sw_redis_command(
        redis, "HGET " SW_REDIS_VOLUME ":" REPORTS_TO_BRICKS " %u", brick->self.volume, position);
    if (!value ||
        !report_channel_read((struct report_channel){&brick->self, REPORTS_TO_BRICKS, position},
                             value->str, &message))
        return value != NULL;

    g_autoptr(GArray) sums = message.reports;
    bool has_members = remote->members && message.id == exchange->members_id;
    g_autoptr(GArray) members =
        has_members ? g_array_ref(remote->members) : report_members_read(&brick->self, redis);
    if (!has_members && (!members || report_members_id(members) != message.id))
        return !redis->err;
    exchange->members_id = message.id;

    bool is_news = !has_members || !point_reports_are_equal(remote->sums, sums);
    uint64_t age_ns = point_message_age(&message, shared_time(exchange, sw_unix_ns()));
    g_mutex_lock(&brick->lock);
    remote_reports_clear(remote);
    *remote = (struct remote_reports){g_steal_pointer(&sums), g_steal_pointer(&members),
                                      sw_sub_sat(sw_now_ns(), age_ns), exchange->clock_offset_ns};
    g_mutex_unlock(&brick->lock);
    if (is_news)
        brick_wake_replayer(brick);
    return true;
}

static bool
serve(redisContext *redis, struct brick *brick, bool *more)
{
    g_mutex_lock(&brick->lock);
    struct volume_topology topology = brick->topology;
    bool has_reports = brick->reports != NULL;
    g_mutex_unlock(&brick->lock);
    if (!has_reports || !topology_has_other_servers(&topology))
        return true;

    struct report_exchange *exchange = brick->report_exchange =
        brick->report_exchange ?: g_new0(struct report_exchange, 1);
    if (sw_now_ns() - exchange->measured_ns >= REPORTS_HEARTBEAT_NS) {
        if (!measure_clock(redis, &exchange->clock_offset_ns))
            return false;
        exchange->measured_ns = sw_now_ns();
    }
    return send_own(exchange, redis, brick, topology.position) &&
           aggregate(exchange, redis, brick, topology.brick_count) &&
           read_sums(exchange, redis, brick, topology.position);
}

static void
disconnected(struct brick *brick)
{
    g_clear_pointer(&brick->report_exchange, report_exchange_free);
}

const struct redis_thread report_exchange_thread = {INTERVAL_NS, serve, disconnected};
