#include "daemons/spillwayd/buffer/jobs/exchange.h"

#include "daemons/spillwayd/buffer/jobs/aggregator.h"
#include "daemons/spillwayd/buffer/role.h"
#include "lib/common/hex.h"
#include "lib/program/foreach.h"

#define INTERVAL_NS (100 * SW_MILLISECOND_NS)
#define BUSY_NS (2 * SW_SECOND_NS) /* after any news, for which the brick listens in every pass */

/* Times are monotonic. */
struct exchange {
    struct digest_sender own;
    struct digest_receiver others;
    uint64_t read_ns;
    uint64_t news_ns;
    struct role role;
    struct aggregator *aggregator; /* while the role is held */
};

static struct exchange *
exchange_of(struct brick *brick)
{
    const struct sw_hello *self = &brick->self;

    if (!brick->exchange) {
        brick->exchange = g_new0(struct exchange, 1);
        digest_sender_init(&brick->exchange->own,
                           (struct digest_channel){self, self->brick_id, DIGESTS_FROM_BRICK});
        digest_receiver_init(&brick->exchange->others,
                             (struct digest_channel){self, self->brick_id, DIGESTS_TO_BRICK});
    }
    return brick->exchange;
}

void
exchange_free(struct exchange *exchange)
{
    digest_sender_clear(&exchange->own);
    digest_receiver_clear(&exchange->others);
    g_clear_pointer(&exchange->aggregator, aggregator_free);
    g_free(exchange);
}

/* Returns the heartbeat that goes with the digests. */
static struct heartbeat
collect_digests(struct exchange *exchange, struct brick *brick)
{
    const struct job_table *job_table = &brick->job_table;
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    LOCK_SCOPE(&brick->lock);
    SW_FOREACH_KEY (const uint64_t, id, exchange->own.revisions) {
        const struct job *job = job_table_find(job_table, *id);

        if (!job || !job->digest)
            g_array_append_vals(gone, id, 1);
    }
    SW_FOREACH_ELEMENT (const uint64_t, id, gone)
        digest_sender_remove(&exchange->own, *id);
    SW_FOREACH_VALUE (const struct job, job, job_table->jobs) {
        if (job->digest)
            digest_sender_put(&exchange->own, job->id, job->revision, job->digest);
    }
    return (struct heartbeat){.known_ns = job_table->known_ns,
                              .wants_resend = !exchange->others.is_whole,
                              .all_jobs = sw_now_ns() < job_table->wants_all_until_ns,
                              .demoting_bricks = sw_now_ns() < job_table->demotes_until_ns};
}

static bool
publish(struct exchange *exchange, redisContext *redis, struct brick *brick,
        const struct sw_secret *secret)
{
    struct sw_redis_batch batch = {.redis = redis};

    if (digest_sender_queue(&exchange->own, &batch, secret, collect_digests(exchange, brick)))
        exchange->news_ns = sw_now_ns();
    return sw_redis_batch_send(&batch);
}

static bool
aggregate(struct exchange *exchange, redisContext *redis, struct brick *brick,
          const struct sw_secret *secret)
{
    g_mutex_lock(&brick->lock);
    uint64_t brick_count = brick->stats.brick_count;
    g_mutex_unlock(&brick->lock);
    if (brick_count == 0)
        return true; /* it has not been polled yet */
    if (!role_update(&exchange->role, redis, &brick->self, "digests"))
        return false;

    if (!exchange->role.is_held)
        g_clear_pointer(&exchange->aggregator, aggregator_free);
    else if (!exchange->aggregator)
        exchange->aggregator = aggregator_create(&brick->self);
    return !exchange->aggregator ||
           aggregator_run(exchange->aggregator, redis, secret, brick_count);
}

/* In one step, since Redis may have restored an old dump: old digests must not pass for current. */
static void
apply(struct digest_receiver *others, struct brick *brick)
{
    struct job_table *job_table = &brick->job_table;

    LOCK_SCOPE(&brick->lock);
    SW_FOREACH_KEY (const uint64_t, id, others->changed) {
        const struct digest *digest = g_hash_table_lookup(others->digests, id);
        struct job *job = digest ? job_table_job(job_table, brick->self.brick, digest->job)
                                 : job_table_find(job_table, *id);

        if (job)
            job_set_others(job, digest);
        SW_FOREACH_REMOVE(id);
    }
    job_table->others_known_ns = others->is_whole ? others->heartbeat.known_ns : 0;
    job_table->demoting_bricks = others->is_whole ? others->heartbeat.demoting_bricks : 0;
    job_table->has_all_jobs = others->is_whole && others->heartbeat.all_jobs;
}

static bool
receive(struct exchange *exchange, redisContext *redis, struct brick *brick)
{
    struct digest_receiver *others = &exchange->others;
    uint64_t now_ns = sw_now_ns();

    if (now_ns - exchange->news_ns > BUSY_NS && now_ns - exchange->read_ns < DIGEST_HEARTBEAT_NS)
        return true;
    exchange->read_ns = now_ns;
    g_autofree char *key = digest_heartbeats_key(&brick->self, DIGESTS_TO_BRICK);
    g_autoptr(redisReply) value =
        sw_redis_command(redis, "HGET %s %s", key, sw_id_text(brick->self.brick_id).text);
    if (!value)
        return false;

    if (digest_receiver_hear(others, value->str)) {
        if (!digest_receiver_follow(others, redis))
            return false;
        (void)digest_sender_honour(&exchange->own, &others->heartbeat);
    } else {
        others->is_whole = false;
    }
    if (g_hash_table_size(others->changed) > 0)
        exchange->news_ns = now_ns;
    apply(others, brick);
    return true;
}

static bool
serve(redisContext *redis, struct brick *brick, bool *more)
{
    struct exchange *exchange = exchange_of(brick);
    struct sw_secret secret;

    if (!sw_secret_own(&secret, NULL))
        return true; /* secret_sender.c logs the cause */
    return publish(exchange, redis, brick, &secret) && aggregate(exchange, redis, brick, &secret) &&
           receive(exchange, redis, brick);
}

/* Redis may lack what was last sent, or come back empty. */
static void
disconnected(struct brick *brick)
{
    struct exchange *exchange = exchange_of(brick);

    digest_sender_start_over(&exchange->own);
    g_mutex_lock(&brick->lock);
    brick->job_table.demoting_bricks = 0;
    g_mutex_unlock(&brick->lock);
    g_clear_pointer(&exchange->aggregator, aggregator_free);
    exchange->role = (struct role){0};
}

const struct redis_thread exchange_thread = {INTERVAL_NS, serve, disconnected};
