#include "daemons/staging/index.h"

#include "daemons/staging/signature.h"
#include "lib/common/hex.h"
#include "daemons/staging/grid.h"

#include <inttypes.h>
#include <poll.h>

#define SLOW_RETRY_NS                                                                              \
    (10 * SW_SECOND_NS)              /* after an attempt that hung, so that clients seldom do */
#define REJOIN_NS (2 * SW_SECOND_NS) /* four heartbeats */
#define EVENT_CONTEXT "event"
#define HAS_FILES "files" /* a member of a version's levels */
#define MAX_SEARCHES 16

static GMutex lock;
static redisContext *connection;
static uint64_t retry_ns;
static bool has_hung; /* since the last connection was made */
static uint64_t settled_ns;

const char *
index_prefix(void)
{
    static char *prefix;

    if (g_once_init_enter(&prefix))
        g_once_init_leave(&prefix,
                          g_strconcat(SW_REDIS_PREFIX "staging:", staged.volume, ":2:", NULL));
    return prefix;
}

index_batch
index_begin(void)
{
    g_mutex_lock(&lock);
    /* An idle connection has something to read only if it has been closed. */
    if (connection && poll(&(struct pollfd){connection->fd, POLLIN}, 1, 0) > 0)
        g_clear_pointer(&connection, redisFree);
    if (!connection && sw_now_ns() >= retry_ns) {
        uint64_t start_ns = sw_now_ns();

        connection = sw_redis_connect(&staged.config, NULL);
        bool is_slow = sw_now_ns() - start_ns > SW_SECOND_NS;
        retry_ns = sw_now_ns() + (is_slow ? SLOW_RETRY_NS : 0);
        settled_ns = sw_now_ns() + REJOIN_NS + (has_hung ? SLOW_RETRY_NS + REJOIN_NS : 0);
        has_hung = !connection && (has_hung || is_slow);
    }
    return (index_batch){connection, index_prefix()};
}

void
index_end(index_batch *batch)
{
    if (connection && (batch->commands > 0 || connection->err))
        g_clear_pointer(&connection, redisFree);
    g_mutex_unlock(&lock);
}

void
index_unsettle(void)
{
    settled_ns = sw_max(settled_ns, sw_now_ns() + REJOIN_NS);
}

bool
index_is_settled(void)
{
    g_auto(index_batch) batch = index_begin();

    return batch.redis && sw_now_ns() >= settled_ns;
}

struct record_text
record_text(const struct record *record)
{
    struct record_text result;

    (void)sw_format(result.text, sizeof(result.text), "%016" PRIx64 " %016" PRIx64 " %s",
                    record->stamp, record->node, sw_box_text(&record->box).text);
    return result;
}

bool
record_parse(const char *text, struct record *record)
{
    char cause[SW_CAUSE_SIZE];

    text = text ? sw_id_parse(text, &record->stamp) : NULL;
    text = text && *text == ' ' ? sw_id_parse(text + 1, &record->node) : NULL;
    return text && record->stamp != 0 && sw_box_parse(text, NULL, &record->box) == 0 &&
           sw_box_check(&record->box, 1, cause) == 0;
}

/* The end of the names of a version's keys. */
struct version_text {
    char text[sizeof(struct key) + 20];
};

static struct version_text
version_text(const struct key *key, uint64_t version)
{
    struct version_text result;

    (void)sw_format(result.text, sizeof(result.text), "%s/%" PRIu64, key->text, version);
    return result;
}

static char *
member_of(const struct key *key, uint64_t version, const struct record *record)
{
    struct sw_grid_key place = sw_grid_key(&record->box);
    g_autofree char *text =
        signature_add(version_text(key, version).text, record_text(record).text);

    return g_strconcat(sw_grid_text(&place, record->box.dimensions).text, " ", text, NULL);
}

void
index_add(struct sw_batch *batch, const struct key *key, uint64_t version,
          const struct record *record)
{
    g_autofree char *member = member_of(key, version, record);

    sw_batch_add(batch, "ZADD %spieces:%s 0 %s", batch->prefix, version_text(key, version).text,
                 member);
    sw_batch_add(batch, "SADD %slevels:%s %b", batch->prefix, version_text(key, version).text,
                 member, (size_t)16);
    if (record->node == 0)
        sw_batch_add(batch, "SADD %slevels:%s " HAS_FILES, batch->prefix,
                     version_text(key, version).text);
    sw_batch_add(batch, "ZADD %sversions:%s 0 %s", batch->prefix, key->text,
                 sw_id_text(version).text);
}

void
index_remove(struct sw_batch *batch, const struct key *key, uint64_t version,
             const struct record *record)
{
    g_autofree char *member = member_of(key, version, record);

    sw_batch_add(batch, "ZREM %spieces:%s %s", batch->prefix, version_text(key, version).text,
                 member);
}

bool
index_remove_all(const struct key *key, uint64_t version, const GArray *records)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < records->len; i++)
        index_remove(&batch, key, version, &g_array_index(records, struct record, i));
    return batch.redis && sw_batch_send(&batch);
}

void
index_tell(struct sw_batch *batch, const char *event)
{
    g_autofree char *message = signature_add(EVENT_CONTEXT, event);

    sw_batch_add(batch, "PUBLISH %sevents %s", batch->prefix, message);
}

const char *
index_verify_event(const char *message)
{
    return signature_verify(EVENT_CONTEXT, message);
}

bool
index_send(const char *event)
{
    g_auto(index_batch) batch = index_begin();

    if (batch.redis)
        index_tell(&batch, event);
    return batch.redis && sw_batch_send(&batch);
}

static enum index_state
state_of(const redisReply *restored)
{
    if (!restored)
        return INDEX_UNREACHABLE;
    return g_strcmp0(restored->str, "1") == 0 ? INDEX_COMPLETE : INDEX_REBUILDING;
}

enum index_state
index_state(void)
{
    g_auto(index_batch) batch = index_begin();
    g_autoptr(redisReply) reply =
        batch.redis ? sw_redis_command(batch.redis, "GET %srestored", batch.prefix) : NULL;

    return state_of(reply);
}

void
index_request_rebuild(void)
{
    if (index_state() != INDEX_COMPLETE)
        return;

    g_auto(index_batch) batch = index_begin();
    if (batch.redis)
        freeReplyObject(sw_redis_command(batch.redis, "DEL %srestored", batch.prefix));
}

bool
index_has_files(const struct key *key, uint64_t version)
{
    g_auto(index_batch) batch = index_begin();
    g_autoptr(redisReply) reply =
        batch.redis ? sw_redis_command(batch.redis, "SISMEMBER %slevels:%s " HAS_FILES,
                                       batch.prefix, version_text(key, version).text)
                    : NULL;

    return reply && reply->integer > 0;
}

struct search {
    struct sw_batch *batch;
    const char *version;
    size_t dimensions;
};

/* A member is its key and then a space, which sorts before "!". */
static void
ask_range(const struct sw_grid_key *first, const struct sw_grid_key *last, void *context)
{
    const struct search *search = context;

    sw_batch_add(search->batch, "ZRANGEBYLEX %spieces:%s [%s (%s!", search->batch->prefix,
                 search->version, sw_grid_text(first, search->dimensions).text,
                 sw_grid_text(last, search->dimensions).text);
}

enum {
    RESTORED_REPLY,
    LEVELS_REPLY,
    FIRST_RANGE_REPLY
};

/* Returns the replies of one transaction, or NULL. *is_whole unless it has missed a new level. */
static redisReply *
ask_ranges(struct sw_batch *batch, const char *version, const struct spillway_box *box,
           bool *is_whole)
{
    g_autoptr(redisReply) levels =
        box ? sw_redis_command(batch->redis, "SMEMBERS %slevels:%s", batch->prefix, version) : NULL;
    g_autoptr(redisReply) reply = NULL;
    uint64_t level;

    if (box && !levels)
        return NULL;
    sw_batch_add(batch, "MULTI");
    sw_batch_add(batch, "GET %srestored", batch->prefix);
    sw_batch_add(batch, "SCARD %slevels:%s", batch->prefix, version);
    if (!box)
        sw_batch_add(batch, "ZRANGE %spieces:%s 0 -1", batch->prefix, version);
    for (size_t i = 0; box && i < levels->elements; i++) {
        if (levels->element[i]->str && sw_id_parse(levels->element[i]->str, &level))
            sw_grid_each_range(level, box, ask_range,
                               &(struct search){batch, version, box->dimensions});
    }
    sw_batch_add(batch, "EXEC");
    do {
        freeReplyObject(reply);
        reply = sw_batch_next(batch);
    } while (reply && batch->commands > 0);
    if (!reply || reply->elements < FIRST_RANGE_REPLY)
        return NULL;
    *is_whole = !box || reply->element[LEVELS_REPLY]->integer <= (long long)levels->elements;
    return g_steal_pointer(&reply);
}

static void
add_records(const redisReply *members, const char *version, const struct spillway_box *box,
            GArray *records)
{
    for (size_t i = 0; i < members->elements; i++) {
        const char *space = members->element[i]->str ? strchr(members->element[i]->str, ' ') : NULL;
        struct record record;

        if (space && record_parse(signature_verify(version, space + 1), &record) &&
            (!box || sw_box_overlaps(&record.box, box)))
            g_array_append_val(records, record);
    }
}

static bool
drop_dead(struct sw_batch *batch, GArray *records, guint from)
{
    g_autoptr(GHashTable) alive = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

    for (guint i = records->len; i-- > from;) {
        uint64_t node = g_array_index(records, struct record, i).node;

        if (node == 0 || node == staged.node)
            continue;
        if (!g_hash_table_contains(alive, &node)) {
            g_autoptr(redisReply) reply = sw_redis_command(batch->redis, "EXISTS %snode:%s",
                                                           batch->prefix, sw_id_text(node).text);
            if (!reply)
                return false;
            g_hash_table_insert(alive, g_memdup2(&node, sizeof(node)),
                                GINT_TO_POINTER(reply->integer > 0));
        }
        if (!g_hash_table_lookup(alive, &node))
            g_array_remove_index_fast(records, i);
    }
    return true;
}

enum index_state
index_search(const struct key *key, uint64_t version, const struct spillway_box *box,
             GArray *records)
{
    struct version_text name = version_text(key, version);
    g_auto(index_batch) batch = index_begin();
    guint from = records->len;

    /* With no box, the search needs no levels, and so always ends. */
    for (int i = 1; batch.redis; i++) {
        bool is_whole = false;
        g_autoptr(redisReply) replies =
            ask_ranges(&batch, name.text, i < MAX_SEARCHES ? box : NULL, &is_whole);

        if (!replies)
            break;
        if (!is_whole)
            continue;
        for (size_t j = FIRST_RANGE_REPLY; j < replies->elements; j++)
            add_records(replies->element[j], name.text, box, records);
        return drop_dead(&batch, records, from) ? state_of(replies->element[RESTORED_REPLY])
                                                : INDEX_UNREACHABLE;
    }
    return INDEX_UNREACHABLE;
}

static bool
list_versions(struct sw_batch *batch, const struct key *key, uint64_t first, uint64_t last,
              GArray *numbers)
{
    g_autoptr(redisReply) reply =
        batch->redis
            ? sw_redis_command(batch->redis, "ZRANGEBYLEX %sversions:%s [%s [%s", batch->prefix,
                               key->text, sw_id_text(first).text, sw_id_text(last).text)
            : NULL;
    uint64_t number;

    for (size_t i = 0; reply && i < reply->elements; i++) {
        if (reply->element[i]->str && sw_id_parse(reply->element[i]->str, &number))
            g_array_append_val(numbers, number);
    }
    return reply != NULL;
}

bool
index_versions(const struct key *key, uint64_t first, uint64_t last, GArray *numbers)
{
    g_auto(index_batch) batch = index_begin();

    return list_versions(&batch, key, first, last, numbers);
}

bool
index_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autofree char *event = g_strdup_printf("forget %s %" PRIu64 " %" PRIu64 " %" PRIu64,
                                             key->text, first, last, until_ns);
    g_auto(index_batch) batch = index_begin();

    if (!list_versions(&batch, key, first, last, numbers))
        return false;
    for (guint i = 0; i < numbers->len; i++) {
        uint64_t number = g_array_index(numbers, uint64_t, i);
        struct version_text version = version_text(key, number);

        sw_batch_add(&batch, "UNLINK %spieces:%s %slevels:%s", batch.prefix, version.text,
                     batch.prefix, version.text);
        sw_batch_add(&batch, "ZREM %sversions:%s %s", batch.prefix, key->text,
                     sw_id_text(number).text);
    }
    index_tell(&batch, event);
    return sw_batch_send(&batch);
}
