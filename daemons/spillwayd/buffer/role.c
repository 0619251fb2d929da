#include "daemons/spillwayd/buffer/role.h"

#include "lib/common/hex.h"

#define LEASE_MS 2000
#define INTERVAL_NS (500 * SW_MILLISECOND_NS)

bool
role_update(struct role *role, redisContext *redis, const struct sw_hello *brick, const char *name)
{
    if (sw_now_ns() < role->due_ns)
        return true;

    struct sw_id_text id = sw_id_text(brick->brick_id);
    g_autofree char *key = g_strdup_printf(SW_REDIS_VOLUME ":role:%s", brick->volume, name);
    g_autoptr(redisReply) holder = sw_redis_command(redis, "GET %s", key);
    g_autoptr(redisReply) outcome = NULL;

    if (holder && holder->type == REDIS_REPLY_NIL)
        outcome = sw_redis_command(redis, "SET %s %s NX PX %d", key, id.text, LEASE_MS);
    else if (holder && g_strcmp0(holder->str, id.text) == 0)
        outcome = sw_redis_command(redis, "PEXPIRE %s %d", key, LEASE_MS);
    role->is_held = outcome && (outcome->type == REDIS_REPLY_STATUS || outcome->integer == 1);
    role->due_ns = sw_now_ns() + INTERVAL_NS;
    return !redis->err;
}
