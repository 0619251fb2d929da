#include "daemons/spillwayd/buffer/redis_index.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/program/foreach.h"
#include "lib/program/redis.h"

#include <inttypes.h>

#define INTERVAL_NS (250 * SW_MILLISECOND_NS)
#define BATCH_FILES 2000
#define PERIODS_KEPT 48

static char *
key_prefix(const struct brick *brick)
{
    return g_strdup_printf(SW_REDIS_BRICK, brick->self.volume, brick->self.brick_id);
}

static char *
location_of(const struct entry *entry)
{
    return g_strdup_printf("%s %" PRIu64 " %016" PRIx64, sw_state_name(entry->state), entry->size,
                           entry->copy_id);
}

static void
queue_file(struct sw_redis_batch *batch, const struct index *index, struct sw_gfid gfid)
{
    const struct entry *entry = index_find(index, gfid);
    struct sw_gfid_text name = sw_gfid_text(gfid);

    if (entry) {
        g_autofree char *location = location_of(entry);
        sw_redis_batch_add(batch, "HSET %s:files %s %s", batch->prefix, name.text, location);
    } else {
        sw_redis_batch_add(batch, "HDEL %s:files %s", batch->prefix, name.text);
    }
    if (entry && entry->state == SW_CLEAN)
        sw_redis_batch_add(batch, "ZADD %s:cold %lld %s", batch->prefix,
                           (long long)(entry->heat.used_ns / SW_SECOND_NS), name.text);
    else
        sw_redis_batch_add(batch, "ZREM %s:cold %s", batch->prefix, name.text);
}

static void
queue_counters(struct sw_redis_batch *batch, const struct totals *now, const struct totals *sent,
               uint64_t period_ns)
{
    const struct {
        const char *name;
        uint64_t bytes;
    } counters[] = {
        {"written_bytes", now->written - sent->written},
        {"direct_bytes", now->direct - sent->direct},
        {"demoted_bytes", now->demoted - sent->demoted},
        {"freed_bytes", now->freed - sent->freed},
    };
    uint64_t seconds = period_ns / SW_SECOND_NS;
    unsigned long long start = sw_round_down(sw_unix_ns() / SW_SECOND_NS, seconds);
    unsigned before = batch->commands;

    for (size_t i = 0; i < SW_COUNT(counters); i++) {
        if (counters[i].bytes > 0)
            sw_redis_batch_add(batch, "HINCRBY %s:period:%llu %s %llu", batch->prefix, start,
                               counters[i].name, (unsigned long long)counters[i].bytes);
    }
    if (batch->commands > before)
        sw_redis_batch_add(batch, "EXPIRE %s:period:%llu %llu", batch->prefix, start,
                           (unsigned long long)seconds * PERIODS_KEPT);
}

static void
note_changed(gpointer gfid, gpointer entry, gpointer changed)
{
    gfid_set_add(changed, *(struct sw_gfid *)gfid);
}

/* Returns whether more files are waiting. */
static bool
queue_files(struct sw_redis_batch *batch, struct index *index, bool is_in_sync)
{
    GHashTableIter iterator;
    gpointer gfid;

    if (!is_in_sync || !index->changed) {
        sw_redis_batch_add(batch, "UNLINK %s:files %s:cold", batch->prefix, batch->prefix);
        g_clear_pointer(&index->changed, g_hash_table_unref);
        index->changed = gfid_set_new();
        g_hash_table_foreach(index->entries, note_changed, index->changed);
    }
    g_hash_table_iter_init(&iterator, index->changed);
    for (int i = 0; i < BATCH_FILES && g_hash_table_iter_next(&iterator, &gfid, NULL); i++) {
        queue_file(batch, index, *(struct sw_gfid *)gfid);
        g_hash_table_iter_remove(&iterator);
    }
    return g_hash_table_size(index->changed) > 0;
}

static bool
__publish(redisContext *redis, struct brick *brick, bool *more)
{
    g_autofree char *prefix = key_prefix(brick);
    g_autoptr(redisReply) token = sw_redis_command(redis, "GET %s:token", prefix);
    struct sw_redis_batch batch = {redis, prefix, 0};
    if (redis->err)
        return false;

    bool is_in_sync = token && token->type == REDIS_REPLY_STRING &&
                      g_ascii_strtoull(token->str, NULL, 10) == brick->redis_index_token;
    g_mutex_lock(&brick->lock);
    struct totals totals = brick->totals;
    *more = queue_files(&batch, &brick->index, is_in_sync) || *more;
    g_mutex_unlock(&brick->lock);

    queue_counters(&batch, &totals, &brick->redis_totals, daemon_config().period_ns);
    if (batch.commands == 0)
        return true;
    brick->redis_index_token = sw_random_id();
    sw_redis_batch_add(&batch, "SET %s:token %llu", prefix,
                       (unsigned long long)brick->redis_index_token);
    if (!sw_redis_batch_send(&batch))
        return false;
    brick->redis_totals = totals;
    return true;
}

static bool
publish(redisContext *redis, struct brick *brick, bool *more)
{
    LOCK_SCOPE(&brick->redis_index_lock);
    return __publish(redis, brick, more);
}

void
redis_index_invalidate(struct brick *brick)
{
    LOCK_SCOPE(&brick->redis_index_lock);
    g_mutex_lock(&brick->lock);
    g_clear_pointer(&brick->index.changed, g_hash_table_unref);
    g_mutex_unlock(&brick->lock);
}

const struct redis_thread redis_index_thread = {INTERVAL_NS, publish, redis_index_invalidate};

/* Adds the page's gfids to `seen`. What has changed since it was published is not compared. */
static bool
page_agrees(struct brick *brick, const redisReply *page, GHashTable *seen)
{
    LOCK_SCOPE(&brick->lock);
    for (size_t i = 0; i + 1 < page->elements; i += 2) {
        const char *value = page->element[i + 1]->str;
        struct sw_gfid gfid;

        if (!value || !page->element[i]->str || !sw_gfid_parse(page->element[i]->str, &gfid))
            return false;
        const struct entry *entry = index_find(&brick->index, gfid);
        g_autofree char *location = entry ? location_of(entry) : NULL;
        if (!g_hash_table_contains(brick->index.changed, &gfid) && g_strcmp0(location, value) != 0)
            return false;
        gfid_set_add(seen, gfid);
    }
    return true;
}

static bool
has_all(struct brick *brick, GHashTable *seen)
{
    LOCK_SCOPE(&brick->lock);
    SW_FOREACH_KEY (struct sw_gfid, gfid, brick->index.entries) {
        if (!g_hash_table_contains(seen, gfid) &&
            !g_hash_table_contains(brick->index.changed, gfid))
            return false;
    }
    return true;
}

int
redis_index_compare(struct brick *brick)
{
    struct sw_config config = daemon_config();
    g_autoptr(redisContext) redis = sw_redis_connect(&config, NULL);
    g_autofree char *prefix = key_prefix(brick);
    g_autoptr(GHashTable) seen = gfid_set_new();
    char cursor[32] = "0";

    LOCK_SCOPE(&brick->redis_index_lock);
    for (bool more = true; more;) {
        more = false;
        if (!redis || !__publish(redis, brick, &more))
            return !redis || redis->err ? -ENOTCONN : -EBADMSG;
    }
    do {
        g_autoptr(redisReply) reply =
            sw_redis_command(redis, "HSCAN %s:files %s COUNT %d", prefix, cursor, BATCH_FILES);

        if (!reply || reply->elements != 2 || !reply->element[0]->str ||
            !page_agrees(brick, reply->element[1], seen))
            return redis->err ? -ENOTCONN : -EBADMSG;
        g_strlcpy(cursor, reply->element[0]->str, sizeof(cursor));
    } while (strcmp(cursor, "0") != 0);
    return has_all(brick, seen) ? 0 : -EBADMSG;
}
