#include "cli/feature.h"

#include "lib/common/io.h"
#include "lib/common/units.h"

const struct feature *
feature_next(feature_set set, const struct feature *previous)
{
    const struct feature *feature = previous ? previous + 1 : features;

    while (feature->name && !(set & FEATURE_BIT(feature)))
        feature++;
    return feature->name ? feature : NULL;
}

feature_set
features_enabled(const struct volume *volume)
{
    feature_set set = 0;

    for (const struct feature *feature = features; feature->name; feature++) {
        if (feature->switch_option
                ? g_strcmp0(volume_option(volume, feature->switch_option), "on") == 0
                : volume_option(volume, feature->translators[0].option) != NULL)
            set |= FEATURE_BIT(feature);
    }
    return set;
}

feature_set
features_on_bricks(feature_set set)
{
    feature_set found = 0;

    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));)
        found |= feature->translators[0].option ? FEATURE_BIT(feature) : 0;
    return found;
}

static void
add_row(struct option_row rows[MAX_OPTIONS + 1], size_t *count, struct option_row row)
{
    g_assert(*count < MAX_OPTIONS);
    rows[(*count)++] = row;
}

const struct option_row *
feature_enable_options(void)
{
    static struct option_row rows[MAX_OPTIONS + 1] = {
        {"checkpoint", "Also set the Gluster options that speed up large writes", {"profile"}}};
    size_t count = 1;

    for (const struct feature *feature = features; feature->name; feature++) {
        if (!feature->is_default)
            add_row(rows, &count, (struct option_row){"", feature->enable_help, {feature->name}});
        for (const struct feature_option *option = feature->ops->options;
             option && option->row.argument; option++)
            add_row(rows, &count, option->row);
    }
    return rows;
}

const struct option_row *
feature_disable_options(void)
{
    static struct option_row rows[MAX_OPTIONS + 1];
    size_t count = 0;

    for (const struct feature *feature = features; feature->name; feature++) {
        if (!feature->is_default)
            add_row(rows, &count, (struct option_row){"", feature->disable_help, {feature->name}});
        if (feature->ops->disable_option)
            add_row(rows, &count, *feature->ops->disable_option);
    }
    return rows;
}

feature_set
features_named(const struct invocation *call)
{
    feature_set set = 0;

    for (const struct feature *feature = features; feature->name; feature++) {
        bool named = option_flag(call, feature->name);

        for (const struct feature_option *option = feature->ops->options;
             option && option->row.argument; option++)
            named = named || option_text(call, option->row.key.name);
        set |= named ? FEATURE_BIT(feature) : 0;
    }
    return set;
}

feature_set
features_to_enable(const struct invocation *call, const struct volume *volume)
{
    feature_set set = features_named(call);

    if (!set)
        set = features_on_bricks(features_enabled(volume));
    for (const struct feature *feature = features; !set && feature->name; feature++)
        set = feature->is_default ? FEATURE_BIT(feature) : 0;
    return set;
}

feature_set
features_to_disable(const struct invocation *call, const struct volume *volume, GError **error)
{
    feature_set named = features_named(call);
    const struct feature *missing = feature_next(named & ~features_enabled(volume), NULL);

    if (missing) {
        sw_fail(error, "volume %s has no %s", volume->name, missing->noun);
        return 0;
    }
    return named ? named : features_enabled(volume);
}

bool
features_need_restart(feature_set set, const struct volume *volume)
{
    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        for (const struct feature_translator *xl = feature->translators; xl->option; xl++) {
            if (!volume_option(volume, xl->option))
                return true;
        }
    }
    return false;
}

char *
feature_normalize_time(const char *text)
{
    uint64_t ns;

    return sw_parse_duration(text, &ns) == 0 && ns >= SW_SECOND_NS && ns <= 3650 * SW_DAY_NS
               ? g_strdup_printf("%" G_GUINT64_FORMAT "s", ns / SW_SECOND_NS)
               : NULL;
}

bool
feature_plan(const struct feature *feature, struct invocation *call, struct volume *volume,
             GError **error)
{
    for (const struct feature_option *option = feature->ops->options;
         option && option->row.argument; option++) {
        const char *given = option_text(call, option->row.key.name);
        if (!given || !option->key)
            continue;

        g_autofree char *value = option->normalize(given);
        g_autofree char *shown = sw_printable(given);
        if ((call->misused = !value))
            return sw_fail(error, "--%s is \"%s\", but must be %s", option->row.key.name, shown,
                           option->expected);
        volume_plan_option(volume, option->key, "%s", value);
    }
    volume_plan_options(volume, feature->sets);
    return !feature->ops->plan || feature->ops->plan(call, volume, error);
}

void
feature_check(const struct feature *feature, const struct invocation *call,
              const struct volume *volume, bool enabling, json_t *problems)
{
    bool has_right_type = check_needs(volume, feature->needs, problems);

    check_options(volume, feature->excludes, problems);
    check_options(volume, feature->sets, problems);
    if (has_right_type)
        feature->ops->check(call, volume, enabling, problems);
}

bool
features_run(feature_set set, enum feature_step step, const struct invocation *call,
             const struct volume *volume, GError **error)
{
    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        if (feature->ops->steps[step] && !feature->ops->steps[step](call, volume, error))
            return false;
    }
    return true;
}

json_t *
features_status(const struct invocation *call, const struct volume *volume)
{
    json_t *status = json_pack("{ss si si si s[]}", "volume", volume->name, "capacity_bytes", 0,
                               "used_bytes", 0, "dirty_bytes", 0, "problems");

    for (const struct feature *feature = NULL;
         (feature = feature_next(features_enabled(volume), feature));)
        feature->ops->add_status(call, volume, status);
    json_object_set_new(status, "healthy",
                        json_boolean(json_array_size(json_object_get(status, "problems")) == 0));
    return status;
}
