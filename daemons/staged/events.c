/*
 *   put KEY VERSION RECORD          a piece is in the index
 *   store KEY VERSION RECORD        its node is to write it to the volume
 *   forget KEY FIRST LAST UNTIL     versions have been deleted
 *   keep KEY COUNT                  a variable's retention has changed
 *   sync ID, backup ID              see roll_call.c
 */
#include "daemons/staged/events.h"

#include "daemons/staged/habits.h"
#include "daemons/staged/index.h"
#include "daemons/staged/publisher.h"
#include "daemons/staged/roll_call.h"
#include "daemons/staged/room.h"
#include "daemons/staged/waiting.h"
#include "daemons/staged/writing.h"
#include "lib/base/units.h"

#include <poll.h>

#define WORKERS 4
#define PAUSE_MS 200

static void
store_piece(gpointer item, gpointer unused)
{
    g_autoptr(GError) error = NULL;

    LOCK_STAGED();
    if (!room_store(item, &error))
        g_warning("another node waits in vain: %s", error->message);
    piece_unref(item);
}

static void
on_store(const struct key *key, uint64_t version, const struct record *record)
{
    static GThreadPool *pool;
    g_autoptr(GPtrArray) pieces =
        catalog_search(catalog_version(catalog_find(key), version), &record->box);

    if (!pool)
        pool = g_thread_pool_new(store_piece, NULL, WORKERS, FALSE, NULL);
    for (guint i = 0; i < pieces->len; i++) {
        struct piece *piece = pieces->pdata[i];

        if (piece->record.stamp == record->stamp && !piece->is_stored) {
            if (!piece->is_storing)
                g_thread_pool_push(pool, piece_ref(piece), NULL);
            return;
        }
    }
    publish_removal(key, version, record, false); /* the index is out of date */
}

static void
on_piece(const char *verb, const struct key *key, uint64_t version, const struct record *record)
{
    LOCK_STAGED();
    if (strcmp(verb, "store") == 0 && record->node == staged.node)
        on_store(key, version, record);
    if (strcmp(verb, "put") != 0 || record->node == staged.node)
        return;
    supersede(key, version, record);
    waiters_wake(key, version, &record->box);
    habits_note_put(key, version, &record->box);
}

static void
on_change(const char *verb, const struct key *key, uint64_t number, const char *rest)
{
    uint64_t last;
    uint64_t until_ns;

    LOCK_STAGED();
    if (strcmp(verb, "keep") == 0 && catalog_find(key))
        catalog_find(key)->traits.keep = number;
    else if (strcmp(verb, "forget") == 0 &&
             sw_parse_field(sw_parse_field(rest, UINT64_MAX, &last), UINT64_MAX, &until_ns))
        catalog_forget(key, number, last, until_ns);
}

static void
handle(const char *event)
{
    g_auto(GStrv) words = g_strsplit(event, " ", 3);
    struct record record;
    struct key key = {""};
    uint64_t number;
    uint32_t group;

    if (g_strv_length(words) == 2)
        roll_call_answer(event);
    if (g_strv_length(words) < 3 || !key_split(words[1], &group, NULL))
        return;
    g_strlcpy(key.text, words[1], sizeof(key.text));

    const char *rest =
        sw_parse_field(event + strlen(words[0]) + 1 + strlen(words[1]), UINT64_MAX, &number);
    if (rest && *rest && record_parse(rest + 1, &record))
        on_piece(words[0], &key, number, &record);
    else if (rest)
        on_change(words[0], &key, number, rest);
}

static void
listen_to(redisContext *redis)
{
    while (!staged.stopping) {
        g_autoptr(redisReply) reply = NULL;

        if (redisGetReplyFromReader(redis, (void **)&reply) != REDIS_OK)
            return;
        if (reply && reply->elements == 3 && reply->element[2]->str)
            handle(reply->element[2]->str);
        if (!reply && poll(&(struct pollfd){redis->fd, POLLIN}, 1, PAUSE_MS) > 0 &&
            redisBufferRead(redis) != REDIS_OK)
            return;
    }
}

gpointer
events_main(gpointer unused)
{
    while (!staged.stopping) {
        g_autoptr(redisContext) redis = sw_redis_connect(&staged.config, NULL);
        g_autoptr(redisReply) reply =
            redis ? sw_redis_command(redis, "SUBSCRIBE %sevents", index_prefix()) : NULL;

        if (reply && redisEnableKeepAlive(redis) == REDIS_OK)
            listen_to(redis);
        else
            (void)poll(NULL, 0, PAUSE_MS);
    }
    return NULL;
}
