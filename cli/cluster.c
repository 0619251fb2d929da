#include "cli/cluster.h"

static gboolean
on_same_server(gconstpointer a, gconstpointer b)
{
    return strcmp(((const struct volume_brick *)a)->server_id,
                  ((const struct volume_brick *)b)->server_id) == 0;
}

GPtrArray *
cluster_servers(const struct volume *volume)
{
    GPtrArray *servers = g_ptr_array_new();

    for (guint i = 0; i < volume->bricks->len; i++) {
        struct volume_brick *brick = &g_array_index(volume->bricks, struct volume_brick, i);
        if (!g_ptr_array_find_with_equal_func(servers, brick, on_same_server, NULL))
            g_ptr_array_add(servers, brick);
    }
    return servers;
}

json_t *
cluster_ask(const struct invocation *call, const struct volume *volume,
            const struct volume_brick *server, json_t *request, GError **error)
{
    json_object_set_new(request, "volume", json_string(volume->name));
    json_t *reply = sw_rpc_call(&call->config, server->server_id, request, error);
    if (!reply)
        g_prefix_error(error, "%s: ", server->host);
    return reply;
}

bool
cluster_tell(const struct invocation *call, const struct volume *volume, json_t *request,
             GError **error)
{
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    bool told = true;

    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(json_t) reply =
            cluster_ask(call, volume, servers->pdata[i], request, told ? error : NULL);
        told = told && reply;
    }
    json_decref(request);
    return told;
}

static json_t *
find_brick(const json_t *reply, const char *path)
{
    json_t *brick;
    size_t i;

    json_array_foreach (json_object_get(reply, "bricks"), i, brick) {
        if (strcmp(sw_json_text(brick, "path"), path) == 0)
            return brick;
    }
    return NULL;
}

bool
cluster_collect(const struct volume *volume, const struct volume_brick *server, const json_t *reply,
                json_t *found, GError **error)
{
    bool complete = true;

    for (guint i = 0; i < volume->bricks->len; i++) {
        const struct volume_brick *brick = &g_array_index(volume->bricks, struct volume_brick, i);
        if (!on_same_server(brick, server))
            continue;

        g_autofree char *path = sw_printable(brick->path);
        json_t *described = find_brick(reply, path);
        if (described) {
            json_object_set_new(described, "host", json_string(brick->host));
            json_array_append(found, described);
        } else if (complete) {
            complete = sw_fail(error, "%s: brick %s is down: run `gluster volume start %s force`",
                               brick->host, path, volume->name);
        }
    }
    return complete;
}

json_t *
cluster_report(const struct invocation *call, const struct volume *volume, json_t *request,
               GError **error)
{
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    json_t *bricks = json_array();
    bool whole = true;

    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(json_t) reply =
            cluster_ask(call, volume, servers->pdata[i], request, whole ? error : NULL);

        whole = reply &&
                cluster_collect(volume, servers->pdata[i], reply, bricks, whole ? error : NULL) &&
                whole;
    }
    json_decref(request);
    return bricks;
}

bool
cluster_all_say(const json_t *bricks, const char *key)
{
    const json_t *brick;
    size_t i;

    json_array_foreach (bricks, i, brick) {
        if (!json_is_true(json_object_get(brick, key)))
            return false;
    }
    return true;
}

char *
cluster_brick_name(const json_t *brick)
{
    return g_strconcat(sw_json_text(brick, "host"), ":", sw_json_text(brick, "path"), NULL);
}

uint64_t
cluster_sum(const json_t *bricks, const char *key)
{
    const json_t *brick;
    uint64_t sum = 0;
    size_t i;

    json_array_foreach (bricks, i, brick)
        sum += sw_json_count(brick, key);
    return sum;
}

uint64_t
cluster_most(const json_t *bricks, const char *key)
{
    const json_t *brick;
    uint64_t most = 0;
    size_t i;

    json_array_foreach (bricks, i, brick)
        most = MAX(most, sw_json_count(brick, key));
    return most;
}

static void
ask_status(const struct invocation *call, const struct volume *volume,
           const struct volume_brick *server, json_t *bricks, json_t *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request = json_pack("{ss}", "op", "status");
    g_autoptr(json_t) reply = cluster_ask(call, volume, server, request, &error);
    const json_t *problem;
    size_t i;

    if (!reply || !cluster_collect(volume, server, reply, bricks, &error))
        json_array_append_new(problems, json_string(error->message));
    json_array_foreach (json_object_get(reply, "problems"), i, problem) {
        if (json_is_string(problem))
            json_array_append_new(problems,
                                  json_sprintf("%s: %s", server->host, json_string_value(problem)));
    }
}

json_t *
cluster_status(const struct invocation *call, const struct volume *volume)
{
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    const char *pfs = volume_option(volume, TIER_OPTION ".pfs");
    json_t *bricks = json_array();
    json_t *problems = json_array();

    for (guint i = 0; i < servers->len; i++)
        ask_status(call, volume, servers->pdata[i], bricks, problems);

    json_t *status =
        json_pack("{ss so sb sb si si si}", "volume", volume->name, "pfs",
                  sw_json_printable(pfs ? pfs : ""), "healthy", json_array_size(problems) == 0,
                  "complete", json_array_size(bricks) == volume->bricks->len, "capacity_bytes", 0,
                  "used_bytes", 0, "dirty_bytes", 0);
    const char *key;
    json_t *value;
    size_t i;

    json_object_foreach (json_array_get(bricks, 0), key, value) {
        if (json_is_integer(value))
            sw_json_set_count(
                status, key,
                (g_str_has_prefix(key, "oldest_") ? cluster_most : cluster_sum)(bricks, key));
    }
    json_array_foreach (bricks, i, value) {
        if (!json_is_true(json_object_get(value, "current")))
            json_object_set_new(status, "complete", json_false());
    }
    json_object_set_new(status, "problems", problems);
    json_object_set_new(status, "bricks", bricks);
    return status;
}
