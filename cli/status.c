/* spillway status and doctor. */
#include "cli/feature.h"

static void
print_status(const struct volume *volume, const json_t *status)
{
    g_autofree char *problems = problems_format(json_object_get(status, "problems"));

    g_print("Volume %s%s%s: %s%s\n\n", volume->name,
            json_object_get(status, "pfs") ? ", over " : "", sw_json_text(status, "pfs"),
            *problems ? "NOT HEALTHY" : "healthy", problems);
    for (const struct feature *feature = NULL;
         (feature = feature_next(features_enabled(volume), feature));) {
        const json_t *part = feature->is_default ? status : json_object_get(status, feature->name);

        if (part)
            feature->ops->print_status(part);
    }
}

bool
command_status(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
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
