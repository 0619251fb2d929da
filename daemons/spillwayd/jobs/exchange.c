#include "daemons/spillwayd/jobs/exchange.h"

#include "lib/base/hex.h"
#include "lib/policy/turns.h"

#include <inttypes.h>

#define TICKET_INTERVAL_NS (25 * SW_MILLISECOND_NS)
#define DIGEST_INTERVAL_NS (150 * SW_MILLISECOND_NS)
#define RENEWAL_INTERVAL_NS (60 * SW_SECOND_NS)
#define ALIVE_NS (10 * SW_SECOND_NS)
#define LIFE_SECONDS (7 * 86400) /* of the keys of a brick that has gone */

struct heartbeat {
    uint64_t brick;
    uint64_t sent_ns;
    uint64_t known_ns;
    uint64_t revision;
};

static uint64_t
number_in(const redisReply *reply, guint base)
{
    return reply->type == REDIS_REPLY_STRING ? g_ascii_strtoull(reply->str, NULL, base) : 0;
}

static bool
has_ticket(const struct sw_schedule_request *word, const struct sw_burst *burst)
{
    for (uint32_t i = 0; i < word->count; i++) {
        if (word->tickets[i].job == sw_job_id(burst->job) &&
            word->tickets[i].began_ns == burst->began_ns)
            return true;
    }
    return false;
}

/* A ticket stays the same throughout its burst, so only a new burst is in a hurry. */
static bool
lacks_ticket(struct brick *brick)
{
    LOCK_SCOPE(&brick->lock);
    for (uint32_t i = 0; i < brick->queues.count; i++) {
        if (brick->queues.bursts[i].writing && !has_ticket(&brick->word, &brick->queues.bursts[i]))
            return true;
    }
    return false;
}

static bool
trade_tickets(redisContext *redis, struct brick *brick)
{
    const int life_ms = SW_BURST_GAP_NS / SW_MILLISECOND_NS;
    const char *volume = brick->self.volume;
    struct sw_ticket tickets[SW_MAX_BURSTS];
    struct sw_batch batch = {.redis = redis};
    uint32_t count = 0;

    g_mutex_lock(&brick->lock);
    for (uint32_t i = 0; i < brick->queues.count; i++) {
        const struct sw_burst *burst = &brick->queues.bursts[i];
        struct sw_id_text job = sw_id_text(sw_job_id(burst->job));
        if (!burst->writing)
            continue;

        sw_batch_add(&batch, "SET " SW_REDIS_TICKET " %llu NX PX %d", volume, job.text,
                     (unsigned long long)burst->ticket_ns, life_ms);
        sw_batch_add(&batch, "PEXPIRE " SW_REDIS_TICKET " %d", volume, job.text, life_ms);
        sw_batch_add(&batch, "GET " SW_REDIS_TICKET, volume, job.text);
        tickets[count++] =
            (struct sw_ticket){sw_job_id(burst->job), burst->began_ns, burst->ticket_ns};
    }
    g_mutex_unlock(&brick->lock);

    for (uint32_t i = 0; i < 3 * count; i++) {
        g_autoptr(redisReply) reply = sw_batch_next(&batch);
        if (!reply)
            return false;
        if (i % 3 == 2 && number_in(reply, 10))
            tickets[i / 3].ticket_ns = sw_min(number_in(reply, 10), INT64_MAX);
    }
    LOCK_SCOPE(&brick->lock);
    memcpy(brick->word.tickets, tickets, count * sizeof(*tickets));
    brick->word.count = count;
    return true;
}

static int
latest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct heartbeat *)b)->sent_ns, ((const struct heartbeat *)a)->sent_ns);
}

/* The other bricks', latest first. *own_revision stays 0 if ours is missing. */
static GArray *
read_heartbeats(redisContext *redis, const struct brick *brick, uint64_t *own_revision)
{
    g_autoptr(redisReply) all =
        sw_redis_command(redis, "HGETALL " SW_REDIS_BRICKS, brick->self.volume);
    if (!all)
        return NULL;

    GArray *beats = g_array_new(FALSE, FALSE, sizeof(struct heartbeat));
    for (size_t i = 0; i + 1 < all->elements; i += 2) {
        g_auto(GStrv) words = g_strsplit(all->element[i + 1]->str, " ", 4);
        if (g_strv_length(words) != 3)
            continue;

        struct heartbeat beat = {
            number_in(all->element[i], 16), g_ascii_strtoull(words[0], NULL, 10),
            g_ascii_strtoull(words[1], NULL, 10), g_ascii_strtoull(words[2], NULL, 16)};
        if (beat.brick == brick->self.brick_id)
            *own_revision = beat.revision;
        else
            g_array_append_val(beats, beat);
    }
    g_array_sort(beats, latest_first);
    return beats;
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
queue_digests(struct sw_batch *batch, struct roster *roster)
{
    GHashTableIter iterator;
    gpointer item;

    g_hash_table_iter_init(&iterator, roster->published);
    while (g_hash_table_iter_next(&iterator, &item, NULL)) {
        uint64_t id = *(uint64_t *)item;
        const struct job *job = roster_find(roster, id);

        if (!job || !job->digest) {
            sw_batch_add(batch, "HDEL %s:revisions %s", batch->prefix, sw_id_text(id).text);
            sw_batch_add(batch, "HDEL %s:jobs %s", batch->prefix, sw_id_text(id).text);
            g_hash_table_iter_remove(&iterator);
        }
    }
    g_hash_table_iter_init(&iterator, roster->jobs);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        const struct job *job = item;

        if (job->digest && !has_id(roster->published, job->id, job->revision)) {
            sw_batch_add(batch, "HSET %s:jobs %s %s", batch->prefix, sw_id_text(job->id).text,
                         job->digest);
            sw_batch_add(batch, "HSET %s:revisions %s %s", batch->prefix, sw_id_text(job->id).text,
                         sw_id_text(job->revision).text);
            set_id(roster->published, job->id, job->revision);
        }
    }
}

static bool
publish(redisContext *redis, struct brick *brick, uint64_t revision_found)
{
    g_autofree char *prefix = liaison_prefix(brick, brick->self.brick_id);
    struct roster *roster = &brick->roster;
    struct sw_batch batch = {redis, prefix, 0};

    sw_batch_add(&batch, "MULTI");
    g_mutex_lock(&brick->lock);
    if (revision_found == 0 || revision_found != roster->revision) {
        sw_batch_add(&batch, "UNLINK %s:jobs %s:revisions", prefix, prefix);
        g_hash_table_remove_all(roster->published);
    }
    queue_digests(&batch, roster);
    bool changed = batch.commands > 1;
    roster->revision = changed ? sw_random_id() : roster->revision;
    g_autofree char *beat = g_strdup_printf("%" PRIu64 " %" PRIu64 " %016" PRIx64, sw_unix_ns(),
                                            roster->known_ns, roster->revision);
    g_mutex_unlock(&brick->lock);

    sw_batch_add(&batch, "HSET " SW_REDIS_BRICKS " %s %s", brick->self.volume,
                 sw_id_text(brick->self.brick_id).text, beat);
    if (changed || sw_now_ns() - roster->renewed_ns >= RENEWAL_INTERVAL_NS) {
        sw_batch_add(&batch, "EXPIRE %s:jobs %d", prefix, LIFE_SECONDS);
        sw_batch_add(&batch, "EXPIRE %s:revisions %d", prefix, LIFE_SECONDS);
        roster->renewed_ns = sw_now_ns();
    }
    sw_batch_add(&batch, "EXEC");
    return sw_batch_send(&batch);
}

/* With the lock: forgets the peer's digests, but for those in `kept`. */
static void
drop_digests(struct roster *roster, struct peer *peer, GHashTable *kept)
{
    GHashTableIter iterator;
    gpointer id;

    g_hash_table_iter_init(&iterator, peer->revisions);
    while (g_hash_table_iter_next(&iterator, &id, NULL)) {
        if (kept && g_hash_table_contains(kept, id))
            continue;

        struct job *job = roster_find(roster, *(uint64_t *)id);
        if (job)
            job_touch(job);
        g_hash_table_remove(peer->digests, id);
        g_hash_table_iter_remove(&iterator);
    }
}

/* `changed` has a job's id and then its revision, for each digest. */
static bool
read_digests(redisContext *redis, struct brick *brick, struct peer *peer, const GPtrArray *changed,
             bool *whole)
{
    g_autofree char *prefix = liaison_prefix(brick, peer->id);
    g_autofree char *key = g_strconcat(prefix, ":jobs", NULL);
    g_autofree const char **words = g_new(const char *, 2 + changed->len / 2);
    int count = 0;

    words[count++] = "HMGET";
    words[count++] = key;
    for (guint i = 0; i < changed->len; i += 2)
        words[count++] = ((const redisReply *)changed->pdata[i])->str;
    g_autoptr(redisReply) texts = redisCommandArgv(redis, count, words, NULL);
    if (!texts || texts->type != REDIS_REPLY_ARRAY || texts->elements != changed->len / 2)
        return false;

    for (size_t i = 0; i < texts->elements; i++) {
        const redisReply *text = texts->element[i];
        struct digest *digest = text->type == REDIS_REPLY_STRING ? digest_parse(text->str) : NULL;
        uint64_t id = number_in(changed->pdata[2 * i], 16);

        *whole = *whole && digest;
        if (!digest)
            continue;
        LOCK_SCOPE(&brick->lock);
        job_touch(roster_job(&brick->roster, brick->self.brick, digest->job));
        g_hash_table_replace(peer->digests, g_memdup2(&id, sizeof(id)), digest);
        set_id(peer->revisions, id, number_in(changed->pdata[2 * i + 1], 16));
    }
    return true;
}

/*
 * Only this thread changes peers, so it may read them without the lock. *whole becomes false if a
 * digest is missing or unreadable: what that brick holds is then not known.
 */
static bool
read_peer(redisContext *redis, struct brick *brick, struct peer *peer, bool *whole)
{
    g_autofree char *prefix = liaison_prefix(brick, peer->id);
    g_autoptr(redisReply) listed = sw_redis_command(redis, "HGETALL %s:revisions", prefix);
    if (!listed)
        return false;

    g_autofree uint64_t *ids = g_new(uint64_t, listed->elements / 2 + 1);
    g_autoptr(GHashTable) kept = id_table_new(NULL, NULL);
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (size_t i = 0; i < listed->elements / 2; i++) {
        redisReply **pair = &listed->element[2 * i];
        if (pair[0]->type != REDIS_REPLY_STRING)
            return false;

        ids[i] = number_in(pair[0], 16);
        g_hash_table_add(kept, &ids[i]);
        if (!has_id(peer->revisions, ids[i], number_in(pair[1], 16))) {
            g_ptr_array_add(changed, pair[0]);
            g_ptr_array_add(changed, pair[1]);
        }
    }
    if (changed->len > 0 && !read_digests(redis, brick, peer, changed, whole))
        return false;
    LOCK_SCOPE(&brick->lock);
    drop_digests(&brick->roster, peer, kept);
    return true;
}

/* A brick that was wiped or replaced leaves a heartbeat behind: the volume has the latest ones. */
static bool
read_peers(redisContext *redis, struct brick *brick, const GArray *beats)
{
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    struct roster *roster = &brick->roster;
    GHashTableIter iterator;
    gpointer item;

    g_mutex_lock(&brick->lock);
    uint64_t others = sw_less(brick->stats.brick_count, 1);
    g_mutex_unlock(&brick->lock);

    uint64_t known_ns = beats->len >= others ? NEVER_NS : 0;
    for (guint i = 0; i < beats->len; i++) {
        const struct heartbeat *beat = &g_array_index(beats, struct heartbeat, i);
        bool whole = true;
        if (i >= others && sw_less(sw_unix_ns(), beat->sent_ns) > ALIVE_NS)
            break;

        g_mutex_lock(&brick->lock);
        struct peer *peer = roster_peer(roster, beat->brick);
        g_mutex_unlock(&brick->lock);
        if (peer->revision != beat->revision && !read_peer(redis, brick, peer, &whole))
            return false;
        peer->revision = whole ? beat->revision : 0;
        known_ns = sw_min(known_ns, whole ? beat->known_ns : 0);
        g_hash_table_add(members, peer);
    }

    LOCK_SCOPE(&brick->lock);
    roster->peers_known_ns = known_ns;
    g_hash_table_iter_init(&iterator, roster->peers);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        if (!g_hash_table_contains(members, item)) {
            drop_digests(roster, item, NULL);
            g_hash_table_iter_remove(&iterator);
        }
    }
    return true;
}

static bool
exchange(redisContext *redis, struct brick *brick, bool *more)
{
    uint64_t revision = 0;

    if (sw_now_ns() - brick->roster.exchanged_ns < DIGEST_INTERVAL_NS)
        return !lacks_ticket(brick) || trade_tickets(redis, brick);
    if (!trade_tickets(redis, brick))
        return false;
    brick->roster.exchanged_ns = sw_now_ns();

    /* Heartbeats before digests, so that the digests are at least as current as those say. */
    g_autoptr(GArray) beats = read_heartbeats(redis, brick, &revision);
    return beats && publish(redis, brick, revision) && read_peers(redis, brick, beats);
}

const struct liaison exchange_liaison = {TICKET_INTERVAL_NS, exchange, NULL};
