/*
 *   put KEY VERSION RECORD          a piece is in the index
 *   store KEY VERSION RECORD        asks the piece's node to spill it
 *   forget KEY FIRST LAST UNTIL     versions have been deleted
 *   keep KEY                        a variable's retention has changed
 *   sync ID, backup ID              see barrier.c
 *   flush NODE NUMBER               a node checks that it has handled all earlier events
 *
 * Redis keeps no event for a node that is not subscribed, so that node catches up from the volume.
 */
#include "daemons/staging/index/index.h"

#include "daemons/staging/cleanup/cleanup.h"
#include "daemons/staging/search/search.h"
#include "daemons/staging/volume/volume.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#define PAUSE_MS 200
#define CATCH_UP_NS (2 * SW_SECOND_NS)      /* between reads of the volume, while unsubscribed */
#define CLOCK_SLACK_NS (600 * SW_SECOND_NS) /* also covers a dead connection going unnoticed */

static GCond flushed; /* these are under broker.lock */
static uint64_t last_flush;
static bool is_subscribed;

static uint64_t missed_since_ns; /* a Unix time, or 0 if this node has caught up */
static uint64_t next_catch_up_ns;
static uint64_t next_secret_check_ns;

static void
on_piece(const char *verb, const struct key *key, uint64_t version,
         const struct piece_record *record)
{
    LOCK_SCOPE(&broker.lock);
    if (strcmp(verb, "store") == 0 && record->node == broker.node &&
        !spill_in_background(key, version, record))
        publisher_remove(key, version, record); /* the index is out of date */
    if (strcmp(verb, "put") != 0 || record->node == broker.node)
        return;

    struct variable *variable = piece_table_find(key);
    if (variable && variable->metadata.writer == broker.node && record->node != 0)
        variable->metadata.writer = SEVERAL_WRITERS;
    broker_observe_timestamp(record->timestamp);
    overwritten_free_memory(key, version, record);
    waiters_wake(key, version, &record->box);
    prefetch_note_put(key, version, &record->box);
}

static void
on_flush(const char *text)
{
    uint64_t number;

    LOCK_SCOPE(&broker.lock);
    if (g_str_has_prefix(text, broker.node_text) &&
        sw_parse_field(text + strlen(broker.node_text), UINT64_MAX, &number)) {
        last_flush = sw_max(last_flush, number);
        g_cond_broadcast(&flushed);
    }
}

void
events_flush(uint64_t deadline_ns)
{
    static _Atomic uint64_t count;
    uint64_t number = ++count;
    g_autofree char *event = g_strdup_printf("flush %s %" PRIu64, broker.node_text, number);

    if (!index_send_event(event))
        return;
    LOCK_SCOPE(&broker.lock);
    while (is_subscribed && last_flush < number &&
           g_cond_wait_until(&flushed, &broker.lock, (gint64)(deadline_ns / 1000)))
        continue;
}

/* Reads the metadata of a known variable again. False if the volume fails. */
static bool
reload_if_known(const struct key *key)
{
    struct metadata metadata;

    return !lookup_cached_variable(key, &metadata) ||
           ignore_missing(lookup_reload_variable(key, &metadata)) == 0;
}

static void
on_deletion(const struct deletion *deletion)
{
    struct metadata metadata;

    g_mutex_lock(&broker.lock);
    broker_observe_timestamp(deletion->until_ns);
    piece_table_delete(deletion, NULL);
    g_mutex_unlock(&broker.lock);

    /* Pieces put here after the whole variable was deleted create it again. */
    if (deletion->last == SPILLWAY_ALL_VERSIONS &&
        lookup_cached_variable(&deletion->key, &metadata)) {
        metadata.writer = broker.node;
        (void)lookup_claim_variable(&deletion->key, &metadata, false, &metadata, NULL);
    }
}

static gboolean
mark_overlapped(gpointer version, gpointer same, gpointer unused)
{
    ((struct version *)version)->may_be_overlapped = true;
    return FALSE;
}

static GArray *
known_keys(void)
{
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(struct key));

    LOCK_SCOPE(&broker.lock);
    g_autoptr(GList) variables = piece_table_variables();
    for (const GList *item = variables; item; item = item->next)
        g_array_append_vals(keys, &((const struct variable *)item->data)->key, 1);
    return keys;
}

/* Applies what this node may have missed since the Unix time. False if the volume fails. */
static bool
catch_up_since(uint64_t since_ns)
{
    g_autoptr(GArray) deletions = deletions_since(sw_sub_sat(since_ns, CLOCK_SLACK_NS));
    bool is_done = deletions != NULL;

    for (guint i = 0; deletions && i < deletions->len; i++) {
        const struct deletion *deletion = &g_array_index(deletions, struct deletion, i);

        /* This node may have published the deleted pieces again, so they leave the index too. */
        LOCK_SCOPE(&broker.lock);
        broker_observe_timestamp(deletion->until_ns);
        piece_table_delete(deletion, publisher_remove_piece);
    }

    g_autoptr(GArray) keys = known_keys();
    for (guint i = 0; is_done && i < keys->len; i++) {
        const struct key *key = &g_array_index(keys, struct key, i);

        is_done = reload_if_known(key);
        LOCK_SCOPE(&broker.lock);
        const struct variable *variable = piece_table_find(key);
        if (is_done && variable && variable->metadata.writer != broker.node) {
            g_tree_foreach(variable->versions, mark_overlapped, NULL);
            retention_apply(variable);
        }
    }
    return is_done;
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
    struct piece_record record;
    struct key key;
    uint64_t version;
    const char *after_key = key_parse(arguments, &key);
    const char *after_version = sw_parse_field(after_key, UINT64_MAX, &version);

    if (strcmp(verb, "sync") == 0 || strcmp(verb, "backup") == 0)
        barrier_answer(event);
    else if (strcmp(verb, "flush") == 0)
        on_flush(arguments);
    else if (strcmp(verb, "forget") == 0 && deletions_parse(arguments, &deletion))
        on_deletion(&deletion);
    else if (strcmp(verb, "keep") == 0 && after_key && !reload_if_known(&key))
        note_missed();
    else if (after_version && *after_version && index_parse_record(after_version + 1, &record))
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
    while (!broker.stopping) {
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
    LOCK_SCOPE(&broker.lock);
    is_subscribed = value;
    g_cond_broadcast(&flushed);
}

/*
 * A subscriber sends nothing, so only keep-alive probes tell it that the server has vanished. A
 * Unix socket cannot have them, and needs none.
 */
static bool
enable_keep_alive(redisContext *redis)
{
    int family = AF_UNSPEC;

    (void)getsockopt(redis->fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    return family == AF_UNIX || redisEnableKeepAlive(redis) == REDIS_OK;
}

gpointer
events_main(gpointer unused)
{
    struct sw_redis_link redis_link = {0};

    note_missed();
    while (!broker.stopping) {
        redisContext *redis = sw_redis_link_get(&redis_link, &broker.config, NULL);
        g_autoptr(redisReply) reply =
            redis ? sw_redis_command(redis, "SUBSCRIBE %sevents", index_prefix()) : NULL;

        if (reply && enable_keep_alive(redis)) {
            set_subscribed(true);
            listen_to(redis);
            set_subscribed(false);
        } else {
            catch_up_if_due();
            (void)poll(NULL, 0, PAUSE_MS);
        }
        sw_redis_link_reset(&redis_link);
    }
    return NULL;
}
