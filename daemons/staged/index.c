#include "daemons/staged/index.h"

#include "lib/base/hex.h"
#include "lib/staging/grid.h"

#include <inttypes.h>
#include <poll.h>

#define SLOW_RETRY_NS                                                                              \
    (10 * SW_SECOND_NS) /* after an attempt that hung, so that clients seldom do */

static GMutex lock;
static redisContext *connection;
static uint64_t retry_ns;

const char *
index_prefix(void)
{
    static char *prefix;

    if (g_once_init_enter(&prefix))
        g_once_init_leave(&prefix,
                          g_strconcat(SW_REDIS_PREFIX "staging:", staged.volume, ":", NULL));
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
        retry_ns = sw_now_ns() + (sw_now_ns() - start_ns > SW_SECOND_NS ? SLOW_RETRY_NS : 0);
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
member_of(const struct record *record)
{
    struct sw_grid_key place = sw_grid_key(&record->box);

    return g_strconcat(sw_grid_text(&place, record->box.dimensions).text, " ",
                       record_text(record).text, NULL);
}

void
index_add(struct sw_batch *batch, const struct key *key, uint64_t version,
          const struct record *record)
{
    g_autofree char *member = member_of(record);

    sw_batch_add(batch, "ZADD %spieces:%s 0 %s", batch->prefix, version_text(key, version).text,
                 member);
    sw_batch_add(batch, "SADD %slevels:%s %b", batch->prefix, version_text(key, version).text,
                 member, (size_t)16);
    sw_batch_add(batch, "ZADD %sversions:%s 0 %s", batch->prefix, key->text,
                 sw_id_text(version).text);
}

void
index_remove(struct sw_batch *batch, const struct key *key, uint64_t version,
             const struct record *record)
{
    g_autofree char *member = member_of(record);

    sw_batch_add(batch, "ZREM %spieces:%s %s", batch->prefix, version_text(key, version).text,
                 member);
}

void
index_offer_traits(struct sw_batch *batch, const struct key *key, const struct traits *traits)
{
    sw_batch_add(batch, "SADD %svariables:%b %s", batch->prefix, key->text, strcspn(key->text, "/"),
                 key->text);
    sw_batch_add(batch, "HSETNX %svariable:%s owner %u", batch->prefix, key->text, traits->owner);
    if (traits->type != 0)
        sw_batch_add(batch, "HSETNX %svariable:%s shape %u", batch->prefix, key->text,
                     traits->type * 100 + traits->dimensions);
    if (traits->keep != 0)
        sw_batch_add(batch, "HSETNX %svariable:%s keep %llu", batch->prefix, key->text,
                     (unsigned long long)traits->keep);
}

void
index_tell(struct sw_batch *batch, const char *event)
{
    sw_batch_add(batch, "PUBLISH %sevents %s", batch->prefix, event);
}

bool
index_send(const char *event)
{
    g_auto(index_batch) batch = index_begin();

    if (batch.redis)
        index_tell(&batch, event);
    return batch.redis && sw_batch_send(&batch);
}

static uint64_t
number_in(const redisReply *reply, size_t i)
{
    return i < reply->elements && reply->element[i]->str
               ? strtoull(reply->element[i]->str, NULL, 10)
               : 0;
}

bool
index_traits(const struct key *key, const struct traits *offered, struct traits *found,
             bool *exists)
{
    g_auto(index_batch) batch = index_begin();

    if (batch.redis && offered)
        index_offer_traits(&batch, key, offered);
    if (!batch.redis || !sw_batch_send(&batch))
        return false;

    g_autoptr(redisReply) reply = sw_redis_command(
        batch.redis, "HMGET %svariable:%s owner shape keep", batch.prefix, key->text);
    if (!reply)
        return false;
    *found = (struct traits){(uint32_t)number_in(reply, 0), (uint32_t)(number_in(reply, 1) / 100),
                             (uint32_t)(number_in(reply, 1) % 100), number_in(reply, 2)};
    *exists = reply->elements > 0 && reply->element[0]->str &&
              (found->type == 0 || sw_type_of(found->type));
    return true;
}

bool
index_set_keep(const struct key *key, uint64_t keep)
{
    g_auto(index_batch) batch = index_begin();
    g_autofree char *event = g_strdup_printf("keep %s %" PRIu64, key->text, keep);

    if (!batch.redis)
        return false;
    sw_batch_add(&batch, "HSET %svariable:%s keep %llu", batch.prefix, key->text,
                 (unsigned long long)keep);
    index_tell(&batch, event);
    return sw_batch_send(&batch);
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

static bool
ask_ranges(struct sw_batch *batch, const char *version, const struct spillway_box *box)
{
    g_autoptr(redisReply) levels =
        sw_redis_command(batch->redis, "SMEMBERS %slevels:%s", batch->prefix, version);
    uint64_t level;

    for (size_t i = 0; levels && i < levels->elements; i++) {
        if (levels->element[i]->str && sw_id_parse(levels->element[i]->str, &level))
            sw_grid_each_range(level, box, ask_range,
                               &(struct search){batch, version, box->dimensions});
    }
    return levels != NULL;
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

bool
index_search(const struct key *key, uint64_t version, const struct spillway_box *box,
             GArray *records)
{
    g_auto(index_batch) batch = index_begin();
    guint from = records->len;

    if (!batch.redis || (box && !ask_ranges(&batch, version_text(key, version).text, box)))
        return false;
    if (!box)
        sw_batch_add(&batch, "ZRANGE %spieces:%s 0 -1", batch.prefix,
                     version_text(key, version).text);
    while (batch.commands > 0) {
        g_autoptr(redisReply) reply = sw_batch_next(&batch);
        if (!reply)
            return false;

        for (size_t i = 0; i < reply->elements; i++) {
            const char *space = reply->element[i]->str ? strchr(reply->element[i]->str, ' ') : NULL;
            struct record record;

            if (space && record_parse(space + 1, &record) &&
                (!box || sw_box_overlaps(&record.box, box)))
                g_array_append_val(records, record);
        }
    }
    return drop_dead(&batch, records, from);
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
index_variables(uint32_t group, GPtrArray *keys)
{
    g_auto(index_batch) batch = index_begin();
    g_autoptr(redisReply) reply =
        batch.redis ? sw_redis_command(batch.redis, "SMEMBERS %svariables:%u", batch.prefix, group)
                    : NULL;
    uint32_t own;

    for (size_t i = 0; reply && i < reply->elements; i++) {
        if (reply->element[i]->str && key_split(reply->element[i]->str, &own, NULL) && own == group)
            g_ptr_array_add(keys, g_strdup(reply->element[i]->str));
    }
    return reply != NULL;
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
    if (first == 0 && last == SPILLWAY_ALL_VERSIONS) {
        sw_batch_add(&batch, "DEL %svariable:%s", batch.prefix, key->text);
        sw_batch_add(&batch, "SREM %svariables:%b %s", batch.prefix, key->text,
                     strcspn(key->text, "/"), key->text);
    }
    index_tell(&batch, event);
    return sw_batch_send(&batch);
}
