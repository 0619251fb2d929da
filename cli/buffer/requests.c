#include "cli/buffer/requests.h"

#include "cli/buffer/relay.h"
#include "cli/buffer/status.h"
#include "cli/buffer/tiering.h"
#include "cli/feature.h"
#include "cli/mount.h"

#include <unistd.h>

bool
buffer_is_reachable(void)
{
    g_autofree char *server_id = geteuid() == 0 ? sw_server_id() : NULL;
    struct sw_config config;

    /* A mistake in the settings is for require_admin to report. */
    return server_id ||
           (geteuid() == 0 && (!sw_config_load(&config, NULL) || *config.gluster_server));
}

bool
buffer_open(struct buffer *buffer, struct invocation *call, const char *name, GError **error)
{
    buffer->call = call;
    if (buffer_is_reachable())
        return require_admin(call, error) && (buffer->volume = volume_load_buffer(name, error));
    return (buffer->mount = mount_find(name, error));
}

void
buffer_clear(struct buffer *buffer)
{
    g_clear_pointer(&buffer->volume, volume_free);
    g_clear_pointer(&buffer->mount, mounted_path_free);
}

static json_t *
ask_bricks(const struct buffer *buffer, const json_t *request)
{
    g_autoptr(GError) cause = NULL;
    json_t *bricks =
        cluster_report(buffer->call, buffer->volume,
                       json_pack("{ss sI}", "op", sw_json_text(request, "op"), "span_ns",
                                 (json_int_t)sw_json_count(request, "span_ns")),
                       &cause);

    return json_pack("{so si ss*}", "bricks", bricks, "replicas", (int)buffer->volume->replicas,
                     "problem", cause ? cause->message : NULL);
}

static json_t *
ask_daemons(const struct buffer *buffer, const json_t *request, GError **error)
{
    const char *op = sw_json_text(request, "op");

    if (strcmp(op, "status") == 0)
        return json_is_true(json_object_get(request, "all_features")) && buffer->call->user == 0
                   ? features_status(buffer->call, buffer->volume)
                   : buffer_status(buffer->call, buffer->volume);
    if (g_strv_contains((const char *[]){"activity", "undrained", NULL}, op))
        return ask_bricks(buffer, request);
    if (g_strv_contains((const char *[]){"drain", "evict", "release", NULL}, op))
        return tiering_run(buffer->call, buffer->volume, op, json_object_get(request, "paths"),
                           error);
    sw_fail(error, "the servers do not know this request: upgrade them");
    return NULL;
}

json_t *
buffer_ask(const struct buffer *buffer, json_t *taken, GError **error)
{
    g_autoptr(json_t) request = taken;

    return buffer->volume ? ask_daemons(buffer, request, error)
                          : relay_call(buffer->call, buffer->mount->absolute, request, error);
}

/* The request is the user's, so nothing in it is trusted. The uid is spillwayd's. */
bool
command_relay(struct invocation *call, GError **error)
{
    g_auto(buffer_t) buffer = {call};
    g_autoptr(json_t) request = json_loadfd(STDIN_FILENO, 0, NULL);
    g_autoptr(GError) cause = NULL;
    json_t *reply = NULL;
    uint64_t uid;

    if ((call->misused = sw_parse_count(call->arguments[0], &uid) < 0 || uid > UINT32_MAX))
        return sw_fail(error, "the argument must be a uid");
    call->user = (uint32_t)uid;
    call->is_relayed = true;
    if (!json_is_object(request))
        sw_fail(&cause, "the request is malformed");
    else if ((buffer.volume = volume_load_buffer(call->volume, &cause)))
        reply = ask_daemons(&buffer, request, &cause);
    g_autofree char *message = reply ? NULL : g_utf8_make_valid(cause->message, -1);
    print_relayed(reply ? "reply" : "error", reply ?: json_string(message));
    return true;
}
