#include "lib/admin/rpc.h"

#include "lib/admin/redis.h"
#include "lib/base/io.h"
#include "lib/format/brick.h"
#include "lib/format/socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define GLUSTERD_INFO SW_GLUSTERD_DIRECTORY "/glusterd.info"
#define TIMEOUT_SECONDS 15

static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = SW_RPC_SOCKET};

char *
sw_server_id(void)
{
    g_autofree char *text = NULL;
    struct sw_gfid id;
    const char *found =
        g_file_get_contents(GLUSTERD_INFO, &text, NULL, NULL) ? strstr(text, "UUID=") : NULL;

    return found && sw_gfid_parse(found + strlen("UUID="), &id) ? g_strdup(sw_gfid_text(id).text)
                                                                : NULL;
}

int
sw_rpc_listen(void)
{
    return sw_socket_listen_at(address.sun_path, SOCK_STREAM);
}

static void
set_timeout(int fd, int direction)
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};

    (void)setsockopt(fd, SOL_SOCKET, direction, &timeout, sizeof(timeout));
}

int
sw_rpc_send(int fd, const json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT);
    if (!text)
        return -ENOMEM;

    set_timeout(fd, SO_SNDTIMEO);
    for (size_t done = 0, length = strlen(text); done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(send(fd, text + done, length - done, MSG_NOSIGNAL));
        if (count < 0)
            return sw_check(-1);
        done += (size_t)count;
    }
    return sw_check(shutdown(fd, SHUT_WR));
}

json_t *
sw_rpc_receive(int fd)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[16384];
    ssize_t count;

    set_timeout(fd, SO_RCVTIMEO);
    while ((count = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof(buffer)))) > 0 &&
           text->len <= SW_RPC_MAX_BYTES)
        g_string_append_len(text, buffer, count);
    return count == 0 ? json_loadb(text->str, text->len, 0, NULL) : NULL;
}

static json_t *
call_here(const json_t *request, GError **error)
{
    SW_AUTO_FD fd = sw_check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    int rc =
        fd < 0 ? fd : sw_check(connect(fd, (const struct sockaddr *)&address, sizeof(address)));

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

static json_t *
call_there(const struct sw_config *config, const char *server_id, json_t *request, GError **error)
{
    g_autoptr(redisContext) redis = sw_redis_connect(config, error);
    if (!redis)
        return NULL;

    g_autofree char *id = g_uuid_string_random();
    g_autofree char *requests = g_strdup_printf(SW_REDIS_REQUESTS, server_id);
    g_autofree char *replies = g_strdup_printf(SW_REDIS_REPLY, id);
    json_object_set_new(request, "reply", json_string(id));
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    g_autofree char *answer = NULL;

    bool connected = sw_redis_push(redis, requests, text);
    for (int i = 0; connected && !answer && i < TIMEOUT_SECONDS; i++)
        connected = sw_redis_pop(redis, replies, &answer);
    json_t *reply = answer ? json_loads(answer, 0, NULL) : NULL;
    if (!reply) {
        /* Reported as failed, it must not be carried out when the daemon comes back. */
        freeReplyObject(sw_redis_command(redis, "LREM %s 1 %s", requests, text));
        sw_fail(error, "spillwayd does not answer through Redis at %s: start it, with that Redis",
                *config->redis_sentinels ? config->redis_sentinels : config->redis);
    }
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
