#include "daemons/staging/index/index.h"

#include "daemons/staging/search/search.h"
#include "daemons/staging/volume/volume.h"
#include "lib/common/hex.h"

#include <inttypes.h>
#include <poll.h>

#define REJOIN_NS (2 * SW_SECOND_NS)       /* four heartbeats */
#define SLOW_REJOIN_NS (14 * SW_SECOND_NS) /* others may still be waiting for a connect timeout */
#define EVENT_CONTEXT "event"
#define HAS_FILES "files" /* a member of a version's levels */
#define MAX_SEARCHES 16

static GMutex lock; /* guards the next three */
static struct sw_redis_link redis_link;
static bool has_timed_out;   /* an attempt to connect did, during this outage */
static uint64_t rejoined_ns; /* when all live nodes will have rejoined */
static _Atomic bool is_down;

const char *
index_prefix(void)
{
    static char *prefix;

    if (g_once_init_enter(&prefix))
        g_once_init_leave(&prefix,
                          g_strconcat(SW_REDIS_PREFIX "staging:", broker.volume, ":2:", NULL));
    return prefix;
}

index_batch
index_begin(void)
{
    index_batch batch = {NULL, index_prefix()};
    bool is_new;

    /* During an outage the lock's holder is trying to connect, which can take seconds. */
    if (!is_down)
        g_mutex_lock(&lock);
    else if (!g_mutex_trylock(&lock))
        return batch;
    /* An idle connection has something to read only if the server has closed it. */
    if (redis_link.redis && poll(&(struct pollfd){redis_link.redis->fd, POLLIN}, 1, 0) > 0)
        sw_redis_link_reset(&redis_link);

    uint64_t start_ns = sw_now_ns();
    batch.redis = sw_redis_link_get(&redis_link, &broker.config, &is_new);
    if (is_new)
        rejoined_ns = sw_now_ns() + (has_timed_out ? SLOW_REJOIN_NS : REJOIN_NS);
    is_down = !batch.redis;
    has_timed_out = is_down && (has_timed_out || sw_now_ns() - start_ns > SW_SECOND_NS);
    if (is_down)
        g_mutex_unlock(&lock);
    return batch;
}

void
index_end(index_batch *batch)
{
    if (!batch->redis)
        return;
    if (batch->commands > 0)
        sw_redis_link_reset(&redis_link);
    g_mutex_unlock(&lock);
}

redisReply *
index_command(const char *format, ...)
{
    g_auto(index_batch) batch = index_begin();
    va_list arguments;

    va_start(arguments, format);
    g_autoptr(redisReply) reply =
        batch.redis ? redisvCommand(batch.redis, format, arguments) : NULL;
    va_end(arguments);
    return reply && reply->type != REDIS_REPLY_ERROR ? g_steal_pointer(&reply) : NULL;
}

void
index_expect_rejoins(void)
{
    rejoined_ns = sw_max(rejoined_ns, sw_now_ns() + REJOIN_NS);
}

bool
index_has_all_nodes(void)
{
    g_auto(index_batch) batch = index_begin();

    return batch.redis && sw_now_ns() >= rejoined_ns;
}

static char *
format_record(const struct piece_record *record)
{
    return g_strdup_printf("%016" PRIx64 " %016" PRIx64 " %s", record->timestamp, record->node,
                           sw_box_text(&record->box).text);
}

bool
index_parse_record(const char *text, struct piece_record *record)
{
    char cause[SW_CAUSE_SIZE];

    text = text ? sw_id_parse(text, &record->timestamp) : NULL;
    text = text && *text == ' ' ? sw_id_parse(text + 1, &record->node) : NULL;
    return text && record->timestamp != 0 && sw_box_parse(text, NULL, &record->box) == 0 &&
           sw_box_check(&record->box, 1, cause) == 0;
}

/* "KEY/VERSION", which ends the names of a version's Redis keys. */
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
member_of(const struct key *key, uint64_t version, const struct piece_record *record)
{
    struct grid_key cell = grid_key(&record->box);
    g_autofree char *plain = format_record(record);
    g_autofree char *text = signature_add(version_text(key, version).text, plain);

    return g_strconcat(grid_text(&cell, record->box.dimensions).text, " ", text, NULL);
}

static void
add_event(struct sw_redis_batch *batch, const char *event)
{
    g_autofree char *message = signature_add(EVENT_CONTEXT, event);

    sw_redis_batch_add(batch, "PUBLISH %sevents %s", batch->prefix, message);
}

static void
add_piece_event(struct sw_redis_batch *batch, const char *verb, const struct key *key,
                uint64_t version, const struct piece_record *record)
{
    g_autofree char *text = format_record(record);
    g_autofree char *event =
        g_strdup_printf("%s %s %" PRIu64 " %s", verb, key->text, version, text);

    add_event(batch, event);
}

void
index_add(struct sw_redis_batch *batch, const struct key *key, uint64_t version,
          const struct piece_record *record)
{
    struct version_text name = version_text(key, version);
    g_autofree char *member = member_of(key, version, record); /* it begins with the level */

    sw_redis_batch_add(batch, "ZADD %spieces:%s 0 %s", batch->prefix, name.text, member);
    sw_redis_batch_add(batch, "SADD %slevels:%s %b", batch->prefix, name.text, member, (size_t)16);
    if (record->node == 0)
        sw_redis_batch_add(batch, "SADD %slevels:%s " HAS_FILES, batch->prefix, name.text);
    sw_redis_batch_add(batch, "ZADD %sversions:%s 0 %s", batch->prefix, key->text,
                       sw_id_text(version).text);
    add_piece_event(batch, "put", key, version, record);
}

void
index_remove(struct sw_redis_batch *batch, const struct key *key, uint64_t version,
             const struct piece_record *record)
{
    g_autofree char *member = member_of(key, version, record);

    sw_redis_batch_add(batch, "ZREM %spieces:%s %s", batch->prefix, version_text(key, version).text,
                       member);
}

bool
index_remove_all(const struct version_ref *ref, const GArray *records)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < records->len; i++)
        index_remove(&batch, &ref->key, ref->version, record_at(records, i));
    return batch.redis && sw_redis_batch_send(&batch);
}

void
index_request_spill(const struct version_ref *ref, const GArray *records)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < records->len; i++)
        add_piece_event(&batch, "store", &ref->key, ref->version, record_at(records, i));
    (void)sw_redis_batch_send(&batch);
}

const char *
index_verify_event(const char *message)
{
    return signature_verify(EVENT_CONTEXT, message);
}

bool
index_send_event(const char *event)
{
    g_auto(index_batch) batch = index_begin();

    if (batch.redis)
        add_event(&batch, event);
    return batch.redis && sw_redis_batch_send(&batch);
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
    g_autoptr(redisReply) reply = index_command("GET %srestored", index_prefix());

    return state_of(reply);
}

void
index_request_rebuild(void)
{
    if (index_state() == INDEX_COMPLETE)
        freeReplyObject(index_command("DEL %srestored", index_prefix()));
}

bool
index_has_files(const struct key *key, uint64_t version)
{
    g_autoptr(redisReply) reply = index_command("SISMEMBER %slevels:%s " HAS_FILES, index_prefix(),
                                                version_text(key, version).text);

    return reply && reply->integer > 0;
}

struct search {
    struct sw_redis_batch *batch;
    const char *version;
    size_t dimensions;
};

/* A member begins with its grid key and a space, which sorts before "!". */
static void
add_range_query(const struct grid_key *first, const struct grid_key *last, void *context)
{
    const struct search *search = context;

    sw_redis_batch_add(search->batch, "ZRANGEBYLEX %spieces:%s [%s (%s!", search->batch->prefix,
                       search->version, grid_text(first, search->dimensions).text,
                       grid_text(last, search->dimensions).text);
}

enum {
    RESTORED_REPLY,
    LEVELS_REPLY,
    FIRST_RANGE_REPLY
};

/*
 * Returns the replies of one transaction, or NULL. *is_whole is false if a level was added after
 * the levels were listed, so that the search may have missed pieces.
 */
static redisReply *
query_ranges(struct sw_redis_batch *batch, const char *version, const struct spillway_box *box,
             bool *is_whole)
{
    g_autoptr(redisReply) levels =
        box ? sw_redis_command(batch->redis, "SMEMBERS %slevels:%s", batch->prefix, version) : NULL;
    g_autoptr(redisReply) reply = NULL;
    uint64_t level;

    if (box && !levels)
        return NULL;
    sw_redis_batch_add(batch, "MULTI");
    sw_redis_batch_add(batch, "GET %srestored", batch->prefix);
    sw_redis_batch_add(batch, "SCARD %slevels:%s", batch->prefix, version);
    if (!box)
        sw_redis_batch_add(batch, "ZRANGE %spieces:%s 0 -1", batch->prefix, version);
    for (size_t i = 0; box && i < levels->elements; i++) {
        if (levels->element[i]->str && sw_id_parse(levels->element[i]->str, &level))
            grid_each_range(level, box, add_range_query,
                            &(struct search){batch, version, box->dimensions});
    }
    sw_redis_batch_add(batch, "EXEC");
    do {
        freeReplyObject(reply);
        reply = sw_redis_batch_next(batch);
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
        struct piece_record record;

        if (space && index_parse_record(signature_verify(version, space + 1), &record) &&
            (!box || sw_box_overlaps(&record.box, box)))
            g_array_append_val(records, record);
    }
}

static bool
drop_dead(struct sw_redis_batch *batch, GArray *records, guint from)
{
    g_autoptr(GHashTable) alive = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

    for (guint i = records->len; i-- > from;) {
        uint64_t node = record_at(records, i)->node;

        if (node == 0 || node == broker.node)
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

    /* The last attempt reads the whole version, which needs no levels and so cannot miss one. */
    for (int i = 1; batch.redis; i++) {
        bool is_whole = false;
        g_autoptr(redisReply) replies =
            query_ranges(&batch, name.text, i < MAX_SEARCHES ? box : NULL, &is_whole);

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

bool
index_versions(const struct key *key, uint64_t first, uint64_t last, GArray *numbers)
{
    g_autoptr(redisReply) reply =
        index_command("ZRANGEBYLEX %sversions:%s [%s [%s", index_prefix(), key->text,
                      sw_id_text(first).text, sw_id_text(last).text);
    uint64_t number;

    for (size_t i = 0; reply && i < reply->elements; i++) {
        if (reply->element[i]->str && sw_id_parse(reply->element[i]->str, &number))
            g_array_append_val(numbers, number);
    }
    return reply != NULL;
}

bool
index_delete(const struct deletion *deletion)
{
    const struct key *key = &deletion->key;
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autofree char *text = deletions_format(deletion);
    g_autofree char *event = g_strconcat("forget ", text, NULL);
    bool is_listed = index_versions(key, deletion->first, deletion->last, numbers);
    g_auto(index_batch) batch = index_begin();

    if (!is_listed || !batch.redis)
        return false;
    for (guint i = 0; i < numbers->len; i++) {
        uint64_t number = g_array_index(numbers, uint64_t, i);
        struct version_text version = version_text(key, number);

        sw_redis_batch_add(&batch, "UNLINK %spieces:%s %slevels:%s", batch.prefix, version.text,
                           batch.prefix, version.text);
        sw_redis_batch_add(&batch, "ZREM %sversions:%s %s", batch.prefix, key->text,
                           sw_id_text(number).text);
    }
    add_event(&batch, event);
    return sw_redis_batch_send(&batch);
}
