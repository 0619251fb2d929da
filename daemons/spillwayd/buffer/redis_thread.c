#include "daemons/spillwayd/buffer/redis_thread.h"

gpointer
redis_thread_main(gpointer argument)
{
    const struct redis_thread *redis_thread = argument;
    struct sw_redis_link link = {0};
    uint64_t pause_ns = 0;

    while (daemon_pause(pause_ns)) {
        struct sw_config config = daemon_config();
        g_autoptr(GPtrArray) bricks = daemon_bricks(NULL);
        redisContext *redis = sw_redis_link_get(&link, &config, NULL);
        bool works = redis != NULL;
        bool more = false;

        for (guint i = 0; works && i < bricks->len; i++)
            works = redis_thread->serve(redis, bricks->pdata[i], &more);
        if (!works)
            sw_redis_link_reset(&link);
        for (guint i = 0; !works && redis_thread->disconnected && i < bricks->len; i++)
            redis_thread->disconnected(bricks->pdata[i]);
        pause_ns = !works ? SW_REDIS_RETRY_NS : more ? 0 : redis_thread->interval_ns;
    }
    sw_redis_link_reset(&link);
    return NULL;
}
