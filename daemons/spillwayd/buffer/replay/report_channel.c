#include "daemons/spillwayd/buffer/replay/report_channel.h"

#include "lib/common/hash.h"
#include "lib/program/signature.h"

static char *
context_of(struct report_channel channel)
{
    return g_strdup_printf("%s %s %u", channel.name, sw_gfid_text(channel.volume->volume_id).text,
                           channel.position);
}

void
report_channel_send(struct report_channel channel, struct sw_redis_batch *batch,
                    const struct sw_secret *secret, const struct point_message *message)
{
    g_autofree char *context = context_of(channel);
    g_autofree char *text = point_message_format(message);
    g_autofree char *value = sw_sign(secret, context, text);

    sw_redis_batch_add(batch, "HSET " SW_REDIS_VOLUME ":%s %u %s", channel.volume->volume,
                       channel.name, channel.position, value);
}

bool
report_channel_read(struct report_channel channel, const char *value, struct point_message *message)
{
    g_autofree char *context = context_of(channel);
    struct sw_secret secret;
    const char *text = sw_verify_any(&secret, context, value);

    return text && point_message_parse(text, message);
}

uint64_t
report_members_id(const GArray *members)
{
    g_autofree char *text = point_members_format(members);

    return sw_hash(0, text, strlen(text));
}

void
report_members_send(const struct sw_hello *volume, struct sw_redis_batch *batch,
                    const struct sw_secret *secret, const GArray *members)
{
    g_autofree char *context = context_of((struct report_channel){volume, REPORTS_MEMBERS});
    g_autofree char *text = point_members_format(members);
    g_autofree char *value = sw_sign(secret, context, text);

    sw_redis_batch_add(batch, "SET " SW_REDIS_VOLUME ":" REPORTS_MEMBERS " %s EX %d",
                       volume->volume, value, REPORTS_LIFE_SECONDS);
}

GArray *
report_members_read(const struct sw_hello *volume, redisContext *redis)
{
    g_autofree char *context = context_of((struct report_channel){volume, REPORTS_MEMBERS});
    g_autoptr(redisReply) value =
        sw_redis_command(redis, "GET " SW_REDIS_VOLUME ":" REPORTS_MEMBERS, volume->volume);
    struct sw_secret secret;
    const char *text = value ? sw_verify_any(&secret, context, value->str) : NULL;

    return text ? point_members_parse(text) : NULL;
}
