#include "lib/program/redis_cluster.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisReader, redisReaderFree)

/* The reader's member is for its user, and the context of hiredis 0.14 has none. */
void
sw_redis_cluster_mark(redisContext *redis)
{
    redis->reader->privdata = redis;
}

static bool
is_marked(const redisContext *redis)
{
    return redis->reader->privdata == redis;
}

/* Of the commands that Spillway uses, only these take more than one key. */
static bool
is_key(const redisReply *words, size_t position)
{
    const char *name = words->element[0]->str;

    return (position == 1 || strcmp(name, "UNLINK") == 0 || strcmp(name, "DEL") == 0) &&
           g_str_has_prefix(words->element[position]->str, SW_REDIS_PREFIX);
}

/* A command has the form of a reply that is an array of strings. */
static bool
append_tagged(redisContext *redis, const char *command, size_t length)
{
    g_autoptr(redisReader) reader = redisReaderCreate();
    g_autoptr(redisReply) words = NULL;

    if (!reader || redisReaderFeed(reader, command, length) != REDIS_OK ||
        redisReaderGetReply(reader, (void **)&words) != REDIS_OK || !words)
        return false;

    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autofree const char **texts = g_new(const char *, words->elements);
    g_autofree size_t *lengths = g_new(size_t, words->elements);
    for (size_t i = 0; i < words->elements; i++) {
        texts[i] = words->element[i]->str;
        lengths[i] = words->element[i]->len;
        if (!is_key(words, i))
            continue;

        char *key = g_strconcat(SW_REDIS_CLUSTER_PREFIX, texts[i] + strlen(SW_REDIS_PREFIX), NULL);
        g_ptr_array_add(keys, key);
        texts[i] = key;
        lengths[i] = strlen(key);
    }
    return redisAppendCommandArgv(redis, (int)words->elements, texts, lengths) == REDIS_OK;
}

bool
sw_redis_cluster_append(redisContext *redis, const char *command, size_t length)
{
    return is_marked(redis) ? append_tagged(redis, command, length)
                            : redisAppendFormattedCommand(redis, command, length) == REDIS_OK;
}

void
sw_redis_cluster_note_error(redisContext *redis, const char *text)
{
    if (!is_marked(redis))
        return;
    redis->err = REDIS_ERR_OTHER;
    g_strlcpy(redis->errstr, text, sizeof(redis->errstr));
}
