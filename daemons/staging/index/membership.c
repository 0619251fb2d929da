#include "daemons/staging/index/index.h"

#include "lib/common/hex.h"

#define HEARTBEAT_EXPIRY_SECONDS 10

static char *
address_context(uint64_t node)
{
    return g_strconcat("address ", sw_id_text(node).text, NULL);
}

/* A claim to rebuild the index expires, so that another node takes over if this one fails. */
struct heartbeat
membership_send_heartbeat(void)
{
    g_autoptr(json_t) status = broker_describe();
    g_autofree char *text = json_dumps(status, JSON_COMPACT);
    g_autofree char *context = address_context(broker.node);
    g_autofree char *address = signature_add(context, broker.address ?: "");
    g_auto(index_batch) batch = index_begin();
    if (!batch.redis)
        return (struct heartbeat){0};

    sw_redis_batch_add(&batch, "SADD %snodes %s", batch.prefix, broker.node_text);
    sw_redis_batch_add(&batch, "SET %srestored 0 NX EX 60", batch.prefix);
    sw_redis_batch_add(&batch, "SET %snode:%s %s EX %d", batch.prefix, broker.node_text, text,
                       HEARTBEAT_EXPIRY_SECONDS);
    sw_redis_batch_add(&batch, "SET %saddress:%s %s EX %d", batch.prefix, broker.node_text, address,
                       HEARTBEAT_EXPIRY_SECONDS);
    g_autoptr(redisReply) joined = sw_redis_batch_next(&batch);
    g_autoptr(redisReply) claimed = sw_redis_batch_next(&batch);
    bool sent = sw_redis_batch_send(&batch);
    if (joined && joined->integer > 0)
        index_expect_rejoins();
    return (struct heartbeat){!sent || !joined || joined->integer > 0,
                              claimed && claimed->type == REDIS_REPLY_STATUS};
}

json_t *
membership_list(void)
{
    g_autoptr(redisReply) members = index_command("SMEMBERS %snodes", index_prefix());
    json_t *nodes = members ? json_array() : NULL;

    for (size_t i = 0; members && i < members->elements; i++) {
        const char *id = members->element[i]->str;
        g_autoptr(redisReply) reply = index_command("GET %snode:%s", index_prefix(), id);

        if (!reply) {
            json_decref(nodes);
            return NULL;
        }
        if (reply->str) {
            json_array_append_new(nodes, json_loads(reply->str, 0, NULL));
        } else { /* It has died, perhaps after writing files that it did not publish. */
            freeReplyObject(index_command("SREM %snodes %s", index_prefix(), id));
            index_request_rebuild();
        }
    }
    return nodes;
}

char *
membership_address(uint64_t node)
{
    g_autofree char *context = address_context(node);
    g_autoptr(redisReply) reply =
        index_command("GET %saddress:%s", index_prefix(), sw_id_text(node).text);

    return reply && reply->str ? g_strdup(signature_verify(context, reply->str)) : NULL;
}

void
membership_leave(void)
{
    freeReplyObject(index_command("SREM %snodes %s", index_prefix(), broker.node_text));
    freeReplyObject(index_command("DEL %snode:%s", index_prefix(), broker.node_text));
}
