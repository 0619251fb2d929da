/* spillway status and doctor. */
#include "cli/buffer/status.h"
#include "cli/feature.h"
#include "cli/monitor/jobs.h"

static void
print_heading(const json_t *status)
{
    g_autofree char *problems = problems_format(json_object_get(status, "problems"));

    g_print("Volume %s%s%s: %s%s\n\n", sw_json_text(status, "volume"),
            json_object_get(status, "pfs") ? ", over " : "", sw_json_text(status, "pfs"),
            *problems ? "NOT HEALTHY" : "healthy", problems);
}

static void
print_status(const struct volume *volume, const json_t *status)
{
    print_heading(status);
    for (const struct feature *feature = NULL;
         (feature = feature_next(features_enabled(volume), feature));) {
        const json_t *part = feature->is_default ? status : json_object_get(status, feature->name);

        if (part)
            feature->ops->print_status(part);
    }
}

/* The burst buffer's status, and the caller's share of it. */
static bool
show_on_client(struct invocation *call, GError **error)
{
    g_auto(buffer_t) buffer = {0};
    g_autoptr(json_t) status =
        buffer_open(&buffer, call, call->volume, error)
            ? buffer_ask(&buffer, json_pack("{ss sb}", "op", "status", "all_features", true), error)
            : NULL;
    if (!status)
        return false;

    g_autoptr(json_t) activity = geteuid() == 0 ? NULL : jobs_ask(&buffer, 0, NULL);
    g_autoptr(json_t) users = jobs_sum_users(json_object_get(activity, "bricks"));
    const json_t *own = json_array_get(users, 0);
    if (activity)
        json_object_set_new(status, "own",
                            json_pack("{sI sI sI}", "ssd_bytes",
                                      (json_int_t)sw_json_count(own, "ssd_bytes"), "dirty_bytes",
                                      (json_int_t)sw_json_count(own, "dirty_bytes"), "pinned_bytes",
                                      (json_int_t)sw_json_count(own, "pinned_bytes")));
    if (call->json) {
        print_json(json_incref(status));
        return true;
    }
    print_heading(status);
    buffer_status_print(status);
    if (activity)
        g_print("Yours: %s on SSD, %s undrained, %s pinned\n",
                member_size_text(own, "ssd_bytes").text, member_size_text(own, "dirty_bytes").text,
                member_size_text(own, "pinned_bytes").text);
    return true;
}

bool
command_status(struct invocation *call, GError **error)
{
    if (!buffer_is_reachable())
        return show_on_client(call, error);

    g_autoptr(volume_t) volume =
        require_admin(call, error) ? volume_load_in_use(call->volume, error) : NULL;
    if (!volume)
        return false;

    g_autoptr(json_t) status = features_status(call, volume);
    if (call->json)
        print_json(json_incref(status));
    else
        print_status(volume, status);
    return true;
}

bool
command_doctor(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    if (!volume)
        return false;

    g_autoptr(json_t) problems = json_array();
    for (const struct feature *feature = NULL;
         (feature = feature_next(features_enabled(volume), feature));)
        feature_check(feature, call, volume, false, problems);

    g_autoptr(json_t) status = features_status(call, volume);
    const json_t *current = json_object_get(status, "problems");
    for (size_t i = 0; i < json_array_size(current); i++)
        problems_add(problems, "%s", json_string_value(json_array_get(current, i)));

    bool healthy = json_array_size(problems) == 0;
    g_autofree char *listed = problems_format(problems);
    if (healthy || call->json)
        print_result(call,
                     json_pack("{ss sb sO}", "volume", volume->name, "healthy", healthy, "problems",
                               problems),
                     "Volume %s passes every check.", volume->name);
    return healthy || sw_fail(error, "volume %s has problems:%s", volume->name, listed);
}
