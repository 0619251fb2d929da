/* spillway salvage. */
#include "cli/resilience/encoders.h"
#include "lib/common/io.h"
#include "lib/program/helper.h"

#include <sys/wait.h>

const struct option_row salvage_options[] = {
    {"", "Give up the files that have lost too many shards, and free their space", {"discard"}},
    {NULL},
};

static void
print_file(const struct invocation *call, json_t *file)
{
    const char *outcome = sw_json_text(file, "outcome");
    const char *name =
        sw_json_text(file, json_object_get(file, "former_path") ? "former_path" : "gfid");

    if (json_object_get(file, "cause"))
        print_result(call, json_incref(file), "%s: %s: %s", name, outcome,
                     sw_json_text(file, "cause"));
    else if (strcmp(outcome, "set aside") == 0)
        print_result(call, json_incref(file), "%s: set aside as %s", name,
                     sw_json_text(file, "path"));
    else
        print_result(call, json_incref(file), "%s: %s", sw_json_text(file, "path"), outcome);
}

static bool
relay(const struct invocation *call, int fd, GError **error)
{
    g_autoptr(GIOChannel) lines = g_io_channel_unix_new(fd);
    unsigned failed = 0;
    unsigned count = 0;

    for (char *line; g_io_channel_read_line(lines, &line, NULL, NULL, NULL) == G_IO_STATUS_NORMAL;
         count++) {
        g_autoptr(json_t) file = json_loads(line, 0, NULL);

        g_free(line);
        if (json_object_get(file, "error"))
            return sw_fail(error, "%s", sw_json_text(file, "error"));
        failed += strcmp(sw_json_text(file, "outcome"), "failed") == 0;
        print_file(call, file);
    }
    if (count == 0 && !call->json)
        g_print("No file with a manifest has lost all its replicas.\n");
    return failed == 0 || sw_fail(error, "%u of %u files could not be salvaged", failed, count);
}

bool
command_salvage(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = resilience_load_volume(call, error);
    if (!volume)
        return false;

    g_autofree char *helper = sw_helper_path("spillway-salvage");
    char *arguments[] = {helper, volume->name, option_flag(call, "discard") ? "discard" : "keep",
                         NULL};
    SW_AUTO_FD fd = -1;
    int status = -1;
    GPid pid;
    if (!g_spawn_async_with_pipes(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &pid, NULL, &fd, NULL, error))
        return false;

    bool succeeded = relay(call, fd, error);
    (void)waitpid(pid, &status, 0);
    return succeeded && (status == 0 || sw_fail(error, "%s ended early: run this again", helper));
}
