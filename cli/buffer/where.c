/* spillway where. The state comes from the brick, through the mount; the reason from its daemon. */
#include "cli/buffer/stripes.h"
#include "cli/cli.h"
#include "cli/mount.h"
#include "cli/query.h"
#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/buffer/record.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

static const char *
explain(const char *state)
{
    static const char *const meanings[SW_STATE_COUNT] = {
        [SW_DIRTY] = "on the SSD, not yet on the PFS",
        [SW_CLEAN] = "on the SSD and on the PFS",
        [SW_STUB] = "on the PFS, and read from there",
        [SW_DIRECT] = "spilled: its writes go to the PFS",
    };

    for (enum sw_state i = 0; i < SW_STATE_COUNT; i++) {
        if (strcmp(sw_state_name(i), state) == 0)
            return meanings[i];
    }
    return "a state of a newer Spillway";
}

static bool
is_state(const struct file_state *state, enum sw_state which)
{
    return strcmp(state->name, sw_state_name(which)) == 0;
}

/* The base file tells whether the PFS has the whole file, and the stripes whether the SSDs do. */
static void
combine_states(GArray *stripes, struct file_state *state)
{
    bool is_drained = is_state(state, SW_CLEAN) || is_state(state, SW_STUB);

    SW_FOREACH_ELEMENT (const struct stripe, stripe, stripes) {
        if (is_drained && !is_state(&stripe->state, SW_CLEAN) &&
            !is_state(&stripe->state, SW_DIRTY))
            g_strlcpy(state->name, sw_state_name(SW_STUB), sizeof(state->name));
    }
}

static void
add_stripes(json_t *result, GArray *stripes, uint64_t stripe_bytes)
{
    json_t *listed = json_array();

    SW_FOREACH_ELEMENT (const struct stripe, stripe, stripes)
        json_array_append_new(
            listed, json_pack("{sI sI ss so?}", "offset",
                              (json_int_t)stripe->number * (json_int_t)stripe_bytes, "bytes",
                              (json_int_t)stripe->bytes, "state", stripe->state.name, "brick",
                              stripe->brick ? sw_json_printable(stripe->brick) : NULL));
    sw_json_set_count(result, "stripe_bytes", stripe_bytes);
    json_object_set_new(result, "stripes", listed);
}

static int
by_name(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

/* A line for each brick, with the number of stripes in each state. */
static char *
summarize_stripes(GArray *stripes, uint64_t stripe_bytes)
{
    g_autoptr(GTree) bricks = g_tree_new_full(by_name, NULL, NULL, (GDestroyNotify)json_delete);
    GString *text = g_string_new(NULL);

    SW_FOREACH_ELEMENT (const struct stripe, stripe, stripes) {
        const char *brick = stripe->brick ?: "no brick";
        json_t *counts = g_tree_lookup(bricks, brick);

        if (!counts)
            g_tree_insert(bricks, (char *)brick, counts = json_object());
        sw_json_set_count(counts, stripe->state.name,
                          sw_json_count(counts, stripe->state.name) + 1);
    }
    if (stripes->len > 0)
        g_string_printf(text, "\n  stripes of %s:", sw_size_text(stripe_bytes).text);
    for (GTreeNode *node = g_tree_node_first(bricks); node; node = g_tree_node_next(node)) {
        g_autofree char *brick = sw_printable(g_tree_node_key(node));
        const char *separator = ":";
        const char *state;
        json_t *count;

        g_string_append_printf(text, "\n    %s", brick);
        json_object_foreach ((json_t *)g_tree_node_value(node), state, count) {
            g_string_append_printf(text, "%s %" JSON_INTEGER_FORMAT " %s", separator,
                                   json_integer_value(count), state);
            separator = ",";
        }
    }
    return g_string_free(text, FALSE);
}

/* The lines on the file's name on the PFS, which it also adds to the result. */
static char *
describe_pfs_name(const struct mounted_path *path, const struct file_state *state,
                  const json_t *answer, json_t *result)
{
    g_autofree char *pfs = mount_pfs(path->absolute);
    g_autofree char *own = g_build_filename(pfs ?: "", path->inside, NULL);
    g_autofree char *shown = sw_printable(own);
    g_autofree char *directory = g_path_get_dirname(shown);
    g_autofree char *name =
        json_object_get(answer, "conflict_name")
            ? g_build_filename(directory, sw_json_text(answer, "conflict_name"), NULL)
            : g_strdup(shown);
    bool is_undrained = is_state(state, SW_DIRTY) || is_state(state, SW_DIRECT);
    const char *cause = !is_undrained || !answer ? NULL
                        : json_object_get(answer, "why_undrained")
                            ? sw_json_text(answer, "why_undrained")
                            : "it has only just changed";

    if (!pfs)
        return g_strdup("");
    json_object_set_new(result, "pfs_path", json_string(name));
    if (cause)
        json_object_set_new(result, "why_undrained", json_string(cause));
    return g_strconcat("\n  on the PFS: ", name, cause ? "\n  not there yet: " : NULL, cause, NULL);
}

static bool
show(const struct invocation *call, const char *argument, GError **error)
{
    struct file_state state;
    g_autoptr(mounted_path_t) path = mount_resolve(argument, true, error);
    if (!path)
        return false;

    g_autofree char *shown = sw_printable(argument);
    bool regular = g_file_test(path->absolute, G_FILE_TEST_IS_REGULAR);
    int rc = regular ? mount_state(path->absolute, &state) : 0;
    if (!regular)
        return sw_fail(error, "%s is not a regular file", shown);
    if (rc == -ENODATA || rc == -EOPNOTSUPP)
        return sw_fail(error, "%s is on a volume without Spillway", shown);
    if (rc < 0)
        return sw_fail(error, "%s: %s", shown, sw_pfs_strerror(rc));

    uint64_t stripe_bytes;
    g_autoptr(GArray) stripes = stripes_list(path->absolute, &stripe_bytes);
    g_autofree char *summary = summarize_stripes(stripes, stripe_bytes);
    combine_states(stripes, &state);

    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) answer = query_tier(path->absolute, "where", &cause);
    g_autofree char *why = answer ? g_strdup(sw_json_text(answer, "why"))
                                  : g_strconcat("not known: ", cause->message, NULL);
    json_t *result = json_pack("{ss ss ss sO* sO* sO* sO* sO*}", "path", shown, "state", state.name,
                               "why", why, "job", json_object_get(answer, "job"), "superseded",
                               json_object_get(answer, "superseded"), "pinned",
                               json_object_get(answer, "pinned"), "conflict",
                               json_object_get(answer, "conflict"), "cached_bytes",
                               json_object_get(answer, "cached_bytes"));
    g_autofree char *cached = sw_json_count(answer, "cached_bytes") == 0
                                  ? g_strdup("")
                                  : g_strdup_printf(", except %s that is cached",
                                                    member_size_text(answer, "cached_bytes").text);
    if (stripe_bytes > 0)
        add_stripes(result, stripes, stripe_bytes);
    g_autofree char *on_pfs = describe_pfs_name(path, &state, answer, result);
    print_result(call, result, "%s: %s (%s%s)\n  why: %s%s%s", shown, state.name,
                 explain(state.name), cached, why, on_pfs, summary);
    return true;
}

static int
by_path(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The files are named as the directory was. One that has just been removed is left out. */
static bool
show_directory(const struct invocation *call, char *argument, GError **error)
{
    g_autoptr(GPtrArray) files = mount_list_files((char *[]){argument, NULL}, false, error);
    g_autofree char *root = realpath(argument, NULL);

    if (!files || !root)
        return files && sw_fail(error, "%s", g_strerror(errno));
    if (files->len == 0 && !call->json) {
        g_autofree char *shown = sw_printable(argument);
        g_print("%s has no files.\n", shown);
    }
    g_ptr_array_sort(files, by_path);
    SW_FOREACH_POINTER (const char, file, files) {
        g_autofree char *path = g_build_filename(argument, file + strlen(root), NULL);

        if (!show(call, path, error) && access(path, F_OK) == 0)
            return false;
        g_clear_error(error);
    }
    return true;
}

bool
command_where(struct invocation *call, GError **error)
{
    for (char **argument = call->arguments; *argument; argument++) {
        if (g_file_test(*argument, G_FILE_TEST_IS_DIR) ? !show_directory(call, *argument, error)
                                                       : !show(call, *argument, error))
            return false;
    }
    return true;
}
