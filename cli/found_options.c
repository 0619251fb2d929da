#include "cli/found_options.h"

/* The version, and then FEATURE:KEY:FOUND:GIVEN for each option, all separated by commas. */
#define RECORD_OPTION "user.spillway.found"
#define FORMAT "1"
#define UNSET "default"

enum {
    FEATURE,
    KEY,
    FOUND,
    GIVEN,
    FIELDS
};

/* A feature that an earlier release enabled has no record. It had overwritten just these. */
static char *
load(const struct volume *volume)
{
    if (volume_option(volume, RECORD_OPTION))
        return g_strdup(volume_option(volume, RECORD_OPTION));

    GString *record = g_string_new(FORMAT);
    for (const struct feature *feature = NULL;
         (feature = feature_next(features_enabled(volume), feature));) {
        for (const struct gluster_option *option = feature->sets; option && option->key; option++) {
            if (option->reset_by_disable)
                g_string_append_printf(record, ",%s:%s:" UNSET ":%s", feature->name, option->key,
                                       option->value);
        }
    }
    return g_string_free(record, FALSE);
}

void
found_options_note(struct volume *volume, const char *feature, const char *key, const char *value)
{
    g_autofree char *record = load(volume);
    g_autofree char *sought = g_strconcat(":", key, ":", NULL);

    if (!strstr(record, sought))
        volume_plan_option(volume, RECORD_OPTION, "%s,%s%s%s:%s", record, feature, sought,
                           json_string_value(json_object_get(volume->options, key)) ?: UNSET,
                           value);
}

void
found_options_note_planned(struct volume *volume, const char *feature)
{
    g_autofree char *record = load(volume);
    g_autoptr(json_t) planned = json_copy(volume->planned);
    const char *key;
    const json_t *value;

    volume_plan_option(volume, RECORD_OPTION, "%s", record);
    json_object_foreach (planned, key, value) {
        if (!g_str_has_prefix(key, "user."))
            found_options_note(volume, feature, key, json_string_value(value));
    }
}

static bool
is_needed(feature_set set, char **entry)
{
    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));) {
        if (strcmp(feature->name, entry[FEATURE]) == 0)
            return true;
        for (const struct gluster_option *option = feature->sets; option && option->key; option++) {
            if (strcmp(option->key, entry[KEY]) == 0)
                return true;
        }
    }
    return false;
}

json_t *
found_options_restore(const struct volume *volume, feature_set remaining)
{
    g_autofree char *record = load(volume);
    g_auto(GStrv) entries = g_strsplit(record, ",", -1);
    g_autoptr(GString) kept = g_string_new(FORMAT);
    json_t *changes = json_object();

    if (g_strcmp0(entries[0], FORMAT) != 0)
        return changes;
    for (char **text = entries + 1; *text; text++) {
        g_auto(GStrv) entry = g_strsplit(*text, ":", FIELDS);

        if (g_strv_length(entry) < FIELDS)
            continue;
        if (is_needed(remaining, entry))
            g_string_append_printf(kept, ",%s", *text);
        else if (g_strcmp0(volume_option(volume, entry[KEY]), entry[GIVEN]) == 0)
            json_object_set_new(changes, entry[KEY],
                                strcmp(entry[FOUND], UNSET) ? json_string(entry[FOUND])
                                                            : json_null());
    }
    json_object_set_new(changes, RECORD_OPTION, json_string(kept->str));
    return changes;
}
