/* spillway refresh: ends the wait for revalidate-time. */
#include "cli/cli.h"
#include "cli/mount.h"

/* Only a call on a directory reaches every brick, and the path may be one that is gone. */
static struct mounted_path *
nearest_directory(const char *argument, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(argument, NULL);

    while (!g_file_test(path, G_FILE_TEST_IS_DIR) && strcmp(path, "/") != 0) {
        g_autofree char *below = path;
        path = g_path_get_dirname(below);
    }
    return mount_resolve(path, true, error);
}

bool
command_refresh(struct invocation *call, GError **error)
{
    for (char **argument = call->arguments; *argument; argument++) {
        g_autoptr(mounted_path_t) directory = nearest_directory(*argument, error);

        if (!directory || !mount_refresh(directory, error))
            return false;
    }
    mount_await_caches();
    print_result(call, json_pack("{sb}", "refreshed", true),
                 "The volume shows what the PFS has now.");
    return true;
}
