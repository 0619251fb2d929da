/* spillway throttle and calibrate: limiting and measuring the rates of the bricks' devices. */
#include "cli/feature.h"

bool
command_throttle(struct invocation *call, GError **error)
{
    const char *given = call->arguments[0];
    uint64_t bytes = 1;
    bool pauses = given && (g_ascii_strcasecmp(given, "pause") == 0 ||
                            (sw_parse_rate(given, &bytes) == 0 && bytes == 0));
    const char *rate = !given || pauses || g_ascii_strcasecmp(given, "resume") == 0 ? NULL : given;

    call->misused = rate && !sw_config_set(&call->config, "demotion-rate", rate, error);
    g_autoptr(volume_t) volume = call->misused ? NULL : volume_load_in_use(call->volume, error);
    if (!volume)
        return false;
    if (!features_on_bricks(features_enabled(volume)))
        return sw_fail(error, "volume %s is no burst buffer: see `spillway enable --help`",
                       volume->name);

    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    g_autoptr(json_t) request = json_pack("{ss ss* so*}", "op", "throttle", "rate", rate, "paused",
                                          given ? json_boolean(pauses) : NULL);
    g_autoptr(json_t) paused = json_array();
    g_autoptr(json_t) rates = json_object();
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < servers->len; i++) {
        const struct volume_brick *server = servers->pdata[i];
        g_autoptr(json_t) reply = cluster_ask(call, volume, server, request, error);
        if (!reply)
            return false;

        bool is_paused = json_is_true(json_object_get(reply, "paused"));
        if (is_paused)
            json_array_append_new(paused, json_string(server->host));
        bytes = sw_json_count(reply, "bytes_per_second");
        sw_json_set_count(rates, server->host, bytes);
        g_string_append_printf(
            text, "%s%s: %s%s%s", i ? "\n" : "", server->host,
            is_paused ? "paused until `spillway throttle resume`, and then " : "",
            bytes ? sw_size_text(bytes).text : "unlimited", bytes ? "/s for each device" : "");
    }
    print_result(call, json_pack("{sO sO}", "bytes_per_second", rates, "paused", paused), "%s",
                 text->str);
    return true;
}

bool
command_calibrate(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(json_t) result = json_object();
    if (!volume)
        return false;

    for (const struct feature *feature = NULL;
         (feature = feature_next(features_enabled(volume), feature));) {
        if (!feature->ops->calibrate)
            continue;
        g_string_append(text, text->len ? "\n\n" : "");
        if (!feature->ops->calibrate(call, volume, result, text, error))
            return false;
    }
    if (text->len == 0)
        return sw_fail(error,
                       "volume %s is no burst buffer, and has no partial replicas: see `spillway "
                       "enable --help`",
                       volume->name);
    print_result(call, json_incref(result), "%s", text->str);
    return true;
}
