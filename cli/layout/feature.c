/* Partial replicas in enable, disable, status and calibrate. */
#include "cli/feature.h"

#include "lib/common/io.h"

#include <inttypes.h>

#define BUSY_TIMEOUT_NS (120 * SW_SECOND_NS)
#define DOWN_TIMEOUT_NS (30 * SW_SECOND_NS)

static char *
normalize_budget(const char *text)
{
    uint64_t number;

    if (strchr(text, '%'))
        return sw_parse_percent(text, &number) == 0 && number <= 100
                   ? g_strdup_printf("%" PRIu64 "%%", number)
                   : NULL;
    /* A bare 10 is more likely a percentage without its sign than ten bytes. */
    return sw_parse_size(text, &number) == 0 && number >= SW_MIB && number <= INT64_MAX
               ? g_strdup_printf("%" PRIu64, number)
               : NULL;
}

static char *
normalize_mode(const char *text)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));

    if (strcmp(word, "automatic") == 0 || strcmp(word, "auto") == 0)
        return g_strdup("on");
    return strcmp(word, "manual") == 0 ? g_strdup("off") : NULL;
}

static const struct feature_option options[] = {
    {{"SIZE|PERCENT", "The most of each brick that they may take; 10%", {"layout-budget"}},
     LAYOUT_OPTION ".budget",
     normalize_budget,
     "a size of at least 1M, or a share such as 10%"},
    {{"MODE",
      "automatic (the default); or manual, for `spillway layout build` alone",
      {"layout-mode"}},
     LAYOUT_OPTION ".automatic",
     normalize_mode,
     "automatic or manual"},
    {{"TIME", "Remove a replica that has not been read for this long; 7d", {"layout-unused-after"}},
     LAYOUT_OPTION ".unused-after",
     feature_normalize_time,
     FEATURE_TIME_EXPECTED},
    {{NULL}},
};

/* A request to the layout builders. Without a key, it only asks for their reports. */
static json_t *
new_request(const char *key, json_t *value)
{
    json_t *request = json_pack("{ss}", "op", "arrangers");

    if (key)
        json_object_set_new(request, key, value);
    return request;
}

/* A new activation, since files may have been written while the translator was not loaded. */
static bool
plan(const struct invocation *call, struct volume *volume, GError **error)
{
    if (!volume_option(volume, LAYOUT_OPTION))
        volume_plan_option(volume, LAYOUT_OPTION ".epoch", "%u", (unsigned)sw_random_id());
    return true;
}

static void
check(const struct invocation *call, const struct volume *volume, bool enabling, json_t *problems)
{
    g_autoptr(GError) error = NULL;

    if (enabling && !cluster_tell(call, volume, new_request(NULL, NULL), &error))
        problems_add(problems, "%s", error->message);
}

/* Repeats the request until every brick reports the key as true. Takes the request's reference. */
static bool
await_all(const struct invocation *call, const struct volume *volume, json_t *taken,
          const char *key, GError **error)
{
    g_autoptr(json_t) request = taken;

    for (uint64_t start_ns = sw_now_ns();; g_usleep(G_USEC_PER_SEC / 10)) {
        g_autoptr(GError) down = NULL;
        g_autoptr(json_t) bricks = cluster_report(call, volume, json_incref(request), &down);

        if (!down && cluster_all_true(bricks, key))
            return true;
        if (sw_now_ns() - start_ns > (down ? DOWN_TIMEOUT_NS : BUSY_TIMEOUT_NS))
            return sw_fail(error, "%s",
                           down ? down->message : "a brick is busy with its replicas: try again");
    }
}

static bool
await_idle(const struct invocation *call, const struct volume *volume, GError **error)
{
    return await_all(call, volume, new_request(NULL, NULL), "settled", error);
}

/* No replica is built afterwards, until the bricks restart or resume_building is called. */
static bool
remove_replicas(const struct invocation *call, const struct volume *volume, GError **error)
{
    return await_all(call, volume, new_request("clear", json_true()), "clear", error);
}

static bool
resume_building(const struct invocation *call, const struct volume *volume, GError **error)
{
    (void)cluster_tell(call, volume, new_request("clear", json_false()), NULL);
    return true;
}

/* One brick at a time, since bricks may share a device or a network. */
static bool
calibrate(const struct invocation *call, const struct volume *volume, json_t *result, GString *text,
          GError **error)
{
    g_autoptr(json_t) bricks = cluster_report(call, volume, new_request(NULL, NULL), error);
    json_t *all = json_object();

    json_object_set_new(result, "read_costs", all);
    g_string_append_printf(text, "%11s %10s %11s %10s", "seek", "device/s", "round trip",
                           "network/s");
    for (size_t i = 0; !*error && i < json_array_size(bricks); i++) {
        json_t *id = json_object_get(json_array_get(bricks, i), "id");
        if (!cluster_tell(call, volume, new_request("calibrate", json_incref(id)), error) ||
            !await_idle(call, volume, error))
            return false;

        g_autoptr(json_t) after = cluster_report(call, volume, new_request(NULL, NULL), error);
        const json_t *brick = json_array_get(after, i);
        g_autofree char *name = cluster_brick_name(brick);
        json_t *costs = json_object_get(brick, "costs");
        if (!*error && json_object_get(brick, "calibration_error"))
            return sw_fail(error, "%s cannot be timed: %s", name,
                           sw_json_text(brick, "calibration_error"));
        json_object_set(all, name, costs);
        g_string_append_printf(text, "\n%8.3f ms %10s %8.3f ms %10s  %s",
                               1e3 * sw_json_number(costs, "storage_seconds"),
                               member_size_text(costs, "storage_bytes_per_second").text,
                               1e3 * sw_json_number(costs, "network_seconds"),
                               member_size_text(costs, "network_bytes_per_second").text, name);
    }
    return !*error;
}

static void
add_status(const struct invocation *call, const struct volume *volume, json_t *status)
{
    static const char *const sums[] = {"replicas", "replica_bytes", "budget_bytes", "served_bytes"};
    g_autoptr(GError) error = NULL;
    json_t *bricks = cluster_report(call, volume, new_request(NULL, NULL), &error);
    json_t *layout =
        json_pack("{sb sb so}", "automatic", cluster_all_true(bricks, "automatic"), "calibrated",
                  cluster_all_true(bricks, "calibrated"), "bricks", bricks);

    for (size_t i = 0; i < SW_COUNT(sums); i++)
        sw_json_set_count(layout, sums[i], cluster_sum(bricks, sums[i]));
    /* Otherwise an earlier feature has reported the bricks' sizes, and those that are down. */
    if (!volume_is_buffer(volume) && !volume_is_resilient(volume)) {
        sw_json_set_count(status, "capacity_bytes", cluster_sum(bricks, "capacity_bytes"));
        sw_json_set_count(status, "used_bytes", cluster_sum(bricks, "used_bytes"));
        if (error)
            problems_add(json_object_get(status, "problems"), "%s", error->message);
    }
    json_object_set_new(status, "layout", layout);
}

static void
print_status(const json_t *layout)
{
    g_print("Partial replicas: %" PRIu64 ", taking %s of a budget of %s; %s read from them\n",
            sw_json_count(layout, "replicas"), member_size_text(layout, "replica_bytes").text,
            member_size_text(layout, "budget_bytes").text,
            member_size_text(layout, "served_bytes").text);
    if (!json_is_true(json_object_get(layout, "calibrated")))
        g_print("Bricks count as disks until `spillway calibrate` has timed them.\n");
}

const struct feature_ops layout_feature_ops = {
    .options = options,
    .plan = plan,
    .check = check,
    .steps[ENABLE_RESTARTED] = await_idle,
    .steps[DISABLE_BEGIN] = remove_replicas,
    .steps[DISABLE_FAILED] = resume_building,
    .add_status = add_status,
    .print_status = print_status,
    .calibrate = calibrate,
};
