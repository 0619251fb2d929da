#include "lib/program/rpc.h"

#include "lib/common/io.h"
#include "lib/common/ipc.h"
#include "lib/program/redis.h"
#include "lib/program/signature.h"

#include <unistd.h>

#define TIMEOUT_NS (15 * SW_SECOND_NS)
#define START_MICROSECONDS (3 * G_USEC_PER_SEC)
#define MAX_REFUSALS 3
#define CHALLENGE_POLL_MICROSECONDS 50000

int
sw_rpc_send(int fd, const json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT);
    int rc = text ? sw_ipc_send(fd, SW_IPC_BYTES(text, strlen(text)), sw_now_ns() + TIMEOUT_NS)
                  : -ENOMEM;

    return rc < 0 ? rc : sw_check(shutdown(fd, SHUT_WR));
}

json_t *
sw_rpc_receive(int fd)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[16384];
    uint64_t deadline_ns = sw_now_ns() + TIMEOUT_NS;
    ssize_t count;

    while ((count = sw_ipc_receive_packet(fd, SW_IPC_BYTES(buffer, sizeof(buffer)), deadline_ns)) >
               0 &&
           text->len <= SW_RPC_MAX_BYTES)
        g_string_append_len(text, buffer, count);
    return count == -ENOTCONN ? json_loadb(text->str, text->len, 0, NULL) : NULL;
}

bool
sw_await_daemon_start(void)
{
    static _Atomic unsigned pauses;

    if (pauses++ >= START_MICROSECONDS / CHALLENGE_POLL_MICROSECONDS)
        return false;
    g_usleep(CHALLENGE_POLL_MICROSECONDS);
    return true;
}

static json_t *
call_here(const json_t *request, GError **error)
{
    SW_AUTO_FD fd = sw_ipc_connect(SW_RPC_SOCKET, SOCK_STREAM);

    while ((fd == -ENOENT || fd == -ECONNREFUSED) && sw_await_daemon_start())
        fd = sw_ipc_connect(SW_RPC_SOCKET, SOCK_STREAM);
    int rc = fd;

    if (rc == -ENOENT || rc == -ECONNREFUSED) {
        sw_fail(error, "spillwayd is not running: start it");
        return NULL;
    }
    rc = rc < 0 ? rc : sw_rpc_send(fd, request);
    json_t *reply = rc < 0 ? NULL : sw_rpc_receive(fd);
    if (!reply)
        sw_fail(error, "spillwayd does not answer (%s): see its log",
                g_strerror(rc < 0 ? -rc : ETIMEDOUT));
    return reply;
}

/* A request on its way through Redis. */
struct remote_call {
    redisContext *redis;
    const char *server_id;
    const char *replies;
    struct sw_secret secret;
    uint64_t deadline_ns;
    bool refused; /* when it was last sent */
};

/* Waits for the daemon's challenge, which is missing while it or Redis is starting. */
static json_t *
await_challenge(const struct remote_call *call)
{
    while (sw_now_ns() < call->deadline_ns) {
        g_autoptr(redisReply) reply =
            sw_redis_command(call->redis, "GET " SW_REDIS_CHALLENGE, call->server_id);

        if (!reply)
            break;
        if (reply->type == REDIS_REPLY_STRING && g_uuid_string_is_valid(reply->str))
            return json_string(reply->str);
        g_usleep(CHALLENGE_POLL_MICROSECONDS);
    }
    return NULL;
}

/* Replies that lack the signature are passed over. */
static json_t *
send_and_await(struct remote_call *call, json_t *request)
{
    call->refused = false;
    if (json_object_set_new(request, "challenge", await_challenge(call)) < 0)
        return NULL;

    g_autofree char *requests = g_strdup_printf(SW_REDIS_REQUESTS, call->server_id);
    g_autofree char *plain = json_dumps(request, JSON_COMPACT);
    g_autofree char *text = sw_sign(&call->secret, requests, plain);
    bool connected = sw_redis_push(call->redis, requests, text);

    while (connected && !call->refused && sw_now_ns() < call->deadline_ns) {
        g_autofree char *answer = NULL;

        connected = sw_redis_pop(call->redis, call->replies, &answer);
        const char *verified = sw_verify(&call->secret, call->replies, answer);
        if (verified)
            return json_loads(verified, 0, NULL);
        call->refused = g_strcmp0(answer, SW_RPC_REFUSED) == 0;
    }
    /* Withdraw the request: it is reported as failed, so the daemon must not run it later. */
    freeReplyObject(sw_redis_command(call->redis, "LREM %s 1 %s", requests, text));
    return NULL;
}

/* A server that has just joined refuses until it has this one's secret. */
static json_t *
call_there(const struct sw_config *config, const char *server_id, json_t *request, GError **error)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *replies = g_strdup_printf(SW_REDIS_REPLY, id);
    struct remote_call call = {.server_id = server_id, .replies = replies};
    bool is_copy = config->secret_file[0];

    if (!(is_copy ? sw_secret_read(config->secret_file, &call.secret, error)
                  : sw_secret_own(&call.secret, error)))
        return NULL;
    g_autoptr(redisContext) redis = call.redis = sw_redis_connect(config, error);
    if (!redis)
        return NULL;

    json_object_set_new(request, "reply", json_string(id));
    call.deadline_ns = sw_now_ns() + TIMEOUT_NS;
    json_t *reply = send_and_await(&call, request);
    for (int refusals = 1; call.refused && refusals < MAX_REFUSALS; refusals++) {
        if (!is_copy && !sw_secret_send(&call.secret, error))
            return NULL;
        reply = send_and_await(&call, request);
    }
    if (call.refused)
        sw_fail(error, "spillwayd does not know this host's secret. " SW_SECRET_ADVICE);
    else if (!reply)
        sw_fail(error,
                "spillwayd does not answer through Redis at %s: start it, in this version and with "
                "that Redis",
                *config->redis_sentinels ? config->redis_sentinels
                : *config->redis_cluster ? config->redis_cluster
                                         : config->redis);
    return reply;
}

json_t *
sw_rpc_call(const struct sw_config *config, const char *server_id, json_t *request, GError **error)
{
    g_autofree char *own_id = sw_server_id();

    json_object_set_new(request, "version", json_integer(SW_RPC_VERSION));
    g_autoptr(json_t) reply = g_strcmp0(server_id, own_id) == 0
                                  ? call_here(request, error)
                                  : call_there(config, server_id, request, error);
    if (reply && json_object_get(reply, "error")) {
        sw_fail(error, "%s", sw_json_text(reply, "error"));
        return NULL;
    }
    return g_steal_pointer(&reply);
}

json_t *
sw_json_printable(const char *text)
{
    g_autofree char *shown = sw_printable(text);

    return json_string(shown);
}

json_t *
sw_json_device(const struct sw_device *device)
{
    json_t *object = json_object();

    sw_json_set_count(object, "write_max", device->write_max);
    sw_json_set_count(object, "write_min", device->write_min);
    sw_json_set_count(object, "demote_max", device->demote_max);
    sw_json_set_count(object, "demote_min", device->demote_min);
    return object;
}

struct sw_device
sw_device_from_json(const json_t *object)
{
    return (struct sw_device){
        sw_json_count(object, "write_max"), sw_json_count(object, "write_min"),
        sw_json_count(object, "demote_max"), sw_json_count(object, "demote_min")};
}
