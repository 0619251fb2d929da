/* spillway config check. */
#include "cli/cli.h"

bool
command_config_check(struct invocation *call, GError **error)
{
    if (call->arguments[0])
        g_setenv("SPILLWAY_CONFIG", call->arguments[0], TRUE);
    if (!sw_config_load(&call->config, error))
        return false;

    g_autofree char *shown = sw_printable(sw_config_path());
    bool exists = g_file_test(sw_config_path(), G_FILE_TEST_EXISTS);
    print_result(call, json_pack("{ss sb sb}", "file", shown, "exists", exists, "valid", true),
                 "%s %s.", shown,
                 exists ? "is valid" : "does not exist, so every setting has its default");
    return true;
}
