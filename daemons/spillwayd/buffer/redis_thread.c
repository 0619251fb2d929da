#include "daemons/spillwayd/buffer/redis_thread.h"

#include <inttypes.h>
#include <stdatomic.h>

#define RECONNECT_NS (250 * SW_MILLISECOND_NS)

char *
liaison_prefix(const struct brick *brick, uint64_t brick_id)
{
    return g_strdup_printf(SW_REDIS_BRICK, brick->self.volume, brick_id);
}

gpointer
liaison_main(gpointer argument)
{
    static atomic_bool warned; /* once for all the threads */
    const struct liaison *liaison = argument;
    g_autoptr(redisContext) redis = NULL;
    struct sw_config connected = {0};
    uint64_t pause_ns = 0;

    while (daemon_pause(pause_ns)) {
        struct sw_config config = daemon_config();
        g_autoptr(GPtrArray) bricks = daemon_bricks(NULL);
        g_autoptr(GError) error = NULL;
        bool more = false;

        if (!redis || !sw_redis_is_same(&connected, &config)) {
            g_clear_pointer(&redis, redisFree);
            connected = config;
            redis = sw_redis_connect(&config, &error);
            if (!atomic_exchange(&warned, !redis) && !redis)
                g_warning("%s; I/O and demotion go on without it", error->message);
        }
        for (guint i = 0; redis && i < bricks->len; i++) {
            if (!liaison->serve(redis, bricks->pdata[i], &more))
                g_clear_pointer(&redis, redisFree);
        }
        for (guint i = 0; !redis && liaison->disconnected && i < bricks->len; i++)
            liaison->disconnected(bricks->pdata[i]);
        pause_ns = !redis ? RECONNECT_NS : more ? 0 : liaison->interval_ns;
    }
    return NULL;
}
