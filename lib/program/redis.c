#include "lib/program/redis.h"

#include "lib/common/hex.h"
#include "lib/program/redis_cluster.h"
#include "lib/program/tls.h"

#include <fcntl.h>
#include <stdatomic.h>

#define TIMEOUT_SECONDS 3
#define PASSWORD_MAX_BYTES 4096
#define MAX_REDIRECTIONS 3
#define LIST_LIFE_SECONDS 30

static bool
expect_success(redisContext *redis, const redisReply *reply, const char *address, GError **error)
{
    bool hung_up =
        redis->err == REDIS_ERR_EOF || (redis->err == REDIS_ERR_IO && errno == ECONNRESET);
    const char *advice = "";

    if (reply && reply->type != REDIS_REPLY_ERROR)
        return true;
    if (hung_up)
        advice = ". It may want redis-tls, or a redis-tls-cert-file that it trusts";
    else if (reply && g_str_has_prefix(reply->str, "CROSSSLOT"))
        advice = ". It is part of a cluster: name it in redis-cluster";
    g_autofree char *cause = sw_printable(reply ? reply->str : redis->errstr);
    return sw_fail(error, "Redis at %s does not accept commands: %s%s", address, cause, advice);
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
    g_autoptr(redisReply) reply =
        config->redis_user[0] ? redisCommand(redis, "AUTH %s %s", config->redis_user, password)
                              : redisCommand(redis, "AUTH %s", password);
    return expect_success(redis, reply, address, error);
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

    return redis && authenticate(redis, config, address, error) ? g_steal_pointer(&redis) : NULL;
}

/* A cluster would refuse these two keys together. */
static redisContext *
connect_to_single(const struct sw_config *config, const char *address, GError **error)
{
    g_autoptr(redisContext) redis = log_in(config, address, error);
    g_autoptr(redisReply) reply =
        redis ? redisCommand(redis, "EXISTS " SW_REDIS_PREFIX "a " SW_REDIS_PREFIX "b") : NULL;

    return redis && expect_success(redis, reply, address, error) ? g_steal_pointer(&redis) : NULL;
}

static char *
join_address(const char *given_host, const char *given_port)
{
    g_autofree char *host = sw_printable(given_host);
    g_autofree char *port = sw_printable(given_port);

    return g_strconcat(strchr(host, ':') ? "[" : "", host, strchr(host, ':') ? "]:" : ":", port,
                       NULL);
}

/* A node that lacks the slot answers MOVED SLOT HOST:PORT. */
static redisContext *
follow_cluster(const struct sw_config *config, const char *node, GError **error)
{
    g_autofree char *address = g_strdup(node);

    for (int redirections = 0;; redirections++) {
        g_autoptr(redisContext) redis = log_in(config, address, error);
        if (!redis)
            return NULL;

        g_autoptr(redisReply) reply = redisCommand(redis, "EXISTS " SW_REDIS_CLUSTER_PREFIX);
        g_auto(GStrv) words = g_regex_split_simple(
            "^MOVED \\d+ (.+):(\\d+)$", reply && reply->str ? reply->str : "", G_REGEX_RAW, 0);
        if (g_strv_length(words) < 3 || redirections == MAX_REDIRECTIONS) {
            sw_redis_cluster_mark(redis);
            return expect_success(redis, reply, address, error) ? g_steal_pointer(&redis) : NULL;
        }
        g_free(address);
        address = join_address(words[1], words[2]);
    }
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
    return join_address(reply->element[0]->str, reply->element[1]->str);
}

/* During a failover, a sentinel can still name the old master. */
static redisContext *
follow_sentinel(const struct sw_config *config, const char *sentinel, GError **error)
{
    g_autofree char *address = ask_sentinel(config, sentinel, error);
    g_autoptr(redisContext) redis = address ? connect_to_single(config, address, error) : NULL;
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
    static _Atomic unsigned answered; /* the last that did, so a dead one delays one connection */
    bool is_cluster = *config->redis_cluster;
    g_auto(GStrv) hosts =
        g_strsplit(is_cluster ? config->redis_cluster : config->redis_sentinels, ",", -1);
    unsigned count = g_strv_length(hosts);

    for (unsigned i = 0, first = answered; i < count; i++) {
        redisContext *redis = (is_cluster ? follow_cluster : follow_sentinel)(
            config, g_strstrip(hosts[(first + i) % count]), i + 1 == count ? error : NULL);
        if (redis) {
            answered = (first + i) % count;
            return redis;
        }
    }
    return count == 0 ? connect_to_single(config, config->redis, error) : NULL;
}

/* Whether both configurations lead to the same Redis, as the same user. */
static bool
is_same_server(const struct sw_config *a, const struct sw_config *b)
{
    return strcmp(a->redis, b->redis) == 0 && strcmp(a->redis_sentinels, b->redis_sentinels) == 0 &&
           strcmp(a->redis_cluster, b->redis_cluster) == 0 &&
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
        if (!atomic_exchange(&has_warned, !link->redis) && error)
            g_warning("%s; I/O goes on without it", error->message);
    }
    if (is_new)
        *is_new = connects && link->redis;
    return link->redis;
}

static bool
append(redisContext *redis, const char *format, va_list arguments)
{
    char *command = NULL;
    int length = redisvFormatCommand(&command, format, arguments);
    bool is_added = length >= 0 && sw_redis_cluster_append(redis, command, (size_t)length);

    redisFreeCommand(command);
    return is_added;
}

static redisReply *
receive(redisContext *redis)
{
    g_autoptr(redisReply) reply = NULL;

    if (redisGetReply(redis, (void **)&reply) != REDIS_OK)
        return NULL;
    if (reply->type != REDIS_REPLY_ERROR)
        return g_steal_pointer(&reply);
    sw_redis_cluster_note_error(redis, reply->str);
    return NULL;
}

redisReply *
sw_redis_command(redisContext *redis, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    bool is_added = append(redis, format, arguments);
    va_end(arguments);
    return is_added ? receive(redis) : NULL;
}

redisReply *
sw_redis_get_fields(redisContext *redis, const char *key, const GPtrArray *fields)
{
    g_autofree const char **words = g_new(const char *, fields->len + 2);

    words[0] = "HMGET";
    words[1] = key;
    for (guint i = 0; i < fields->len; i++)
        words[i + 2] = fields->pdata[i];
    char *command = NULL;
    long long length = redisFormatCommandArgv(&command, (int)fields->len + 2, words, NULL);
    g_autoptr(redisReply) reply =
        length >= 0 && sw_redis_cluster_append(redis, command, (size_t)length) ? receive(redis)
                                                                               : NULL;
    redisFreeCommand(command);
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
    batch->commands += append(batch->redis, format, arguments);
    va_end(arguments);
}

redisReply *
sw_redis_batch_next(struct sw_redis_batch *batch)
{
    if (batch->commands == 0)
        return NULL;
    batch->commands--;
    return receive(batch->redis);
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
