/* Connecting to Redis, and the names of what is kept there. See docs/reference/formats.md. */
#ifndef SW_PROGRAM_REDIS_H
#define SW_PROGRAM_REDIS_H

#include "lib/common/io.h"
#include "lib/program/config.h"

#include <hiredis/hiredis.h>

#define SW_REDIS_PREFIX "spillway:1:"
#define SW_REDIS_BRICK SW_REDIS_PREFIX "brick:%s:%016" PRIx64 /* its volume and id */
#define SW_REDIS_VOLUME SW_REDIS_PREFIX "volume:%s"
#define SW_REDIS_TICKET SW_REDIS_VOLUME ":ticket:%s"
#define SW_REDIS_REQUESTS SW_REDIS_PREFIX "requests:%s"   /* by glusterd's UUID */
#define SW_REDIS_CHALLENGE SW_REDIS_PREFIX "challenge:%s" /* likewise */
#define SW_REDIS_REPLY SW_REDIS_PREFIX "reply:%s"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisContext, redisFree)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(redisReply, freeReplyObject)

/*
 * Connects to the master, authenticates and pings. Every later call times out too. This is for a
 * single exchange; a connection that lasts is a struct sw_redis_link.
 */
redisContext *sw_redis_connect(const struct sw_config *config, GError **error);

/* A daemon's lasting connection. It starts as zeros, and one thread uses it at a time. */
struct sw_redis_link {
    redisContext *redis;
    struct sw_config config; /* that it was made with */
    uint64_t retry_ns;
};

#define SW_REDIS_RETRY_NS (250 * SW_MILLISECOND_NS)

/*
 * The connection, which is made afresh if it has failed or the settings have changed. NULL while
 * Redis is down: it is then tried again no sooner than SW_REDIS_RETRY_NS after the last attempt,
 * and the process warns once of each outage. Unless it is NULL, *is_new says whether it is fresh.
 */
redisContext *sw_redis_link_get(struct sw_redis_link *link, const struct sw_config *config,
                                bool *is_new);

/* Closes the connection: after an error that may have left replies unread, or for good. */
void sw_redis_link_reset(struct sw_redis_link *link);

/* redisCommand, but an error from the server also gives NULL. */
redisReply *sw_redis_command(redisContext *redis, const char *format, ...);

/* HMGET of some fields, which are strings. The reply has an element for each; or it is NULL. */
redisReply *sw_redis_get_fields(redisContext *redis, const char *key, const GPtrArray *fields);

/* Whether the reply is an id of 16 hexadecimal digits. */
bool sw_redis_id_in(const redisReply *reply, uint64_t *id);

/* Commands that are sent together. Adding only buffers, so it may be done under a lock. */
struct sw_redis_batch {
    redisContext *redis;
    const char *prefix; /* of its keys, for the caller's use */
    unsigned commands;
};

void sw_redis_batch_add(struct sw_redis_batch *batch, const char *format, ...);

/* The reply to the oldest command, or NULL for an error: the connection is then of no more use. */
redisReply *sw_redis_batch_next(struct sw_redis_batch *batch);

/* Whether all the commands that are left succeed. */
bool sw_redis_batch_send(struct sw_redis_batch *batch);

/* Pushes onto a list that expires if nobody collects it. */
bool sw_redis_push(redisContext *redis, const char *list, const char *text);

/* Waits up to a second for an item. *text stays NULL if none came; false means Redis failed. */
bool sw_redis_pop(redisContext *redis, const char *list, char **text);

#endif
