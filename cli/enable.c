/* spillway enable and disable: the steps of feature.h, around one restart of the bricks. */
#include "cli/feature.h"

#include "cli/found_options.h"
#include "cli/restart/restart.h"

/* These help large writes, but nothing depends on them, so doctor leaves them alone. */
static const struct gluster_option checkpoint_profile[] = {
    {"performance.write-behind-window-size", "4MB", "1MB"},
    {"performance.client-io-threads", "off", "on"},
    {NULL},
};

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
        found_options_note_planned(volume, feature->name);
        feature_check(feature, call, volume, true, problems);
    }
    g_autofree char *listed = problems_format(problems);
    return !*listed || sw_fail(error, "nothing was changed, because:%s", listed);
}

static bool
set_options(feature_set set, const struct volume *volume, GError **error)
{
    bool are_set = volume_set_planned(volume, error);

    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        for (const struct feature_translator *xl = feature->translators; xl->option; xl++)
            are_set = are_set && (volume_option(volume, xl->option) ||
                                  volume_run(volume, "set", xl->option, xl->above, error));
    }
    return are_set;
}

static bool
load_translators(feature_set set, const struct invocation *call, const struct volume *volume,
                 GError **error)
{
    if (!restart_begin(volume, error))
        return false;
    if (!set_options(set, volume, error)) {
        restart_cancel(volume);
        return false;
    }
    return restart_finish(volume, error) &&
           features_run(set, ENABLE_RESTARTED, call, volume, error);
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
    bool restarts = volume->started && features_need_restart(set, volume);
    if (!plan_and_check(set, call, volume, error) ||
        (restarts && !restart_confirm(call, volume, error)) ||
        !features_run(set, ENABLE_SET_UP, call, volume, error)) {
        (void)features_run(set, ENABLE_FAILED, call, volume, NULL);
        return false;
    }
    if (!(restarts ? load_translators(set, call, volume, error)
                   : set_options(set, volume, error)) ||
        !features_run(set, ENABLE_FINISH, call, volume, error))
        return false;
    print_enabled(set, call, volume);
    return true;
}

/* Lets the bricks start without the translators. Returns the changes of options that drop them. */
static json_t *
remove_guards(feature_set set, const struct invocation *call, const struct volume *volume,
              GError **error)
{
    g_autoptr(json_t) changes = found_options_restore(volume, features_enabled(volume) & ~set);

    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        for (const struct feature_translator *xl = feature->translators; xl->option; xl++) {
            const char *name = strrchr(xl->option, '.') + 1;

            if (xl->guarded &&
                !cluster_tell_bricks(
                    call, volume, json_pack("{ss ss}", "op", "unload", "translator", name), error))
                return NULL;
            json_object_set_new(changes, xl->option, json_null());
        }
    }
    return g_steal_pointer(&changes);
}

/* Once a guard is gone, the bricks stay frozen even if this fails. */
static bool
unload_translators(feature_set set, const struct invocation *call, const struct volume *volume,
                   GError **error)
{
    g_autoptr(json_t) changes = remove_guards(set, call, volume, error);

    if (!changes) {
        restart_cancel(volume);
        g_prefix_error(error, "mend this, and run the command again: ");
        return false;
    }
    /* The volfiles stay held if that fails, since they may have lost options that guard the volume.
     */
    if (!volume_rewrite_options(volume, changes, error) || !restart_finish(volume, error))
        return false;
    volume_restore_granular_heal(volume);
    return true;
}

static bool
disable_on_bricks(feature_set set, const struct invocation *call, const struct volume *volume,
                  GError **error)
{
    if (!features_run(set, DISABLE_CHECK, call, volume, error) ||
        !restart_confirm(call, volume, error))
        return false;
    if (features_run(set, DISABLE_BEGIN, call, volume, error) &&
        features_run(set, DISABLE_RESTORE_DATA, call, volume, error) &&
        features_run(set, DISABLE_FREEZE, call, volume, error) && restart_begin(volume, error))
        return unload_translators(set, call, volume, error);
    (void)features_run(set, DISABLE_FAILED, call, volume, NULL);
    return false;
}

/* The features that have no translator on the bricks are switched off last. */
static bool
restore_remaining_options(const char *name, GError **error)
{
    g_autoptr(volume_t) volume = volume_load(name, error);
    g_autoptr(json_t) changes =
        volume ? found_options_restore(volume, features_enabled(volume)) : NULL;

    return changes && volume_change_options(volume, changes, error);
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
        (set != on_bricks && !restore_remaining_options(volume->name, error)) ||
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
