#include "daemons/spillwayd/buffer/replay/report_aggregator.h"

#include "daemons/spillwayd/buffer/replay/point_aggregation.h"
#include "lib/program/foreach.h"

struct member {
    struct point_message heard; /* its reports are NULL until the brick has been heard */
    struct point_message told;
};

struct report_aggregator {
    const struct sw_hello *volume;
    GArray *members; /* by position */
    uint64_t members_id;
    uint64_t read_ns; /* monotonic: when all reports were last read */
};

static void
clear_member(gpointer item)
{
    struct member *member = item;

    g_clear_pointer(&member->heard.reports, g_array_unref);
    g_clear_pointer(&member->told.reports, g_array_unref);
}

struct report_aggregator *
report_aggregator_create(const struct sw_hello *volume)
{
    GArray *members = g_array_new(FALSE, TRUE, sizeof(struct member));

    g_array_set_clear_func(members, clear_member);
    return g_memdup2(&(struct report_aggregator){volume, members},
                     sizeof(struct report_aggregator));
}

void
report_aggregator_free(struct report_aggregator *aggregator)
{
    g_array_unref(aggregator->members);
    g_free(aggregator);
}

static void
hear(struct report_aggregator *aggregator, const char *field, const char *value)
{
    struct point_message message;
    uint64_t position;

    if (!field ||
        !g_ascii_string_to_unsigned(field, 10, 0, aggregator->members->len - 1, &position, NULL) ||
        !report_channel_read(
            (struct report_channel){aggregator->volume, REPORTS_FROM_BRICKS, (unsigned)position},
            value, &message))
        return;
    struct member *member = &g_array_index(aggregator->members, struct member, position);
    g_clear_pointer(&member->heard.reports, g_array_unref);
    member->heard = message;
}

/* These two return how many bricks they have read, or -1 if Redis failed. */

static int
read_all(struct report_aggregator *aggregator, redisContext *redis)
{
    g_autoptr(redisReply) all = sw_redis_command(
        redis, "HGETALL " SW_REDIS_VOLUME ":" REPORTS_FROM_BRICKS, aggregator->volume->volume);

    for (size_t i = 0; all && i + 1 < all->elements; i += 2)
        hear(aggregator, all->element[i]->str, all->element[i + 1]->str);
    aggregator->read_ns = sw_now_ns();
    return all ? (int)(all->elements / 2) : -1;
}

static int
read_changed(struct report_aggregator *aggregator, redisContext *redis)
{
    const char *volume = aggregator->volume->volume;
    g_autofree char *key = g_strdup_printf(SW_REDIS_VOLUME ":" REPORTS_FROM_BRICKS, volume);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_autoptr(redisReply) changed = sw_redis_command(
        redis, "SPOP " SW_REDIS_VOLUME ":" REPORTS_CHANGED " %u", volume, aggregator->members->len);

    for (size_t i = 0; changed && i < changed->elements; i++) {
        if (changed->element[i]->str)
            g_ptr_array_add(fields, changed->element[i]->str);
    }
    if (fields->len == 0)
        return changed ? 0 : -1;
    g_autoptr(redisReply) values = sw_redis_get_fields(redis, key, fields);
    for (guint i = 0; values && i < fields->len; i++)
        hear(aggregator, fields->pdata[i], values->element[i]->str);
    return values ? (int)fields->len : -1;
}

static bool
is_running(const struct member *member, uint64_t now_ns)
{
    return member->heard.reports && point_message_age(&member->heard, now_ns) < REPORTS_TIMEOUT_NS;
}

static void
tell(struct report_aggregator *aggregator, struct sw_redis_batch *batch,
     const struct sw_secret *secret, GHashTable *sums, unsigned position, uint64_t now_ns)
{
    struct member *member = &g_array_index(aggregator->members, struct member, position);
    g_autoptr(GArray) reports = point_aggregation_select(sums, member->heard.reports);

    if (member->told.id == aggregator->members_id &&
        point_reports_are_equal(member->told.reports, reports) &&
        point_message_age(&member->told, now_ns) < REPORTS_HEARTBEAT_NS)
        return;
    g_clear_pointer(&member->told.reports, g_array_unref);
    member->told =
        (struct point_message){aggregator->members_id, now_ns, 0, g_steal_pointer(&reports)};
    report_channel_send((struct report_channel){aggregator->volume, REPORTS_TO_BRICKS, position},
                        batch, secret, &member->told);
}

bool
report_aggregator_run(struct report_aggregator *aggregator, redisContext *redis,
                      const struct sw_secret *secret, unsigned brick_count, uint64_t now_ns)
{
    /* Another aggregator may have taken some news from the set, so all is read now and then. */
    bool reads_all = aggregator->members->len != brick_count ||
                     sw_now_ns() - aggregator->read_ns >= REPORTS_HEARTBEAT_NS;

    if (aggregator->members->len != brick_count)
        g_array_set_size(g_array_set_size(aggregator->members, 0), brick_count);
    int count = reads_all ? read_all(aggregator, redis) : read_changed(aggregator, redis);
    if (count <= 0)
        return count == 0;

    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    struct sw_redis_batch batch = {.redis = redis};
    SW_FOREACH_ELEMENT (struct member, member, aggregator->members) {
        uint64_t id = is_running(member, now_ns) ? member->heard.id : 0;

        g_array_append_val(ids, id);
        if (id)
            g_ptr_array_add(messages, &member->heard);
    }
    uint64_t members_id = report_members_id(ids);
    if (reads_all || members_id != aggregator->members_id)
        report_members_send(aggregator->volume, &batch, secret, ids);
    aggregator->members_id = members_id;

    g_autoptr(GHashTable) sums = point_aggregation_sum(messages, now_ns);
    for (unsigned position = 0; position < brick_count; position++) {
        if (g_array_index(ids, uint64_t, position))
            tell(aggregator, &batch, secret, sums, position, now_ns);
    }
    for (int i = 0; reads_all && i < 2; i++)
        sw_redis_batch_add(&batch, "EXPIRE " SW_REDIS_VOLUME ":%s %d", aggregator->volume->volume,
                           i ? REPORTS_TO_BRICKS : REPORTS_FROM_BRICKS, REPORTS_LIFE_SECONDS);
    return sw_redis_batch_send(&batch);
}
