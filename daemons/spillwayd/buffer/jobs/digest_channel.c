#include "daemons/spillwayd/buffer/jobs/digest_channel.h"

#include "daemons/spillwayd/buffer/id_table.h"
#include "lib/common/hex.h"
#include "lib/program/foreach.h"
#include "lib/program/signature.h"

#include <inttypes.h>

#define RENEWAL_INTERVAL_NS (60 * SW_SECOND_NS)
#define MAX_AHEAD_NS (10 * SW_SECOND_NS)
#define LIFE_SECONDS (7 * 86400) /* of the keys of a brick that has gone */
#define READ_ATTEMPTS 3          /* the sender may publish while its digests are being read */

/* The caller frees what these four return. */

char *
digest_heartbeats_key(const struct sw_hello *volume, enum digest_direction direction)
{
    return g_strdup_printf(SW_REDIS_VOLUME ":%s", volume->volume,
                           direction == DIGESTS_FROM_BRICK ? "bricks" : "merged");
}

static char *
key_prefix(const struct digest_channel *channel)
{
    return g_strdup_printf(SW_REDIS_BRICK "%s", channel->volume->volume, channel->brick_id,
                           channel->direction == DIGESTS_FROM_BRICK ? "" : ":merged");
}

static char *
context_of(const struct digest_channel *channel, const char *kind)
{
    return g_strdup_printf("%s%s %s %s", channel->direction == DIGESTS_FROM_BRICK ? "" : "merged ",
                           kind, sw_gfid_text(channel->volume->volume_id).text,
                           sw_id_text(channel->brick_id).text);
}

static char *
digest_context(const struct digest_channel *channel, uint64_t job, uint64_t revision)
{
    g_autofree char *start = context_of(channel, "digest");

    return g_strjoin(" ", start, sw_id_text(job).text, sw_id_text(revision).text, NULL);
}

static uint64_t
revision_in(GHashTable *revisions, uint64_t job)
{
    const uint64_t *found = g_hash_table_lookup(revisions, &job);

    return found ? *found : 0;
}

static void
set_revision(GHashTable *revisions, uint64_t job, uint64_t revision)
{
    id_table_put(revisions, job, g_memdup2(&revision, sizeof(revision)));
}

void
digest_sender_init(struct digest_sender *sender, struct digest_channel channel)
{
    *sender = (struct digest_sender){channel, id_table_new(g_free, g_free),
                                     id_table_new(g_free, g_free), true};
}

void
digest_sender_clear(struct digest_sender *sender)
{
    g_hash_table_unref(sender->revisions);
    g_hash_table_unref(sender->unsent);
}

void
digest_sender_start_over(struct digest_sender *sender)
{
    g_hash_table_remove_all(sender->revisions);
    g_hash_table_remove_all(sender->unsent);
    sender->starts_over = true;
}

bool
digest_sender_honour(struct digest_sender *sender, const struct heartbeat *theirs)
{
    if (!theirs->wants_resend || theirs->sent_ns == sender->honoured_ns)
        return false;
    sender->honoured_ns = theirs->sent_ns;
    digest_sender_start_over(sender);
    return true;
}

void
digest_sender_put(struct digest_sender *sender, uint64_t job, uint64_t revision, const char *text)
{
    if (revision_in(sender->revisions, job) == revision)
        return;
    set_revision(sender->revisions, job, revision);
    id_table_put(sender->unsent, job, g_strdup(text));
}

void
digest_sender_remove(struct digest_sender *sender, uint64_t job)
{
    if (g_hash_table_remove(sender->revisions, &job))
        id_table_put(sender->unsent, job, NULL);
}

static void
queue_digest(const struct digest_sender *sender, struct sw_redis_batch *batch,
             const struct sw_secret *secret, const char *prefix, uint64_t job)
{
    const char *text = g_hash_table_lookup(sender->unsent, &job);
    uint64_t revision = revision_in(sender->revisions, job);
    struct sw_id_text id = sw_id_text(job);

    if (!text) {
        sw_redis_batch_add(batch, "HDEL %s:revisions %s", prefix, id.text);
        sw_redis_batch_add(batch, "HDEL %s:jobs %s", prefix, id.text);
        return;
    }
    g_autofree char *context = digest_context(&sender->channel, job, revision);
    g_autofree char *value = sw_sign(secret, context, text);
    sw_redis_batch_add(batch, "HSET %s:jobs %s %s", prefix, id.text, value);
    sw_redis_batch_add(batch, "HSET %s:revisions %s %s", prefix, id.text,
                       sw_id_text(revision).text);
}

static void
queue_heartbeat(const struct digest_sender *sender, struct sw_redis_batch *batch,
                const struct sw_secret *secret)
{
    const struct digest_channel *channel = &sender->channel;
    g_autofree char *key = digest_heartbeats_key(channel->volume, channel->direction);
    g_autofree char *context = context_of(channel, "heartbeat");
    g_autofree char *text = heartbeat_format(&sender->last);
    g_autofree char *value = sw_sign(secret, context, text);

    sw_redis_batch_add(batch, "HSET %s %s %s", key, sw_id_text(channel->brick_id).text, value);
}

bool
digest_sender_queue(struct digest_sender *sender, struct sw_redis_batch *batch,
                    const struct sw_secret *secret, struct heartbeat heartbeat)
{
    uint64_t now_ns = sw_now_ns();
    bool has_changes = sender->starts_over || g_hash_table_size(sender->unsent) > 0;
    bool has_news = has_changes || heartbeat.all_jobs != sender->last.all_jobs ||
                    heartbeat.demoting_bricks != sender->last.demoting_bricks ||
                    heartbeat.wants_resend != sender->last.wants_resend;
    if (!has_news && now_ns - sender->sent_ns < DIGEST_HEARTBEAT_NS)
        return false;

    g_autofree char *prefix = key_prefix(&sender->channel);
    heartbeat.sent_ns = sw_unix_ns();
    heartbeat.digests = has_changes ? digest_list_hash(sender->revisions) : sender->last.digests;
    sender->last = heartbeat;
    sender->sent_ns = now_ns;

    if (has_changes)
        sw_redis_batch_add(batch, "MULTI");
    if (sender->starts_over)
        sw_redis_batch_add(batch, "UNLINK %s:jobs %s:revisions", prefix, prefix);
    /* If they are the only ones, the keys are new. */
    bool renews = g_hash_table_size(sender->unsent) >= g_hash_table_size(sender->revisions) ||
                  now_ns - sender->renewed_ns >= RENEWAL_INTERVAL_NS;
    SW_FOREACH_KEY (const uint64_t, job, sender->unsent)
        queue_digest(sender, batch, secret, prefix, *job);
    queue_heartbeat(sender, batch, secret);
    if (renews && g_hash_table_size(sender->revisions) > 0) {
        sw_redis_batch_add(batch, "EXPIRE %s:jobs %d", prefix, LIFE_SECONDS);
        sw_redis_batch_add(batch, "EXPIRE %s:revisions %d", prefix, LIFE_SECONDS);
        sender->renewed_ns = now_ns;
    }
    if (has_changes)
        sw_redis_batch_add(batch, "EXEC");
    g_hash_table_remove_all(sender->unsent);
    sender->starts_over = false;
    return has_news;
}

void
digest_receiver_init(struct digest_receiver *receiver, struct digest_channel channel)
{
    *receiver = (struct digest_receiver){channel, .revisions = id_table_new(g_free, g_free),
                                         .digests = id_table_new(g_free, digest_free),
                                         .changed = id_table_new(g_free, NULL)};
}

void
digest_receiver_clear(struct digest_receiver *receiver)
{
    g_hash_table_unref(receiver->revisions);
    g_hash_table_unref(receiver->digests);
    g_hash_table_unref(receiver->changed);
}

/* An old heartbeat is harmless, since it says how current it is. One from the future is refused. */
bool
digest_receiver_hear(struct digest_receiver *receiver, const char *value)
{
    g_autofree char *context = context_of(&receiver->channel, "heartbeat");
    struct heartbeat heartbeat;
    struct sw_secret secret;
    const char *text = sw_verify_any(&secret, context, value);

    if (!text || !heartbeat_parse(text, &heartbeat) ||
        heartbeat.sent_ns >= sw_unix_ns() + MAX_AHEAD_NS)
        return false;
    receiver->heartbeat = heartbeat;
    receiver->is_whole = receiver->is_whole &&
                         memcmp(&heartbeat.digests, &receiver->hash, sizeof(receiver->hash)) == 0;
    return true;
}

static bool
accept_digest(struct digest_receiver *receiver, uint64_t job, uint64_t revision, const char *value)
{
    g_autofree char *context = digest_context(&receiver->channel, job, revision);
    struct sw_secret secret;
    const char *text = sw_verify_any(&secret, context, value);
    struct digest *digest = text ? digest_parse(text) : NULL;

    if (!digest || sw_job_id(digest->job) != job) {
        digest_free(digest);
        return false;
    }
    id_table_put(receiver->digests, job, digest);
    id_table_put(receiver->changed, job, NULL);
    set_revision(receiver->revisions, job, revision);
    return true;
}

/*
 * Reads the digests in `listed` that have changed. The result of this and the next is 0, -ENOTCONN
 * if Redis failed, or -EBADMSG if something is missing or fails its check.
 */
static int
read_digests(struct digest_receiver *receiver, redisContext *redis, GHashTable *listed)
{
    g_autofree char *prefix = key_prefix(&receiver->channel);
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *key = g_strconcat(prefix, ":jobs", NULL);
    int rc = 0;

    SW_FOREACH_KEY (const uint64_t, job, listed) {
        if (revision_in(receiver->revisions, *job) != revision_in(listed, *job)) {
            g_array_append_vals(changed, job, 1);
            g_ptr_array_add(fields, g_strdup(sw_id_text(*job).text));
        }
    }
    if (changed->len == 0)
        return 0;
    g_autoptr(redisReply) values = sw_redis_get_fields(redis, key, fields);
    if (!values)
        return redis->err ? -ENOTCONN : -EBADMSG;

    for (guint i = 0; i < changed->len; i++) {
        uint64_t job = g_array_index(changed, uint64_t, i);

        if (!accept_digest(receiver, job, revision_in(listed, job), values->element[i]->str))
            rc = -EBADMSG;
    }
    return rc;
}

/* Reads the heartbeat again, with the list of digests that it vouches for, and then those. */
static int
read_all(struct digest_receiver *receiver, redisContext *redis)
{
    const struct digest_channel *channel = &receiver->channel;
    g_autofree char *key = digest_heartbeats_key(channel->volume, channel->direction);
    g_autofree char *prefix = key_prefix(channel);
    g_autoptr(GHashTable) listed = id_table_new(g_free, g_free);
    struct sw_redis_batch batch = {.redis = redis};

    sw_redis_batch_add(&batch, "HGET %s %s", key, sw_id_text(channel->brick_id).text);
    sw_redis_batch_add(&batch, "HGETALL %s:revisions", prefix);
    g_autoptr(redisReply) value = sw_redis_batch_next(&batch);
    g_autoptr(redisReply) list = redis->err ? NULL : sw_redis_batch_next(&batch);
    if (!value || !list)
        return redis->err ? -ENOTCONN : -EBADMSG;

    for (size_t i = 0; i + 1 < list->elements; i += 2) {
        uint64_t job;
        uint64_t revision;

        if (sw_redis_id_in(list->element[i], &job) &&
            sw_redis_id_in(list->element[i + 1], &revision))
            set_revision(listed, job, revision);
    }
    receiver->hash = digest_list_hash(listed);
    if (!digest_receiver_hear(receiver, value->str) ||
        memcmp(&receiver->hash, &receiver->heartbeat.digests, sizeof(receiver->hash)) != 0)
        return -EBADMSG;

    SW_FOREACH_KEY (const uint64_t, job, receiver->revisions) {
        if (g_hash_table_contains(listed, job))
            continue;
        id_table_put(receiver->changed, *job, NULL);
        g_hash_table_remove(receiver->digests, job);
        SW_FOREACH_REMOVE(job);
    }
    return read_digests(receiver, redis, listed);
}

bool
digest_receiver_follow(struct digest_receiver *receiver, redisContext *redis)
{
    int rc = receiver->is_whole ? 0 : -EBADMSG;

    for (int attempt = 0; rc == -EBADMSG && attempt < READ_ATTEMPTS; attempt++)
        rc = read_all(receiver, redis);
    receiver->is_whole = rc == 0;
    return rc != -ENOTCONN;
}
