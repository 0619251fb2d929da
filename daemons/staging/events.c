/*
 *   put KEY VERSION RECORD          a piece is in the index
 *   store KEY VERSION RECORD        its node is to write it to the volume
 *   forget KEY FIRST LAST UNTIL     versions have been deleted
 *   keep KEY                        a variable's retention has changed
 *   sync ID, backup ID              see roll_call.c
 *   flush NODE NUMBER               a node checks that it has handled all earlier events
 *
 * Redis keeps no event for a node that is not subscribed, so that node catches up from the volume.
 */
#include "daemons/staging/events.h"

#include "daemons/staging/barrier.h"
#include "daemons/staging/catch_up.h"
#include "daemons/staging/index.h"
#include "daemons/staging/prefetch.h"
#include "daemons/staging/publisher.h"
#include "daemons/staging/put.h"
#include "daemons/staging/spill.h"
#include "daemons/staging/waiters.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <poll.h>

#define WORKERS 4
#define PAUSE_MS 200
#define CATCH_UP_NS (2 * SW_SECOND_NS) /* between looks at the volume, while events are missed */

static GCond flushed; /* these are under staged.lock */
static uint64_t last_flush;
static bool is_subscribed;

static uint64_t missed_since_ns; /* a Unix time, or 0 if this node has caught up */
static uint64_t next_catch_up_ns;
static uint64_t next_secret_check_ns;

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
    publish_removal(key, version, record); /* the index is out of date */
}

static void
on_piece(const char *verb, const struct key *key, uint64_t version, const struct record *record)
{
    LOCK_STAGED();
    if (strcmp(verb, "store") == 0 && record->node == staged.node)
        on_store(key, version, record);
    if (strcmp(verb, "put") != 0 || record->node == staged.node)
        return;

    struct variable *variable = catalog_find(key);
    if (variable && variable->traits.writer == staged.node && record->node != 0)
        variable->traits.writer = SEVERAL_WRITERS;
    stamp_observe(record->stamp);
    supersede(key, version, record);
    waiters_wake(key, version, &record->box);
    habits_note_put(key, version, &record->box);
}

static void
on_flush(const char *text)
{
    uint64_t number;

    LOCK_STAGED();
    if (g_str_has_prefix(text, staged.node_text) &&
        sw_parse_field(text + strlen(staged.node_text), UINT64_MAX, &number)) {
        last_flush = sw_max(last_flush, number);
        g_cond_broadcast(&flushed);
    }
}

void
events_flush(uint64_t deadline_ns)
{
    static _Atomic uint64_t count;
    uint64_t number = ++count;
    g_autofree char *event = g_strdup_printf("flush %s %" PRIu64, staged.node_text, number);

    if (!index_send(event))
        return;
    LOCK_STAGED();
    while (is_subscribed && last_flush < number &&
           g_cond_wait_until(&flushed, &staged.lock, (gint64)(deadline_ns / 1000)))
        continue;
}

static void
note_missed(void)
{
    if (missed_since_ns == 0)
        missed_since_ns = sw_unix_ns();
}

static void
handle(const char *event)
{
    g_autofree char *verb = g_strndup(event, strcspn(event, " "));
    const char *arguments = event + strlen(verb) + (event[strlen(verb)] != '\0');
    struct deletion deletion;
    struct record record;
    struct key key;
    uint64_t version;
    const char *after_key = key_parse(arguments, &key);
    const char *after_version = sw_parse_field(after_key, UINT64_MAX, &version);

    if (strcmp(verb, "sync") == 0 || strcmp(verb, "backup") == 0)
        roll_call_answer(event);
    else if (strcmp(verb, "flush") == 0)
        on_flush(arguments);
    else if (strcmp(verb, "forget") == 0 && deletion_parse(arguments, &deletion))
        catch_up_on_deletion(&deletion);
    else if (strcmp(verb, "keep") == 0 && after_key && !catch_up_on_variable(&key))
        note_missed();
    else if (after_version && *after_version && record_parse(after_version + 1, &record))
        on_piece(verb, &key, version, &record);
}

/* The secret changes when staging/ is replaced, as from a backup. */
static void
receive(const char *message)
{
    const char *event = index_verify_event(message);

    if (!event && sw_now_ns() >= next_secret_check_ns) {
        next_secret_check_ns = sw_now_ns() + SW_SECOND_NS;
        if (publisher_reload_secret())
            note_missed();
        event = index_verify_event(message);
    }
    if (event)
        handle(event);
}

/* Only this thread changes is_subscribed. */
static void
catch_up_if_due(void)
{
    uint64_t start_ns = sw_unix_ns();

    if (missed_since_ns == 0 || sw_now_ns() < next_catch_up_ns)
        return;
    if (catch_up_since(missed_since_ns))
        missed_since_ns = is_subscribed ? 0 : start_ns;
    next_catch_up_ns = sw_now_ns() + CATCH_UP_NS;
}

static void
listen_to(redisContext *redis)
{
    while (!staged.stopping) {
        g_autoptr(redisReply) reply = NULL;

        catch_up_if_due();
        if (redisGetReplyFromReader(redis, (void **)&reply) != REDIS_OK)
            return;
        if (reply && reply->elements == 3 && reply->element[2]->str)
            receive(reply->element[2]->str);
        if (!reply && poll(&(struct pollfd){redis->fd, POLLIN}, 1, PAUSE_MS) > 0 &&
            redisBufferRead(redis) != REDIS_OK)
            return;
    }
}

static void
set_subscribed(bool value)
{
    note_missed();
    next_catch_up_ns = 0;
    LOCK_STAGED();
    is_subscribed = value;
    g_cond_broadcast(&flushed);
}

gpointer
events_main(gpointer unused)
{
    note_missed();
    while (!staged.stopping) {
        g_autoptr(redisContext) redis = sw_redis_connect(&staged.config, NULL);
        g_autoptr(redisReply) reply =
            redis ? sw_redis_command(redis, "SUBSCRIBE %sevents", index_prefix()) : NULL;

        if (reply && redisEnableKeepAlive(redis) == REDIS_OK) {
            set_subscribed(true);
            listen_to(redis);
            set_subscribed(false);
        } else {
            catch_up_if_due();
            (void)poll(NULL, 0, PAUSE_MS);
        }
    }
    return NULL;
}
