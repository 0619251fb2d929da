#include "cli/monitor/jobs.h"

#include "lib/common/io.h"
#include "lib/program/foreach.h"
#include "lib/program/users.h"

json_t *
jobs_ask(const struct buffer *buffer, uint64_t span_ns, GError **error)
{
    g_autoptr(json_t) reply = buffer_ask(
        buffer, json_pack("{ss sI}", "op", "activity", "span_ns", (json_int_t)span_ns), error);

    if (reply && json_array_size(json_object_get(reply, "bricks")) == 0) {
        sw_fail(error, "no brick answers: %s", sw_json_text(reply, "problem"));
        return NULL;
    }
    return g_steal_pointer(&reply);
}

const char *
jobs_name_user(json_t *object)
{
    g_autofree char *user = sw_user_name((uint32_t)sw_json_count(object, "owner"));

    json_object_set_new(object, "user", json_string(user));
    return sw_json_text(object, "user");
}

char *
jobs_label(const char *name, uint32_t owner)
{
    g_autofree char *prefix = g_strdup_printf("%u:/", owner);
    g_autofree char *user = g_str_has_prefix(name, prefix) ? sw_user_name(owner) : NULL;

    return user ? g_strconcat(user, strchr(name, ':'), NULL) : g_strdup(name);
}

static void
add_counts(json_t *totals, const json_t *share, const char *const *keys)
{
    for (; *keys; keys++)
        sw_json_set_count(totals, *keys,
                          sw_json_count(totals, *keys) + sw_json_count(share, *keys));
}

/* A job waits for its slowest brick, so it has that brick's times. */
static void
add_times(json_t *job, const json_t *times)
{
    static const char *const sums[] = {"written_bytes", "spilled_bytes", NULL};
    g_autoptr(json_t) before = json_incref(json_object_get(job, "times"));
    bool is_slower = !before || sw_json_number(times, "writing_seconds") >
                                    sw_json_number(before, "writing_seconds");
    json_t *joined = json_deep_copy(is_slower ? times : before);

    add_counts(joined, is_slower ? before : times, sums);
    json_object_update_missing(joined, (json_t *)(is_slower ? before : times));
    json_object_set_new(job, "times", joined);
}

static void
add_job_share(json_t *job, const json_t *share)
{
    json_int_t turn = json_integer_value(json_object_get(share, "turn"));

    if (!json_object_get(job, "name")) {
        json_object_set_new(job, "name", json_string(sw_json_text(share, "name")));
        json_object_set_new(job, "state", json_string("idle"));
    }
    sw_json_set_count(job, "nodes",
                      sw_max(sw_json_count(job, "nodes"), sw_json_count(share, "nodes")));
    add_counts(job, share, (const char *[]){"burst_bytes", "ssd_bytes", "dirty_bytes", NULL});
    add_times(job, json_object_get(share, "times"));
    if (turn >= 0 && json_is_true(json_object_get(share, "direct")))
        json_object_set_new(job, "state", json_string("direct"));
    else if (turn == 0 || (turn > 0 && strcmp(sw_json_text(job, "state"), "idle") == 0))
        json_object_set_new(job, "state", json_string(turn == 0 ? "writing" : "queued"));
}

static void
add_user_share(json_t *user, const json_t *share)
{
    add_counts(
        user, share,
        (const char *[]){"ssd_bytes", "dirty_bytes", "dirty_limit_bytes", "pinned_bytes", NULL});
}

static int
busiest_first(gconstpointer a, gconstpointer b)
{
    int order = (strcmp(sw_json_text(a, "state"), "idle") == 0) -
                (strcmp(sw_json_text(b, "state"), "idle") == 0);

    order =
        order ? order : sw_order(sw_json_count(b, "dirty_bytes"), sw_json_count(a, "dirty_bytes"));
    order = order ? order : sw_order(sw_json_count(b, "ssd_bytes"), sw_json_count(a, "ssd_bytes"));
    return order ? order : strcmp(sw_json_text(a, "name"), sw_json_text(b, "name"));
}

static json_t *
sum(const json_t *bricks, const char *list, const char *id_key,
    void (*add)(json_t *totals, const json_t *share))
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    json_t *listed = json_array();

    SW_FOREACH_JSON (brick, bricks) {
        SW_FOREACH_JSON (share, json_object_get(brick, list)) {
            uint64_t id = sw_json_count(share, id_key);
            json_t *totals = g_hash_table_lookup(all, &id);

            if (!totals) {
                totals = json_pack("{sI}", "owner", (json_int_t)sw_json_count(share, "owner"));
                (void)jobs_name_user(totals);
                g_hash_table_insert(all, g_memdup2(&id, sizeof(id)), totals);
            }
            add(totals, share);
        }
    }
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(all), busiest_first);
    for (const GList *item = sorted; item; item = item->next)
        json_array_append_new(listed, item->data);
    return listed;
}

json_t *
jobs_sum(const json_t *bricks)
{
    return sum(bricks, "jobs", "job", add_job_share);
}

json_t *
jobs_sum_users(const json_t *bricks)
{
    return sum(bricks, "users", "owner", add_user_share);
}
