#include "daemons/spillwayd/buffer/jobs/exchange.h"

#include "daemons/spillwayd/buffer/jobs/heartbeat.h"
#include "lib/buffer/policy/job_order.h"
#include "lib/common/hex.h"
#include "lib/program/foreach.h"
#include "lib/program/signature.h"

#include <inttypes.h>

#define TICKET_INTERVAL_NS (25 * SW_MILLISECOND_NS)
#define DIGEST_INTERVAL_NS (150 * SW_MILLISECOND_NS)
#define RENEWAL_INTERVAL_NS (60 * SW_SECOND_NS)
#define ALIVE_NS (10 * SW_SECOND_NS)
#define LIFE_SECONDS (7 * 86400) /* of the keys of a brick that has gone */
#define READ_ATTEMPTS 3          /* a brick may publish while its digests are being read */

/* The contexts in which heartbeats and digests are signed. The caller frees them. */

static char *
heartbeat_context(const struct brick *brick, uint64_t brick_id)
{
    return g_strdup_printf("heartbeat %s %s", sw_gfid_text(brick->self.volume_id).text,
                           sw_id_text(brick_id).text);
}

static char *
digest_context(const struct brick *brick, uint64_t brick_id, uint64_t job_id, uint64_t revision)
{
    return g_strdup_printf("digest %s %s %s %s", sw_gfid_text(brick->self.volume_id).text,
                           sw_id_text(brick_id).text, sw_id_text(job_id).text,
                           sw_id_text(revision).text);
}

static const char *
verified_text(const redisReply *value, const char *context)
{
    struct sw_secret secret;

    return value->type == REDIS_REPLY_STRING ? sw_verify_any(&secret, context, value->str) : NULL;
}

static bool
id_in(const redisReply *reply, uint64_t *id)
{
    const char *rest = reply->type == REDIS_REPLY_STRING ? sw_id_parse(reply->str, id) : NULL;

    return rest && !*rest;
}

static uint64_t
number_in(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_STRING ? g_ascii_strtoull(reply->str, NULL, 10) : 0;
}

static bool
has_ticket(const struct sw_schedule_request *schedule, const struct sw_burst *burst)
{
    for (uint32_t i = 0; i < schedule->count; i++) {
        if (schedule->tickets[i].job == sw_job_id(burst->job) &&
            schedule->tickets[i].began_ns == burst->began_ns)
            return true;
    }
    return false;
}

/* A ticket stays the same throughout its burst, so only a new burst is in a hurry. */
static bool
lacks_ticket(struct brick *brick)
{
    LOCK_SCOPE(&brick->lock);
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        if (brick->scheduler.bursts[i].writing &&
            !has_ticket(&brick->schedule, &brick->scheduler.bursts[i]))
            return true;
    }
    return false;
}

static bool
exchange_tickets(redisContext *redis, struct brick *brick)
{
    const int life_ms = SW_BURST_GAP_NS / SW_MILLISECOND_NS;
    const char *volume = brick->self.volume;
    struct sw_ticket tickets[SW_MAX_BURSTS];
    struct sw_redis_batch batch = {.redis = redis};
    uint32_t count = 0;

    g_mutex_lock(&brick->lock);
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        const struct sw_burst *burst = &brick->scheduler.bursts[i];
        struct sw_id_text job = sw_id_text(sw_job_id(burst->job));
        if (!burst->writing)
            continue;

        sw_redis_batch_add(&batch, "SET " SW_REDIS_TICKET " %llu NX PX %d", volume, job.text,
                           (unsigned long long)burst->ticket_ns, life_ms);
        sw_redis_batch_add(&batch, "PEXPIRE " SW_REDIS_TICKET " %d", volume, job.text, life_ms);
        sw_redis_batch_add(&batch, "GET " SW_REDIS_TICKET, volume, job.text);
        tickets[count++] =
            (struct sw_ticket){sw_job_id(burst->job), burst->began_ns, burst->ticket_ns};
    }
    g_mutex_unlock(&brick->lock);

    for (uint32_t i = 0; i < 3 * count; i++) {
        g_autoptr(redisReply) reply = sw_redis_batch_next(&batch);
        if (!reply)
            return false;
        if (i % 3 == 2 && number_in(reply))
            tickets[i / 3].ticket_ns = sw_min(number_in(reply), INT64_MAX);
    }
    LOCK_SCOPE(&brick->lock);
    memcpy(brick->schedule.tickets, tickets, count * sizeof(*tickets));
    brick->schedule.count = count;
    return true;
}

static int
latest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct heartbeat *)b)->sent_ns, ((const struct heartbeat *)a)->sent_ns);
}

/* An old heartbeat is harmless, since it says how current it is. One from the future is refused. */
static bool
read_heartbeat(const struct brick *brick, uint64_t brick_id, const redisReply *value,
               struct heartbeat *heartbeat)
{
    g_autofree char *context = heartbeat_context(brick, brick_id);
    const char *text = verified_text(value, context);

    heartbeat->brick = brick_id;
    return text && heartbeat_parse(text, heartbeat) && heartbeat->sent_ns < sw_unix_ns() + ALIVE_NS;
}

/* The other bricks' heartbeats, latest first. *own_revision stays 0 if this brick's is missing. */
static GArray *
read_heartbeats(redisContext *redis, const struct brick *brick, uint64_t *own_revision)
{
    g_autoptr(redisReply) all =
        sw_redis_command(redis, "HGETALL " SW_REDIS_BRICKS, brick->self.volume);
    if (!all)
        return NULL;

    GArray *heartbeats = g_array_new(FALSE, FALSE, sizeof(struct heartbeat));
    for (size_t i = 0; i + 1 < all->elements; i += 2) {
        struct heartbeat heartbeat;
        uint64_t id;

        if (!id_in(all->element[i], &id) ||
            !read_heartbeat(brick, id, all->element[i + 1], &heartbeat))
            continue;
        if (heartbeat.brick == brick->self.brick_id)
            *own_revision = heartbeat.revision;
        else
            g_array_append_val(heartbeats, heartbeat);
    }
    g_array_sort(heartbeats, latest_first);
    return heartbeats;
}

static void
set_id(GHashTable *table, uint64_t id, uint64_t value)
{
    g_hash_table_replace(table, g_memdup2(&id, sizeof(id)), g_memdup2(&value, sizeof(value)));
}

static bool
has_id(GHashTable *table, uint64_t id, uint64_t value)
{
    const uint64_t *found = g_hash_table_lookup(table, &id);

    return found && *found == value;
}

static void
queue_digests(struct sw_redis_batch *batch, struct brick *brick, const struct sw_secret *secret)
{
    struct job_table *job_table = &brick->job_table;

    SW_FOREACH_KEY (uint64_t, published, job_table->published) {
        uint64_t id = *published;
        const struct job *job = job_table_find(job_table, id);

        if (!job || !job->digest) {
            sw_redis_batch_add(batch, "HDEL %s:revisions %s", batch->prefix, sw_id_text(id).text);
            sw_redis_batch_add(batch, "HDEL %s:jobs %s", batch->prefix, sw_id_text(id).text);
            SW_FOREACH_REMOVE(published);
        }
    }
    SW_FOREACH_VALUE (const struct job, job, job_table->jobs) {
        if (job->digest && !has_id(job_table->published, job->id, job->revision)) {
            g_autofree char *context =
                digest_context(brick, brick->self.brick_id, job->id, job->revision);
            g_autofree char *value = sw_sign(secret, context, job->digest);

            sw_redis_batch_add(batch, "HSET %s:jobs %s %s", batch->prefix, sw_id_text(job->id).text,
                               value);
            sw_redis_batch_add(batch, "HSET %s:revisions %s %s", batch->prefix,
                               sw_id_text(job->id).text, sw_id_text(job->revision).text);
            set_id(job_table->published, job->id, job->revision);
        }
    }
}

static bool
publish(redisContext *redis, struct brick *brick, const struct sw_secret *secret,
        uint64_t revision_found)
{
    g_autofree char *prefix = redis_thread_key_prefix(brick, brick->self.brick_id);
    struct job_table *job_table = &brick->job_table;
    struct sw_redis_batch batch = {redis, prefix, 0};

    sw_redis_batch_add(&batch, "MULTI");
    g_mutex_lock(&brick->lock);
    if (revision_found == 0 || revision_found != job_table->revision) {
        sw_redis_batch_add(&batch, "UNLINK %s:jobs %s:revisions", prefix, prefix);
        g_hash_table_remove_all(job_table->published);
    }
    queue_digests(&batch, brick, secret);
    bool changed = batch.commands > 1;
    job_table->revision = changed ? sw_random_id() : job_table->revision;
    struct heartbeat heartbeat = {brick->self.brick_id, sw_unix_ns(), job_table->known_ns,
                                  job_table->revision};
    g_mutex_unlock(&brick->lock);

    heartbeat.digests = digest_list_hash(job_table->published);
    g_autofree char *context = heartbeat_context(brick, heartbeat.brick);
    g_autofree char *text = heartbeat_format(&heartbeat);
    g_autofree char *value = sw_sign(secret, context, text);
    sw_redis_batch_add(&batch, "HSET " SW_REDIS_BRICKS " %s %s", brick->self.volume,
                       sw_id_text(heartbeat.brick).text, value);
    if (changed || sw_now_ns() - job_table->renewed_ns >= RENEWAL_INTERVAL_NS) {
        sw_redis_batch_add(&batch, "EXPIRE %s:jobs %d", prefix, LIFE_SECONDS);
        sw_redis_batch_add(&batch, "EXPIRE %s:revisions %d", prefix, LIFE_SECONDS);
        job_table->renewed_ns = sw_now_ns();
    }
    sw_redis_batch_add(&batch, "EXEC");
    return sw_redis_batch_send(&batch);
}

/* With the lock: forgets the peer's digests, but for those in `kept`. */
static void
drop_digests(struct job_table *job_table, struct peer *peer, GHashTable *kept)
{
    SW_FOREACH_KEY (uint64_t, id, peer->revisions) {
        if (kept && g_hash_table_contains(kept, id))
            continue;

        struct job *job = job_table_find(job_table, *id);
        if (job)
            job_touch(job);
        g_hash_table_remove(peer->digests, id);
        SW_FOREACH_REMOVE(id);
    }
}

/*
 * Reads the digests in `listed` that have changed. The result of this and the next is 0, -ENOTCONN
 * if Redis failed, or -EBADMSG if something is missing or fails its check.
 */
static int
read_digests(redisContext *redis, struct brick *brick, struct peer *peer, GHashTable *listed)
{
    g_autofree char *prefix = redis_thread_key_prefix(brick, peer->id);
    g_autoptr(GList) ids = g_hash_table_get_keys(listed);
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    int rc = 0;

    g_ptr_array_add(words, g_strdup("HMGET"));
    g_ptr_array_add(words, g_strconcat(prefix, ":jobs", NULL));
    for (const GList *item = ids; item; item = item->next) {
        uint64_t id = *(uint64_t *)item->data;

        if (!has_id(peer->revisions, id, *(uint64_t *)g_hash_table_lookup(listed, &id))) {
            g_array_append_val(changed, id);
            g_ptr_array_add(words, g_strdup(sw_id_text(id).text));
        }
    }
    if (changed->len == 0)
        return 0;
    g_autoptr(redisReply) values =
        redisCommandArgv(redis, (int)words->len, (const char **)words->pdata, NULL);
    if (!values || values->type != REDIS_REPLY_ARRAY || values->elements != changed->len)
        return -ENOTCONN;

    for (guint i = 0; i < changed->len; i++) {
        uint64_t id = g_array_index(changed, uint64_t, i);
        uint64_t revision = *(uint64_t *)g_hash_table_lookup(listed, &id);
        g_autofree char *context = digest_context(brick, peer->id, id, revision);
        const char *text = verified_text(values->element[i], context);
        struct digest *digest = text ? digest_parse(text) : NULL;

        if (!digest) {
            rc = -EBADMSG;
            continue;
        }
        LOCK_SCOPE(&brick->lock);
        job_touch(job_table_job(&brick->job_table, brick->self.brick, digest->job));
        g_hash_table_replace(peer->digests, g_memdup2(&id, sizeof(id)), digest);
        set_id(peer->revisions, id, revision);
    }
    return rc;
}

/*
 * Reads the peer's heartbeat again, together with the list of digests that it vouches for, and then
 * those. Only this thread changes peers, so it may read them without the lock.
 */
static int
read_peer(redisContext *redis, struct brick *brick, struct peer *peer, struct heartbeat *heartbeat)
{
    g_autofree char *prefix = redis_thread_key_prefix(brick, peer->id);
    g_autoptr(GHashTable) listed = id_table_new(g_free, g_free);
    struct sw_redis_batch batch = {.redis = redis};

    sw_redis_batch_add(&batch, "HGET " SW_REDIS_BRICKS " %s", brick->self.volume,
                       sw_id_text(peer->id).text);
    sw_redis_batch_add(&batch, "HGETALL %s:revisions", prefix);
    g_autoptr(redisReply) value = sw_redis_batch_next(&batch);
    g_autoptr(redisReply) list = value ? sw_redis_batch_next(&batch) : NULL;
    if (!list)
        return -ENOTCONN;

    for (size_t i = 0; i + 1 < list->elements; i += 2) {
        uint64_t id;
        uint64_t revision;

        if (id_in(list->element[i], &id) && id_in(list->element[i + 1], &revision))
            set_id(listed, id, revision);
    }
    struct digest_list_hash hash = digest_list_hash(listed);
    if (!read_heartbeat(brick, peer->id, value, heartbeat) ||
        memcmp(&hash, &heartbeat->digests, sizeof(hash)) != 0)
        return -EBADMSG;

    /* Redis may have restored an old dump, and evaluation must not take old digests for current. */
    g_mutex_lock(&brick->lock);
    brick->job_table.peers_known_ns = sw_min(brick->job_table.peers_known_ns, heartbeat->known_ns);
    drop_digests(&brick->job_table, peer, listed);
    g_mutex_unlock(&brick->lock);
    return read_digests(redis, brick, peer, listed);
}

/* Brings the peer's digests up to the heartbeat, or to a later one, which then replaces it. */
static int
follow_peer(redisContext *redis, struct brick *brick, struct peer *peer,
            struct heartbeat *heartbeat)
{
    int rc = peer->revision == heartbeat->revision ? 0 : -EBADMSG;

    for (int attempt = 0; rc == -EBADMSG && attempt < READ_ATTEMPTS; attempt++)
        rc = read_peer(redis, brick, peer, heartbeat);
    peer->revision = rc == 0 ? heartbeat->revision : 0;
    return rc;
}

/*
 * A wiped or replaced brick leaves its heartbeat behind, so the volume's bricks are taken to be
 * those with the latest heartbeats.
 */
static bool
read_peers(redisContext *redis, struct brick *brick, GArray *heartbeats)
{
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    struct job_table *job_table = &brick->job_table;

    g_mutex_lock(&brick->lock);
    uint64_t others = sw_sub_sat(brick->stats.brick_count, 1);
    g_mutex_unlock(&brick->lock);

    uint64_t known_ns = heartbeats->len >= others ? NEVER_NS : 0;
    for (guint i = 0; i < heartbeats->len; i++) {
        struct heartbeat *heartbeat = &g_array_index(heartbeats, struct heartbeat, i);
        if (i >= others && sw_sub_sat(sw_unix_ns(), heartbeat->sent_ns) > ALIVE_NS)
            break;

        g_mutex_lock(&brick->lock);
        struct peer *peer = job_table_peer(job_table, heartbeat->brick);
        g_mutex_unlock(&brick->lock);
        if (g_hash_table_contains(members, peer)) {
            known_ns = 0; /* one brick's heartbeat must not stand in for another's */
            continue;
        }
        int rc = follow_peer(redis, brick, peer, heartbeat);
        if (rc == -ENOTCONN)
            return false;
        known_ns = sw_min(known_ns, rc == 0 ? heartbeat->known_ns : 0);
        g_hash_table_add(members, peer);
    }

    LOCK_SCOPE(&brick->lock);
    job_table->peers_known_ns = known_ns;
    SW_FOREACH_VALUE (struct peer, peer, job_table->peers) {
        if (!g_hash_table_contains(members, peer)) {
            drop_digests(job_table, peer, NULL);
            SW_FOREACH_REMOVE(peer);
        }
    }
    return true;
}

static bool
exchange(redisContext *redis, struct brick *brick, bool *more)
{
    struct sw_secret secret;
    uint64_t revision = 0;

    if (sw_now_ns() - brick->job_table.exchanged_ns < DIGEST_INTERVAL_NS)
        return !lacks_ticket(brick) || exchange_tickets(redis, brick);
    if (!exchange_tickets(redis, brick))
        return false;
    brick->job_table.exchanged_ns = sw_now_ns();

    /* If the secret is new, our own heartbeat fails its check, and so all is signed anew. */
    if (!sw_secret_own(&secret, NULL))
        return true; /* secret_sender.c logs the cause */
    g_autoptr(GArray) heartbeats = read_heartbeats(redis, brick, &revision);
    return heartbeats && publish(redis, brick, &secret, revision) &&
           read_peers(redis, brick, heartbeats);
}

const struct redis_thread exchange_thread = {TICKET_INTERVAL_NS, exchange, NULL};
