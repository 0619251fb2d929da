/* spillway status, doctor and throttle. */
#include "cli/status.h"

#include "cli/checks.h"
#include "cli/layout/feature.h"
#include "cli/recovery/feature.h"
#include "cli/recovery/input.h"
#include "cli/resilience/encoders.h"
#include "cli/resilience/feature.h"
#include "lib/common/units.h"

struct sw_size_text
status_size(const json_t *object, const char *key)
{
    return sw_size_text(sw_json_count(object, key));
}

static void
print_row(const char *name, const json_t *figures)
{
    g_print("%10s %10s %10s %10s %6" G_GUINT64_FORMAT " %6" G_GUINT64_FORMAT "  %s\n",
            status_size(figures, "capacity_bytes").text, status_size(figures, "used_bytes").text,
            status_size(figures, "dirty_bytes").text, status_size(figures, "stub_bytes").text,
            sw_json_count(figures, "held_writes"), sw_json_count(figures, "queued_writes"), name);
}

void
status_print_buffer(const json_t *status)
{
    const json_t *brick;
    size_t i;

    g_print("%10s %10s %10s %10s %6s %6s  %s\n", "capacity", "used", "undrained", "evicted", "held",
            "queued", "brick");
    json_array_foreach (json_object_get(status, "bricks"), i, brick) {
        g_autofree char *name = cluster_brick_name(brick);
        g_autofree char *label = g_strconcat(
            name, json_is_true(json_object_get(brick, "draining")) ? " (draining)" : "", NULL);
        print_row(label, brick);
    }
    print_row(json_is_true(json_object_get(status, "complete")) ? "all" : "all (incomplete)",
              status);
    g_print("\nFiles: %" G_GUINT64_FORMAT " dirty, %" G_GUINT64_FORMAT " clean, %" G_GUINT64_FORMAT
            " stub, %" G_GUINT64_FORMAT " direct\n",
            sw_json_count(status, "dirty_files"), sw_json_count(status, "clean_files"),
            sw_json_count(status, "stub_files"), sw_json_count(status, "direct_files"));
}

static void
print_status(const json_t *status)
{
    g_autofree char *problems = list_problems(json_object_get(status, "problems"));
    bool buffers = json_object_get(status, "pfs");

    g_print("Volume %s%s%s: %s%s\n\n", sw_json_text(status, "volume"), buffers ? ", over " : "",
            sw_json_text(status, "pfs"), *problems ? "NOT HEALTHY" : "healthy", problems);
    if (buffers)
        status_print_buffer(status);
    if (json_object_get(status, "resilience"))
        resilience_print_status(json_object_get(status, "resilience"));
    if (json_object_get(status, "layout"))
        layout_print_status(json_object_get(status, "layout"));
    if (json_object_get(status, "recovery"))
        recovery_print_status(json_object_get(status, "recovery"));
}

json_t *
status_gather(const struct invocation *call, const struct volume *volume)
{
    json_t *status = volume_is_enabled(volume)
                         ? cluster_status(call, volume)
                         : json_pack("{ss si si si s[]}", "volume", volume->name, "capacity_bytes",
                                     0, "used_bytes", 0, "dirty_bytes", 0, "problems");

    if (volume_is_resilient(volume))
        resilience_add_status(call, volume, status);
    if (volume_has_layouts(volume))
        layout_add_status(call, volume, status);
    if (volume_recovers(volume))
        recovery_add_status(volume, status);
    json_object_set_new(status, "healthy",
                        json_boolean(json_array_size(json_object_get(status, "problems")) == 0));
    return status;
}

bool
command_status(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    if (!volume)
        return false;

    g_autoptr(json_t) status = status_gather(call, volume);
    if (call->json)
        print_json(json_incref(status));
    else
        print_status(status);
    return true;
}

static void
add_new(json_t *problems, const json_t *more)
{
    g_autofree char *listed = list_problems(problems);
    json_t *problem;
    size_t i;

    json_array_foreach (more, i, problem) {
        if (!strstr(listed, json_string_value(problem)))
            json_array_append(problems, problem);
    }
}

bool
command_doctor(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    if (!volume)
        return false;

    const char *pfs = volume_option(volume, TIER_OPTION ".pfs");
    g_autoptr(json_t) problems = json_array();
    if (volume_is_enabled(volume)) {
        check_volume(volume, problems);
        check_settings(volume, problems);
        check_servers(call, volume, pfs ? pfs : "", true, problems);
    }
    if (volume_is_resilient(volume)) {
        g_autoptr(json_t) more = json_array();

        resilience_check(call, volume, NULL, more);
        add_new(problems, more);
    }
    if (volume_has_layouts(volume) && !volume_is_enabled(volume) && !volume_is_resilient(volume))
        check_volume(volume, problems);
    if (volume_recovers(volume))
        recovery_check(volume, problems);
    g_autoptr(json_t) status = status_gather(call, volume);
    add_new(problems, json_object_get(status, "problems"));

    bool healthy = json_array_size(problems) == 0;
    g_autofree char *listed = list_problems(problems);
    if (healthy || call->json)
        print_result(call,
                     json_pack("{ss sb sO}", "volume", volume->name, "healthy", healthy, "problems",
                               problems),
                     "Volume %s passes every check.", volume->name);
    return healthy || sw_fail(error, "volume %s has problems:%s", volume->name, listed);
}

bool
command_throttle(struct invocation *call, GError **error)
{
    const char *rate = call->arguments[0];

    call->misused = rate && !sw_config_set(&call->config, "demotion-rate", rate, error);
    g_autoptr(volume_t) volume = call->misused ? NULL : volume_load_in_use(call->volume, error);
    if (!volume)
        return false;
    if (!volume_is_enabled(volume) && !volume_is_resilient(volume) && !volume_has_layouts(volume))
        return sw_fail(error, "volume %s is no burst buffer: see `spillway enable --help`",
                       volume->name);

    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    g_autoptr(json_t) request = json_pack("{ss ss*}", "op", "throttle", "rate", rate);
    g_autoptr(json_t) rates = json_object();
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < servers->len; i++) {
        const struct volume_brick *server = servers->pdata[i];
        g_autoptr(json_t) reply = cluster_ask(call, volume, server, request, error);
        if (!reply)
            return false;

        uint64_t bytes = sw_json_count(reply, "bytes_per_second");
        sw_json_set_count(rates, server->host, bytes);
        g_string_append_printf(text, "%s%s: %s%s", i ? "\n" : "", server->host,
                               bytes ? sw_size_text(bytes).text : "unlimited",
                               bytes ? "/s for each device" : "");
    }
    print_result(call, json_pack("{sO}", "bytes_per_second", rates), "%s", text->str);
    return true;
}
