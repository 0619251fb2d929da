#include "daemons/spillwayd/mirror.h"

#include "daemons/spillwayd/brick.h"
#include "lib/admin/redis.h"

#include <inttypes.h>

#define INTERVAL_NS (250 * SW_MILLISECOND_NS)
#define BATCH_FILES 2000
#define PERIODS_KEPT 48

struct batch {
    redisContext *redis;
    const char *prefix;
    unsigned commands;
};

/* Only buffers the command, so it may be called with the brick's lock. */
static void
queue(struct batch *batch, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    batch->commands += redisvAppendCommand(batch->redis, format, arguments) == REDIS_OK;
    va_end(arguments);
}

static bool
send_batch(const struct batch *batch)
{
    for (unsigned i = 0; i < batch->commands; i++) {
        g_autoptr(redisReply) reply = NULL;

        if (redisGetReply(batch->redis, (void **)&reply) != REDIS_OK ||
            reply->type == REDIS_REPLY_ERROR)
            return false;
    }
    return true;
}

static void
queue_file(struct batch *batch, const struct index *index, struct sw_gfid gfid)
{
    const struct entry *entry = index_find(index, gfid);
    struct sw_gfid_text name = sw_gfid_text(gfid);

    if (entry) {
        g_autofree char *location = g_strdup_printf(
            "%s %" PRIu64 " %016" PRIx64, sw_state_name(entry->state), entry->size, entry->copy_id);
        queue(batch, "HSET %s:files %s %s", batch->prefix, name.text, location);
    } else {
        queue(batch, "HDEL %s:files %s", batch->prefix, name.text);
    }
    if (entry && entry->state == SW_CLEAN)
        queue(batch, "ZADD %s:cold %lld %s", batch->prefix, (long long)entry->used_seconds,
              name.text);
    else
        queue(batch, "ZREM %s:cold %s", batch->prefix, name.text);
}

static void
queue_counters(struct batch *batch, const struct totals *now, const struct totals *sent,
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
    unsigned long long start = sw_round_down((uint64_t)g_get_real_time() / G_USEC_PER_SEC, seconds);
    unsigned before = batch->commands;

    for (size_t i = 0; i < SW_COUNT(counters); i++) {
        if (counters[i].bytes > 0)
            queue(batch, "HINCRBY %s:period:%llu %s %llu", batch->prefix, start, counters[i].name,
                  (unsigned long long)counters[i].bytes);
    }
    if (batch->commands > before)
        queue(batch, "EXPIRE %s:period:%llu %llu", batch->prefix, start,
              (unsigned long long)seconds * PERIODS_KEPT);
}

static void
note_changed(gpointer gfid, gpointer entry, gpointer changed)
{
    gfid_set_add(changed, *(struct sw_gfid *)gfid);
}

/* Returns whether more files are waiting. */
static bool
queue_files(struct batch *batch, struct index *index, bool in_step)
{
    GHashTableIter iterator;
    gpointer gfid;

    if (!in_step || !index->changed) {
        queue(batch, "UNLINK %s:files %s:cold", batch->prefix, batch->prefix);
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
publish(redisContext *redis, struct brick *brick, uint64_t period_ns, bool *more)
{
    g_autofree char *prefix = g_strdup_printf(SW_REDIS_PREFIX "brick:%s:%016" PRIx64,
                                              brick->self.volume, brick->self.brick_id);
    g_autoptr(redisReply) token = sw_redis_command(redis, "GET %s:token", prefix);
    struct batch batch = {redis, prefix, 0};
    if (!token)
        return false;

    bool in_step = token->type == REDIS_REPLY_STRING &&
                   g_ascii_strtoull(token->str, NULL, 10) == brick->mirror_token;
    g_mutex_lock(&brick->lock);
    struct totals totals = brick->totals;
    *more = queue_files(&batch, &brick->index, in_step) || *more;
    g_mutex_unlock(&brick->lock);

    queue_counters(&batch, &totals, &brick->mirrored, period_ns);
    if (batch.commands == 0)
        return true;
    brick->mirror_token = sw_random_id();
    queue(&batch, "SET %s:token %llu", prefix, (unsigned long long)brick->mirror_token);
    if (!send_batch(&batch))
        return false;
    brick->mirrored = totals;
    return true;
}

static void
stop_listening(gpointer item, gpointer unused)
{
    struct brick *brick = item;

    LOCK_SCOPE(&brick->lock);
    g_clear_pointer(&brick->index.changed, g_hash_table_unref);
}

gpointer
mirror_main(gpointer unused)
{
    g_autoptr(redisContext) redis = NULL;
    char address[SW_CONFIG_TEXT_SIZE] = "";
    bool warned = false;
    bool more = false;

    while (daemon_pause(more ? 0 : INTERVAL_NS)) {
        struct sw_config config = daemon_config();
        g_autoptr(GPtrArray) bricks = daemon_bricks(NULL);
        g_autoptr(GError) error = NULL;

        if (!redis || strcmp(address, config.redis) != 0) {
            g_clear_pointer(&redis, redisFree);
            g_strlcpy(address, config.redis, sizeof(address));
            redis = sw_redis_connect(&config, &error);
        }
        if (error && !warned)
            g_warning("%s; I/O and demotion go on without it", error->message);
        warned = error != NULL;

        more = false;
        for (guint i = 0; redis && i < bricks->len; i++) {
            if (!publish(redis, bricks->pdata[i], config.period_ns, &more))
                g_clear_pointer(&redis, redisFree);
        }
        if (!redis)
            g_ptr_array_foreach(bricks, stop_listening, NULL);
    }
    return NULL;
}
