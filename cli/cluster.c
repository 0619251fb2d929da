#include "cli/cluster.h"

#include "lib/common/io.h"
#include "lib/program/foreach.h"

#define THREADS 64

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
        struct volume_brick *brick = volume_brick(volume, i);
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
    if (call->user)
        sw_json_set_count(request, "user", call->user);
    json_t *reply = sw_rpc_call(&call->config, server->server_id, request, error);
    if (!reply)
        g_prefix_error(error, "%s: ", server->host);
    return reply;
}

void
cluster_in_parallel(GArray *elements, GFunc function, gpointer context)
{
    GThreadPool *pool = g_thread_pool_new(function, context, THREADS, FALSE, NULL);

    for (size_t i = 0; i < elements->len; i++)
        g_thread_pool_push(pool, elements->data + i * g_array_get_element_size(elements), NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
}

struct asker {
    const struct invocation *call;
    const struct volume *volume;
};

static void
ask(gpointer element, gpointer context)
{
    struct cluster_answer *answer = element;
    const struct asker *asker = context;

    answer->reply =
        cluster_ask(asker->call, asker->volume, answer->server, answer->request, &answer->error);
}

static void
clear_answer(gpointer element)
{
    struct cluster_answer *answer = element;

    json_decref(answer->request);
    json_decref(answer->reply);
    g_clear_error(&answer->error);
}

GArray *
cluster_ask_all(const struct invocation *call, const struct volume *volume, const json_t *request)
{
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    GArray *answers = g_array_new(FALSE, FALSE, sizeof(struct cluster_answer));

    g_array_set_clear_func(answers, clear_answer);
    for (guint i = 0; i < servers->len; i++) {
        struct cluster_answer answer = {servers->pdata[i],
                                        json_copy(json_array_get(request, i) ?: (json_t *)request)};
        g_array_append_val(answers, answer);
    }
    cluster_in_parallel(answers, ask, &(struct asker){call, volume});
    return answers;
}

bool
cluster_has_replied(const struct cluster_answer *answer, GError **error)
{
    if (!answer->reply && error && !*error)
        *error = g_error_copy(answer->error);
    return answer->reply;
}

bool
cluster_tell(const struct invocation *call, const struct volume *volume, json_t *request,
             GError **error)
{
    g_autoptr(GArray) answers = cluster_ask_all(call, volume, request);
    bool told = true;

    SW_FOREACH_ELEMENT (const struct cluster_answer, answer, answers)
        told = cluster_has_replied(answer, error) && told;
    json_decref(request);
    return told;
}

bool
cluster_tell_bricks(const struct invocation *call, const struct volume *volume, json_t *request,
                    GError **error)
{
    bool told = true;

    for (guint i = 0; told && i < volume->bricks->len; i++) {
        g_autofree char *path = g_uri_escape_string(volume_brick(volume, i)->path, "/", FALSE);

        json_object_set_new(request, "brick", json_string(path));
        g_autoptr(json_t) reply =
            cluster_ask(call, volume, volume_brick(volume, i), request, error);
        told = reply;
    }
    json_decref(request);
    return told;
}

json_t *
cluster_find(const json_t *bricks, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(bricks); i++) {
        json_t *brick = json_array_get(bricks, i);

        if (json_object_get(brick, key) && (!text || strcmp(sw_json_text(brick, key), text) == 0))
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
        const struct volume_brick *brick = volume_brick(volume, i);
        if (!on_same_server(brick, server))
            continue;

        g_autofree char *path = sw_printable(brick->path);
        json_t *described = cluster_find(json_object_get(reply, "bricks"), "path", path);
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
    g_autoptr(GArray) answers = cluster_ask_all(call, volume, request);
    json_t *bricks = json_array();
    bool whole = true;

    SW_FOREACH_ELEMENT (const struct cluster_answer, answer, answers)
        whole =
            cluster_has_replied(answer, error) &&
            cluster_collect(volume, answer->server, answer->reply, bricks, whole ? error : NULL) &&
            whole;
    json_decref(request);
    return bricks;
}

bool
cluster_all_true(const json_t *bricks, const char *key)
{
    for (size_t i = 0; i < json_array_size(bricks); i++) {
        if (!json_is_true(json_object_get(json_array_get(bricks, i), key)))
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
    uint64_t sum = 0;

    for (size_t i = 0; i < json_array_size(bricks); i++)
        sum += sw_json_count(json_array_get(bricks, i), key);
    return sum;
}

uint64_t
cluster_max(const json_t *bricks, const char *key)
{
    uint64_t most = 0;

    for (size_t i = 0; i < json_array_size(bricks); i++)
        most = sw_max(most, sw_json_count(json_array_get(bricks, i), key));
    return most;
}
