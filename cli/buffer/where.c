/* spillway where. The state comes from the brick, through the mount; the reason from its daemon. */
#include "cli/cli.h"
#include "cli/mount.h"
#include "cli/query.h"
#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/buffer/record.h"
#include "lib/common/io.h"

static const char *
explain(const char *state)
{
    static const char *const meanings[SW_STATE_COUNT] = {
        [SW_DIRTY] = "on the SSD, not yet on the PFS",
        [SW_CLEAN] = "on the SSD and on the PFS",
        [SW_STUB] = "on the PFS, and read from there",
        [SW_DIRECT] = "being written through to the PFS",
    };

    for (enum sw_state i = 0; i < SW_STATE_COUNT; i++) {
        if (strcmp(sw_state_name(i), state) == 0)
            return meanings[i];
    }
    return "a state of a newer Spillway";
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
        return sw_fail(error, "%s is not a regular file: name the files in it", shown);
    if (rc == -ENODATA || rc == -EOPNOTSUPP)
        return sw_fail(error, "%s is on a volume without Spillway", shown);
    if (rc < 0)
        return sw_fail(error, "%s: %s", shown, sw_pfs_strerror(rc));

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
    print_result(call, result, "%s: %s (%s%s)\n  why: %s", shown, state.name, explain(state.name),
                 cached, why);
    return true;
}

bool
command_where(struct invocation *call, GError **error)
{
    for (char **argument = call->arguments; *argument; argument++) {
        if (!show(call, *argument, error))
            return false;
    }
    return true;
}
