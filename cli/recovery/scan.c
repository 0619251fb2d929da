/* spillway source scan. */
#include "cli/mount.h"
#include "cli/recovery/input.h"
#include "cli/recovery/transfers.h"
#include "lib/program/foreach.h"

const struct option_row source_scan_options[] = {
    {"", "Record the sources of the files that are in a volume by now", {"set"}},
    {NULL},
};

static bool
record(struct invocation *call, const struct transfer *transfer, GPtrArray *done, GError **error)
{
    g_auto(origin_t) origin = {0};
    g_autofree char *path = mount_resolve_input(transfer->destination, NULL);

    if (path && transfer->is_contested)
        return sw_fail(error, "another line copies a different source to the same name");
    return !path || (origin_init(&origin, call, transfer->uri, error) &&
                     source_set(&origin, transfer->destination, done, error));
}

bool
command_source_scan(struct invocation *call, GError **error)
{
    size_t length;
    g_autofree char *name = sw_printable(call->arguments[0]);
    g_autofree char *text =
        sw_text_read(call->arguments[0], SHELL_SCRIPT_MAX_BYTES, &length, error);
    g_autofree char *directory = g_get_current_dir();
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "SLURM_SUBMIT_DIR", directory, FALSE);
    g_autoptr(GArray) transfers =
        text ? transfers_find(name, text, length, environment, directory, error) : NULL;
    if (!transfers)
        return false;

    g_autoptr(GPtrArray) done = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) lines = g_string_new(NULL);
    json_t *listed = json_array();
    unsigned failures = 0;
    SW_FOREACH_ELEMENT (const struct transfer, transfer, transfers) {
        g_autofree char *shown = transfer->problem ? NULL : sw_printable(transfer->destination);
        g_autoptr(GError) cause = NULL;

        if (shown && option_flag(call, "set"))
            failures += !record(call, transfer, done, &cause);
        const char *problem = cause ? cause->message : transfer->problem;
        json_array_append_new(listed,
                              json_pack("{si ss* ss* ss*}", "line", (int)transfer->line, "source",
                                        transfer->uri, "destination", shown, "problem", problem));
        if (problem)
            g_string_append_printf(lines, "%s:%u: %s\n", name, transfer->line, problem);
        else
            g_string_append_printf(lines, "%s:%u: %s -> %s\n", name, transfer->line, transfer->uri,
                                   shown);
    }
    input_await_protection(done);
    print_result(call, json_pack("{so si}", "transfers", listed, "recorded_files", (int)done->len),
                 "%s%u found; the sources of %u files were recorded.", lines->str, transfers->len,
                 done->len);
    return failures == 0 ||
           sw_fail(error, "the sources of %u transfers were not recorded", failures);
}
