/* Connecting to Redis, and the names of what is kept there. See docs/formats.md. */
#ifndef SW_REDIS_H
#define SW_REDIS_H

#include "lib/admin/config.h"

#include <hiredis/hiredis.h>

#define SW_REDIS_PREFIX "spillway:1:"
#define SW_REDIS_REQUESTS                                                                          \
    SW_REDIS_PREFIX "requests:%s" /* of the server with this glusterd UUID                         \
                                   */
#define SW_REDIS_REPLY SW_REDIS_PREFIX "reply:%s"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisContext, redisFree)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisReply, freeReplyObject)

/* Connects, authenticates and pings. Every later call times out too. */
redisContext *sw_redis_connect(const struct sw_config *config, GError **error);

/* redisCommand, but an error from the server also gives NULL. */
redisReply *sw_redis_command(redisContext *redis, const char *format, ...);

/* Pushes onto a list that expires if nobody collects it. */
bool sw_redis_push(redisContext *redis, const char *list, const char *text);

/* Waits up to a second for an item. *text stays NULL if none came; false means Redis failed. */
bool sw_redis_pop(redisContext *redis, const char *list, char **text);

#endif
