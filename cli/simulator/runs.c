#include "cli/simulator/runs.h"
#include "lib/program/process.h"

#define MAX_RUNS 1000

static void
clear_run(gpointer run)
{
    g_strfreev(*(char ***)run);
}

static GArray *
new_runs(size_t size)
{
    GArray *runs = g_array_new(FALSE, FALSE, (guint)size);

    g_array_set_clear_func(runs, clear_run);
    return runs;
}

/* Replaces each run by one for each value. */
static bool
multiply(const struct sw_key *key, const char *list, void *context, GError **error)
{
    GArray **runs = context;
    size_t size = g_array_get_element_size(*runs);
    g_auto(GStrv) values = g_strsplit(*list ? list : " ", ",", -1);
    g_autoptr(GArray) more = new_runs(size);

    if (g_regex_match_simple("\\d,\\d", list, G_REGEX_RAW, 0))
        return sw_fail(
            error, "%s has a comma between digits: write numbers as 1000 or 3.5, and lists as 1, 2",
            key->name);
    if ((*runs)->len * g_strv_length(values) > MAX_RUNS)
        return sw_fail(error, "the lists make more than %d runs", MAX_RUNS);
    for (guint i = 0; i < (*runs)->len; i++) {
        for (char **value = values; *value; value++) {
            g_autofree char ***run = g_memdup2((*runs)->data + i * size, size);
            g_autoptr(GStrvBuilder) choices = g_strv_builder_new();

            if (!sw_key_file_set(key, run, g_strstrip(*value), error))
                return false;
            if (*run)
                sw_add_word_list(choices, (const char **)*run);
            if (values[1])
                sw_add_words(choices, key->name, *value);
            *run = g_strv_builder_end(choices);
            g_array_append_vals(more, run, 1);
        }
    }
    g_array_unref(*runs);
    *runs = g_steal_pointer(&more);
    return true;
}

GArray *
runs_parse(const struct sw_key *keys, size_t size, run_checker *check, const char *name,
           const char *text, size_t length, GError **error)
{
    g_autoptr(GArray) runs = new_runs(size);
    g_autofree void *first = g_malloc0(size);
    const char *problem = NULL;
    double cost = 0;

    sw_key_file_preset(keys, first);
    g_array_append_vals(runs, first, 1);
    if (!sw_key_file_parse(keys, name, text, length, multiply, &runs, error))
        return NULL;
    for (guint i = 0; !problem && i < runs->len; i++)
        problem = check(runs->data + i * size, &cost);
    return !problem || sw_fail(error, "%s: %s", name, problem) ? g_steal_pointer(&runs) : NULL;
}
