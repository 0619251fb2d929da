#include "cli/layout/feature.h"

#include "cli/checks.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>

#define PATIENCE_NS (120 * SW_SECOND_NS)

static char *
plain_budget(const char *text)
{
    uint64_t number;

    if (strchr(text, '%'))
        return sw_parse_percent(text, &number) == 0 && number <= 100
                   ? g_strdup_printf("%" PRIu64 "%%", number)
                   : NULL;
    /* A bare 10 is more likely a share that has lost its sign than ten bytes. */
    return sw_parse_size(text, &number) == 0 && number >= SW_MIB && number <= INT64_MAX
               ? g_strdup_printf("%" PRIu64, number)
               : NULL;
}

static char *
plain_mode(const char *text)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));

    if (strcmp(word, "automatic") == 0 || strcmp(word, "auto") == 0)
        return g_strdup("on");
    return strcmp(word, "manual") == 0 ? g_strdup("off") : NULL;
}

static char *
plain_time(const char *text)
{
    uint64_t ns;

    return sw_parse_duration(text, &ns) == 0 && ns >= SW_SECOND_NS && ns <= 3650 * SW_DAY_NS
               ? g_strdup_printf("%" PRIu64 "s", ns / SW_SECOND_NS)
               : NULL;
}

static const struct {
    const char *flag;
    const char *option;
    char *(*plain)(const char *text); /* as a volfile takes it; NULL if it is not valid */
    const char *expected;
} settings[LAYOUT_SETTINGS] = {
    {"layout-budget", LAYOUT_OPTION ".budget", plain_budget,
     "a size of at least 1M, or a share such as 10%"},
    {"layout-mode", LAYOUT_OPTION ".automatic", plain_mode, "automatic or manual"},
    {"layout-unused-after", LAYOUT_OPTION ".unused-after", plain_time, "a time from 1s to 10y"},
};

void
layout_setup_clear(struct layout_setup *setup)
{
    for (size_t i = 0; i < LAYOUT_SETTINGS; i++)
        g_free(setup->values[i]);
}

bool
layout_is_asked(const struct invocation *call)
{
    bool asked = option_flag(call, "layout");

    for (size_t i = 0; i < LAYOUT_SETTINGS; i++)
        asked = asked || option_text(call, settings[i].flag);
    return asked;
}

static json_t *
new_request(void)
{
    return json_pack("{ss}", "op", "arrangers");
}

static json_t *
request_with(const char *key, json_t *value)
{
    json_t *request = new_request();

    json_object_set_new(request, key, value);
    return request;
}

bool
layout_prepare(struct invocation *call, const struct volume *volume, struct layout_setup *setup,
               json_t *problems, GError **error)
{
    g_autoptr(GError) silence = NULL;

    for (size_t i = 0; i < LAYOUT_SETTINGS; i++) {
        const char *given = option_text(call, settings[i].flag);
        g_autofree char *shown = given ? sw_printable(given) : NULL;

        setup->values[i] = given ? settings[i].plain(given) : NULL;
        call->misused = given && !setup->values[i];
        if (call->misused)
            return sw_fail(error, "--%s is \"%s\", but must be %s", settings[i].flag, shown,
                           settings[i].expected);
    }
    check_volume(volume, problems);
    if (!cluster_tell(call, volume, new_request(), &silence))
        json_array_append_new(problems, json_string(silence->message));
    return true;
}

/* A new epoch, since files may have been written while the translator was away. */
bool
layout_configure(const struct volume *volume, const struct layout_setup *setup, GError **error)
{
    g_autofree char *epoch = g_strdup_printf("%u", (unsigned)sw_random_id());

    for (size_t i = 0; i < LAYOUT_SETTINGS; i++) {
        if (setup->values[i] &&
            g_strcmp0(setup->values[i], volume_option(volume, settings[i].option)) != 0 &&
            !volume_run(volume, "set", settings[i].option, setup->values[i], error))
            return false;
    }
    return volume_has_layouts(volume) ||
           volume_run(volume, "set", LAYOUT_OPTION ".epoch", epoch, error);
}

/* Returns the bricks' reports once all have the key as true. Takes the request's reference. */
static json_t *
await_all(const struct invocation *call, const struct volume *volume, json_t *taken,
          const char *key, GError **error)
{
    g_autoptr(json_t) request = taken;

    for (uint64_t start_ns = sw_now_ns();; g_usleep(G_USEC_PER_SEC / 10)) {
        g_autoptr(GError) silence = NULL;
        g_autoptr(json_t) bricks = cluster_report(call, volume, json_incref(request), &silence);

        if (!silence && cluster_all_say(bricks, key))
            return g_steal_pointer(&bricks);
        if (sw_now_ns() - start_ns > (silence ? PATIENCE_NS / 4 : PATIENCE_NS)) {
            sw_fail(error, "%s",
                    silence ? silence->message : "a brick is busy with its replicas: try again");
            return NULL;
        }
    }
}

bool
layout_await(const struct invocation *call, const struct volume *volume, GError **error)
{
    g_autoptr(json_t) bricks = await_all(call, volume, new_request(), "settled", error);

    return bricks;
}

bool
layout_clear(const struct invocation *call, const struct volume *volume, GError **error)
{
    g_autoptr(json_t) bricks =
        await_all(call, volume, request_with("clear", json_true()), "clear", error);

    return bricks;
}

void
layout_resume(const struct invocation *call, const struct volume *volume)
{
    (void)cluster_tell(call, volume, request_with("clear", json_false()), NULL);
}

static void
add_costs(json_t *brick, json_t *all, GString *text)
{
    g_autofree char *name = cluster_brick_name(brick);
    json_t *costs = json_object_get(brick, "costs");

    json_object_set(all, name, costs);
    g_string_append_printf(text, "\n%8.3f ms %10s %8.3f ms %10s  %s",
                           1e3 * json_real_value(json_object_get(costs, "storage_seconds")),
                           sw_size_text(sw_json_count(costs, "storage_bytes_per_second")).text,
                           1e3 * json_real_value(json_object_get(costs, "network_seconds")),
                           sw_size_text(sw_json_count(costs, "network_bytes_per_second")).text,
                           name);
}

bool
layout_calibrate(const struct invocation *call, const struct volume *volume, json_t *result,
                 GString *text, GError **error)
{
    g_autoptr(GError) silence = NULL;
    g_autoptr(json_t) bricks = cluster_report(call, volume, new_request(), &silence);
    json_t *all = json_object();

    json_object_set_new(result, "read_costs", all);
    if (silence)
        return sw_fail(error, "%s", silence->message);
    g_string_append_printf(text, "%11s %10s %11s %10s", "seek", "device/s", "round trip",
                           "network/s");
    for (size_t i = 0; i < json_array_size(bricks); i++) {
        json_t *id = json_object_get(json_array_get(bricks, i), "id");
        g_autoptr(json_t) after =
            cluster_tell(call, volume, request_with("calibrate", json_incref(id)), error)
                ? await_all(call, volume, new_request(), "settled", error)
                : NULL;
        json_t *brick = json_array_get(after, i);

        if (!after)
            return false;
        if (json_object_get(brick, "calibration_error"))
            return sw_fail(error, "%s:%s cannot be timed: %s", sw_json_text(brick, "host"),
                           sw_json_text(brick, "path"), sw_json_text(brick, "calibration_error"));
        add_costs(brick, all, text);
    }
    return true;
}

void
layout_add_status(const struct invocation *call, const struct volume *volume, json_t *status)
{
    static const char *const sums[] = {"replicas", "replica_bytes", "budget_bytes", "served_bytes"};
    g_autoptr(GError) error = NULL;
    json_t *bricks = cluster_report(call, volume, new_request(), &error);
    json_t *problems = json_object_get(status, "problems");
    json_t *layout =
        json_pack("{sb sb so}", "automatic", cluster_all_say(bricks, "automatic"), "calibrated",
                  cluster_all_say(bricks, "calibrated"), "bricks", bricks);

    for (size_t i = 0; i < SW_COUNT(sums); i++)
        sw_json_set_count(layout, sums[i], cluster_sum(bricks, sums[i]));
    if (!volume_is_enabled(volume) && !volume_is_resilient(volume)) {
        sw_json_set_count(status, "capacity_bytes", cluster_sum(bricks, "capacity_bytes"));
        sw_json_set_count(status, "used_bytes", cluster_sum(bricks, "used_bytes"));
        if (error)
            json_array_append_new(problems, json_string(error->message));
    }
    json_object_set_new(status, "layout", layout);
}

void
layout_print_status(const json_t *layout)
{
    g_print("Partial replicas: %" PRIu64 ", taking %s of a budget of %s; %s read from them\n",
            sw_json_count(layout, "replicas"),
            sw_size_text(sw_json_count(layout, "replica_bytes")).text,
            sw_size_text(sw_json_count(layout, "budget_bytes")).text,
            sw_size_text(sw_json_count(layout, "served_bytes")).text);
    if (!json_is_true(json_object_get(layout, "calibrated")))
        g_print("Bricks count as disks until `spillway calibrate` has timed them.\n");
}
