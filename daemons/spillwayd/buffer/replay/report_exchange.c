#include "daemons/spillwayd/buffer/replay/report_exchange.h"

#include "daemons/spillwayd/buffer/replay/reports.h"
#include "lib/program/signature.h"

#include <inttypes.h>

#define POINTS SW_REDIS_PREFIX "volume:%s:points"
#define BUSY_INTERVAL_NS (20 * SW_MILLISECOND_NS)
#define IDLE_INTERVAL_NS (200 * SW_MILLISECOND_NS)
#define HEARTBEAT_NS SW_SECOND_NS
#define TTL_SECONDS 86400

static char *
context_of(const struct brick *brick, unsigned position)
{
    return g_strdup_printf("points %s %u", sw_gfid_text(brick->self.volume_id).text, position);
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

static bool
send_own(redisContext *redis, const struct brick *brick, unsigned position, const GArray *reports,
         uint64_t shared_ns)
{
    struct sw_redis_batch batch = {.redis = redis};
    struct sw_secret secret;

    if (!sw_secret_own(&secret, NULL))
        return true; /* secret_sender.c logs the cause */
    g_autofree char *context = context_of(brick, position);
    g_autofree char *text = point_reports_format(reports, brick->self.brick_id, shared_ns);
    g_autofree char *value = sw_sign(&secret, context, text);
    sw_redis_batch_add(&batch, "HSET " POINTS " %u %s", brick->self.volume, position, value);
    sw_redis_batch_add(&batch, "EXPIRE " POINTS " %d", brick->self.volume, TTL_SECONDS);
    return sw_redis_batch_send(&batch);
}

static void
read_peer(const struct brick *brick, const redisReply *field, const redisReply *value,
          uint64_t shared_ns, GArray *bricks)
{
    g_autofree char *own_server = sw_server_id();
    struct peer_reports peer = {0};
    struct sw_secret secret;
    uint64_t position;
    uint64_t sent_ns;

    if (!field->str || !value->str ||
        !g_ascii_string_to_unsigned(field->str, 10, 0, UINT_MAX, &position, NULL))
        return;
    g_autofree char *context = context_of(brick, (unsigned)position);
    const char *text = sw_verify_any(&secret, context, value->str);
    if (!text || g_strcmp0(own_server, sw_gfid_text(secret.server).text) == 0 ||
        !(peer.reports = point_reports_parse(text, &peer.brick_id, &sent_ns)))
        return;
    peer.position = (unsigned)position;
    peer.heard_ns =
        sw_sub_sat(sw_now_ns(), sw_max(shared_ns, sent_ns) - sw_min(shared_ns, sent_ns));
    g_array_append_val(bricks, peer);
}

static bool
have_same_reports(const GArray *a, const GArray *b)
{
    for (guint i = 0; a && a->len == b->len && i < a->len; i++) {
        if (!point_reports_are_equal(g_array_index(a, struct peer_reports, i).reports,
                                     g_array_index(b, struct peer_reports, i).reports))
            return false;
    }
    return a && a->len == b->len;
}

static bool
read_peers(redisContext *redis, struct brick *brick, uint64_t shared_ns)
{
    g_autoptr(redisReply) all = sw_redis_command(redis, "HGETALL " POINTS, brick->self.volume);
    if (!all)
        return false;

    GArray *bricks = reports_new_peer_array();
    for (size_t i = 0; i + 1 < all->elements; i += 2)
        read_peer(brick, all->element[i], all->element[i + 1], shared_ns, bricks);
    g_mutex_lock(&brick->lock);
    g_autoptr(GArray) earlier = brick->remote_reports;
    brick->remote_reports = bricks;
    g_mutex_unlock(&brick->lock);
    if (!have_same_reports(earlier, bricks))
        brick_wake_replayer(brick);
    return true;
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

static bool
exchange(redisContext *redis, struct brick *brick, bool *more)
{
    struct report_exchange *last = &brick->report_exchange;
    uint64_t now_ns = sw_now_ns();

    g_mutex_lock(&brick->lock);
    struct volume_topology topology = brick->topology;
    g_autoptr(GArray) reports = brick->reports ? g_array_ref(brick->reports) : NULL;
    int64_t offset_ns = brick->clock_offset_ns;
    g_mutex_unlock(&brick->lock);
    if (!reports || topology.local_count == topology.brick_count)
        return true;

    bool is_due = now_ns - last->sent_ns >= HEARTBEAT_NS;
    bool has_changes = !point_reports_are_equal(last->sent, reports);
    if (is_due) {
        if (!measure_clock(redis, &offset_ns))
            return false;
        LOCK_SCOPE(&brick->lock);
        brick->clock_offset_ns = offset_ns;
        last->sent_ns = now_ns;
    }
    uint64_t shared_ns = sw_unix_ns() + (uint64_t)offset_ns;
    if ((is_due || has_changes) && !send_own(redis, brick, topology.position, reports, shared_ns))
        return false;
    g_clear_pointer(&last->sent, g_array_unref);
    last->sent = g_array_ref(reports);

    if (!has_changes && !any_is_under_way(reports) && now_ns - last->read_ns < IDLE_INTERVAL_NS)
        return true;
    last->read_ns = now_ns;
    return read_peers(redis, brick, shared_ns);
}

const struct redis_thread report_exchange_thread = {BUSY_INTERVAL_NS, exchange, NULL};
