#include "lib/program/redis.h"

#include "lib/common/hex.h"
#include "lib/program/tls.h"

#include <fcntl.h>
#include <stdatomic.h>

#define TIMEOUT_SECONDS 3
#define PASSWORD_MAX_BYTES 4096
#define LIST_LIFE_SECONDS 30

static bool
expect_status(redisContext *redis, redisReply *taken, const char *address, GError **error)
{
    bool hung_up =
        redis->err == REDIS_ERR_EOF || (redis->err == REDIS_ERR_IO && errno == ECONNRESET);
    g_autoptr(redisReply) reply = taken;

    if (reply && reply->type == REDIS_REPLY_STATUS)
        return true;
    g_autofree char *cause = sw_printable(reply && reply->str ? reply->str : redis->errstr);
    return sw_fail(error, "Redis at %s does not accept commands: %s%s", address, cause,
                   hung_up ? ". It may want redis-tls, or a redis-tls-cert-file that it trusts"
                           : "");
}

static bool
authenticate(redisContext *redis, const struct sw_config *config, const char *address,
             GError **error)
{
    if (!config->redis_password_file[0])
        return !config->redis_user[0] || sw_fail(error, "redis-user needs a redis-password-file");
    size_t length;
    g_autofree char *text =
        sw_text_read(config->redis_password_file, PASSWORD_MAX_BYTES, &length, error);
    g_autofree char *password =
        text ? sw_text_plain(config->redis_password_file, text, length, PASSWORD_MAX_BYTES, error)
             : NULL;
    if (!password)
        return false;
    g_strstrip(password);
    return expect_status(redis,
                         config->redis_user[0]
                             ? redisCommand(redis, "AUTH %s %s", config->redis_user, password)
                             : redisCommand(redis, "AUTH %s", password),
                         address, error);
}

static redisContext *
open_connection(const struct sw_config *config, const char *address, int usual_port, GError **error)
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    int port = 0;
    g_autofree char *host = sw_config_split_address(address, usual_port, &port);
    g_autoptr(redisContext) redis = host ? redisConnectWithTimeout(host, port, timeout)
                                         : redisConnectUnixWithTimeout(address, timeout);

    if (!redis || redis->err || redisSetTimeout(redis, timeout) != REDIS_OK) {
        sw_fail(error, "Redis at %s is unreachable: %s", address,
                redis ? redis->errstr : "out of memory");
        return NULL;
    }
    (void)fcntl(redis->fd, F_SETFD, FD_CLOEXEC);
    if (!config->redis_tls)
        return g_steal_pointer(&redis);

    /* Keep-alive probes end the relay, and so the caller's connection, if the server vanishes. */
    (void)redisEnableKeepAlive(redis);
    int fd = sw_tls_wrap(redisFreeKeepFd(g_steal_pointer(&redis)), config, host, error);
    if (fd < 0) {
        g_prefix_error(error, "Redis at %s is unreachable through TLS: ", address);
        return NULL;
    }
    redis = redisConnectFd(fd);
    if (!redis || redisSetTimeout(redis, timeout) != REDIS_OK) {
        sw_fail(error, "Redis at %s is unreachable: out of memory", address);
        return NULL;
    }
    return g_steal_pointer(&redis);
}

static redisContext *
log_in(const struct sw_config *config, const char *address, GError **error)
{
    g_autoptr(redisContext) redis = open_connection(config, address, SW_REDIS_PORT, error);

    return redis && authenticate(redis, config, address, error) &&
                   expect_status(redis, redisCommand(redis, "PING"), address, error)
               ? g_steal_pointer(&redis)
               : NULL;
}

/* A sentinel may or may not want the password. */
static char *
ask_sentinel(const struct sw_config *config, const char *address, GError **error)
{
    g_autoptr(redisContext) sentinel = open_connection(config, address, SW_SENTINEL_PORT, error);
    g_autoptr(redisReply) open = sentinel ? sw_redis_command(sentinel, "PING") : NULL;
    if (!sentinel || (!open && !sentinel->err && !authenticate(sentinel, config, address, error)))
        return NULL;

    g_autoptr(redisReply) reply =
        redisCommand(sentinel, "SENTINEL get-master-addr-by-name %s", config->redis_master);
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        g_autofree char *cause = sw_printable(reply ? reply->str : sentinel->errstr);
        sw_fail(error, "the Redis sentinel at %s cannot be asked for the master: %s", address,
                cause);
        return NULL;
    }
    if (reply->elements != 2 || !reply->element[0]->str || !reply->element[1]->str) {
        sw_fail(error, "the Redis sentinel at %s names no master for %s", address,
                config->redis_master);
        return NULL;
    }
    g_autofree char *host = sw_printable(reply->element[0]->str);
    g_autofree char *port = sw_printable(reply->element[1]->str);
    return g_strconcat(strchr(host, ':') ? "[" : "", host, strchr(host, ':') ? "]:" : ":", port,
                       NULL);
}

/* During a failover, a sentinel can still name the old master. */
static redisContext *
follow_sentinel(const struct sw_config *config, const char *sentinel, GError **error)
{
    g_autofree char *address = ask_sentinel(config, sentinel, error);
    g_autoptr(redisContext) redis = address ? log_in(config, address, error) : NULL;
    g_autoptr(redisReply) role = redis ? sw_redis_command(redis, "INFO replication") : NULL;

    if (role && role->str && strstr(role->str, "role:master"))
        return g_steal_pointer(&redis);
    if (redis)
        sw_fail(error, "Redis at %s is not the master, though a sentinel says so", address);
    return NULL;
}

redisContext *
sw_redis_connect(const struct sw_config *config, GError **error)
{
    /* the last sentinel that did, so that a dead one delays only one connection */
    static _Atomic unsigned answered;
    g_auto(GStrv) sentinels = g_strsplit(config->redis_sentinels, ",", -1);
    unsigned count = g_strv_length(sentinels);

    for (unsigned i = 0, first = answered; i < count; i++) {
        redisContext *redis = follow_sentinel(config, g_strstrip(sentinels[(first + i) % count]),
                                              i + 1 == count ? error : NULL);
        if (redis) {
            answered = (first + i) % count;
            return redis;
        }
    }
    return count == 0 ? log_in(config, config->redis, error) : NULL;
}

/* Whether both configurations lead to the same Redis, as the same user. */
static bool
is_same_server(const struct sw_config *a, const struct sw_config *b)
{
    return strcmp(a->redis, b->redis) == 0 && strcmp(a->redis_sentinels, b->redis_sentinels) == 0 &&
           strcmp(a->redis_master, b->redis_master) == 0 &&
           strcmp(a->redis_user, b->redis_user) == 0 && a->redis_tls == b->redis_tls &&
           strcmp(a->redis_tls_ca_file, b->redis_tls_ca_file) == 0 &&
           strcmp(a->redis_tls_cert_file, b->redis_tls_cert_file) == 0 &&
           strcmp(a->redis_tls_key_file, b->redis_tls_key_file) == 0 &&
           strcmp(a->redis_tls_server_name, b->redis_tls_server_name) == 0;
}

void
sw_redis_link_reset(struct sw_redis_link *link)
{
    g_clear_pointer(&link->redis, redisFree);
}

redisContext *
sw_redis_link_get(struct sw_redis_link *link, const struct sw_config *config, bool *is_new)
{
    static atomic_bool has_warned;
    g_autoptr(GError) error = NULL;

    if (link->redis && (link->redis->err || !is_same_server(&link->config, config)))
        sw_redis_link_reset(link);
    bool connects = !link->redis && sw_now_ns() >= link->retry_ns;
    if (connects) {
        link->config = *config;
        link->redis = sw_redis_connect(config, &error);
        link->retry_ns = link->redis ? 0 : sw_now_ns() + SW_REDIS_RETRY_NS;
        if (!atomic_exchange(&has_warned, !link->redis) && !link->redis)
            g_warning("%s; I/O goes on without it", error->message);
    }
    if (is_new)
        *is_new = connects && link->redis;
    return link->redis;
}

redisReply *
sw_redis_command(redisContext *redis, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autoptr(redisReply) reply = redisvCommand(redis, format, arguments);
    va_end(arguments);
    return reply && reply->type != REDIS_REPLY_ERROR ? g_steal_pointer(&reply) : NULL;
}

redisReply *
sw_redis_get_fields(redisContext *redis, const char *key, const GPtrArray *fields)
{
    g_autofree const char **words = g_new(const char *, fields->len + 2);

    words[0] = "HMGET";
    words[1] = key;
    for (guint i = 0; i < fields->len; i++)
        words[i + 2] = fields->pdata[i];
    g_autoptr(redisReply) reply = redisCommandArgv(redis, (int)fields->len + 2, words, NULL);
    return reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == fields->len
               ? g_steal_pointer(&reply)
               : NULL;
}

bool
sw_redis_id_in(const redisReply *reply, uint64_t *id)
{
    const char *rest = reply->type == REDIS_REPLY_STRING ? sw_id_parse(reply->str, id) : NULL;

    return rest && !*rest;
}

void
sw_redis_batch_add(struct sw_redis_batch *batch, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    batch->commands += redisvAppendCommand(batch->redis, format, arguments) == REDIS_OK;
    va_end(arguments);
}

redisReply *
sw_redis_batch_next(struct sw_redis_batch *batch)
{
    g_autoptr(redisReply) reply = NULL;

    if (batch->commands == 0)
        return NULL;
    batch->commands--;
    if (redisGetReply(batch->redis, (void **)&reply) != REDIS_OK ||
        reply->type == REDIS_REPLY_ERROR)
        return NULL;
    return g_steal_pointer(&reply);
}

bool
sw_redis_batch_send(struct sw_redis_batch *batch)
{
    while (batch->commands > 0) {
        g_autoptr(redisReply) reply = sw_redis_batch_next(batch);
        if (!reply)
            return false;
    }
    return true;
}

bool
sw_redis_push(redisContext *redis, const char *list, const char *text)
{
    g_autoptr(redisReply) pushed = sw_redis_command(redis, "LPUSH %s %s", list, text);
    g_autoptr(redisReply) timed = sw_redis_command(redis, "EXPIRE %s %d", list, LIST_LIFE_SECONDS);

    return pushed && timed;
}

bool
sw_redis_pop(redisContext *redis, const char *list, char **text)
{
    g_autoptr(redisReply) reply = sw_redis_command(redis, "BRPOP %s 1", list);

    *text = NULL;
    if (reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 &&
        reply->element[1]->type == REDIS_REPLY_STRING)
        *text = g_strdup(reply->element[1]->str);
    return reply != NULL;
}
