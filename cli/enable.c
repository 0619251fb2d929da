/* spillway enable and disable: the steps of feature.h, around one restart of the volume. */
#include "cli/feature.h"

#include <stdio.h>
#include <unistd.h>

/* These help large writes, but nothing depends on them, so doctor and disable leave them alone. */
static const struct gluster_option checkpoint_profile[] = {
    {"performance.write-behind-window-size", "4MB", "1MB"},
    {"performance.client-io-threads", "off", "on"},
    {NULL},
};

static bool
confirm_restart(const struct invocation *call, const struct volume *volume, GError **error)
{
    char answer[16];

    if (!volume->started || call->yes || !isatty(STDIN_FILENO))
        return true;
    g_printerr("Volume %s will restart, and I/O under way on it will fail. Go on? [y/N] ",
               volume->name);
    return (fgets(answer, sizeof(answer), stdin) && g_ascii_tolower(answer[0]) == 'y') ||
           sw_fail(error, "nothing was changed");
}

static bool
plan_profile(const struct invocation *call, struct volume *volume, GError **error)
{
    const char *name = option_text(call, "profile");
    g_autofree char *shown = name ? sw_printable(name) : NULL;

    if (name && g_ascii_strcasecmp(name, "checkpoint") != 0)
        return sw_fail(error, "there is no profile %s: the only one is checkpoint", shown);
    volume_plan_options(volume, name ? checkpoint_profile : NULL);
    return true;
}

static bool
plan_and_check(feature_set set, struct invocation *call, struct volume *volume, GError **error)
{
    g_autoptr(json_t) problems = json_array();

    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        if (!feature_plan(feature, call, volume, error))
            return false;
        feature_check(feature, call, volume, true, problems);
    }
    g_autofree char *listed = problems_format(problems);
    return !*listed || sw_fail(error, "nothing was changed, because:%s", listed);
}

/* A started volume is started again even if an option cannot be set. */
static bool
load_translators(feature_set set, const struct volume *volume, GError **error)
{
    bool loaded = true;

    if (volume->started && !volume_run(volume, "stop", NULL, NULL, error))
        return false;
    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        for (const struct feature_translator *xl = feature->translators; xl->option; xl++)
            loaded = loaded && volume_run(volume, "set", xl->option, xl->above, error);
    }
    return (!volume->started || volume_run(volume, "start", NULL, NULL, loaded ? error : NULL)) &&
           loaded;
}

static void
print_enabled(feature_set set, const struct invocation *call, const struct volume *volume)
{
    feature_set reported = set | (features_on_bricks(set) ? features_on_bricks(FEATURES_ALL) : 0);
    const char *pfs = volume_option(volume, TIER_OPTION ".pfs");
    json_t *result = json_pack("{ss}", "volume", volume->name);
    g_autoptr(GString) text = g_string_new(NULL);

    for (const struct feature *feature = NULL; (feature = feature_next(reported, feature));) {
        bool is_on = (set | features_enabled(volume)) & FEATURE_BIT(feature);

        json_object_set_new(result, feature->is_default ? "enabled" : feature->name,
                            json_boolean(is_on || feature->is_default));
    }
    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        g_string_append_printf(text, "%s%s", text->len ? ", and " : "", feature->effect);
        if (feature->is_default) {
            g_string_append_printf(text, " over %s", pfs);
            json_object_set_new(result, "pfs", json_string(pfs));
        }
    }
    print_result(call, result, "Volume %s %s.", volume->name, text->str);
}

bool
command_enable(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load(call->volume, error);
    if (!volume || !volume_is_served_here(volume, error) || !plan_profile(call, volume, error))
        return false;

    feature_set set = features_to_enable(call, volume);
    bool restarts = features_need_restart(set, volume);
    if (!plan_and_check(set, call, volume, error) ||
        (restarts && !confirm_restart(call, volume, error)) ||
        !features_run(set, ENABLE_SET_UP, call, volume, error)) {
        (void)features_run(set, ENABLE_FAILED, call, volume, NULL);
        return false;
    }
    if (!volume_set_planned(volume, error) || (restarts && !load_translators(set, volume, error)) ||
        (restarts && volume->started &&
         !features_run(set, ENABLE_RESTARTED, call, volume, error)) ||
        !features_run(set, ENABLE_FINISH, call, volume, error))
        return false;
    print_enabled(set, call, volume);
    return true;
}

/* If it fails the volume stays stopped: it may have lost options that guard it. */
static bool
unload_translators(feature_set set, const struct invocation *call, const struct volume *volume,
                   GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    if (!volume_run(volume, "stop", NULL, NULL, error))
        return false;
    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        for (const struct feature_translator *xl = feature->translators; xl->option; xl++) {
            const char *name = strrchr(xl->option, '.') + 1;

            if (xl->guarded &&
                !cluster_tell_bricks(
                    call, volume, json_pack("{ss ss}", "op", "unload", "translator", name), error))
                return false;
            g_strv_builder_add(builder, xl->option);
        }
        for (const struct gluster_option *option = feature->sets; option && option->key; option++) {
            if (option->reset_by_disable)
                g_strv_builder_add(builder, option->key);
        }
    }
    g_auto(GStrv) keys = g_strv_builder_end(builder);
    return volume_remove_options(volume, (const char *const *)keys, error);
}

static bool
disable_on_bricks(feature_set set, const struct invocation *call, const struct volume *volume,
                  GError **error)
{
    if (!features_run(set, DISABLE_CHECK, call, volume, error) ||
        !confirm_restart(call, volume, error))
        return false;
    if (features_run(set, DISABLE_BEGIN, call, volume, error) &&
        features_run(set, DISABLE_RESTORE_DATA, call, volume, error) &&
        features_run(set, DISABLE_FREEZE, call, volume, error) &&
        unload_translators(set, call, volume, error))
        return true;
    (void)features_run(set, DISABLE_FAILED, call, volume, NULL);
    return false;
}

bool
command_disable(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    if (!volume || !volume_is_served_here(volume, error))
        return false;

    feature_set set = features_to_disable(call, volume, error);
    feature_set on_bricks = features_on_bricks(set);
    if (!set || (on_bricks && !disable_on_bricks(on_bricks, call, volume, error)) ||
        !features_run(set, DISABLE_FINISH, call, volume, error) ||
        !features_run(set, DISABLE_CLEAN_UP, call, volume, error))
        return false;

    json_t *result = json_pack("{ss}", "volume", volume->name);
    bool is_stock = !features_named(call);
    for (const struct feature *feature = features; feature->name; feature++)
        json_object_set_new(result, feature->is_default ? "enabled" : feature->name,
                            json_boolean(features_enabled(volume) & ~set & FEATURE_BIT(feature)));
    print_result(call, result, "Volume %s %s.%s", volume->name,
                 is_stock ? "is stock Gluster again" : "has given that up",
                 is_stock && volume_is_buffer(volume) ? " The PFS keeps what was demoted." : "");
    return true;
}
