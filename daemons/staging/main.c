#include "daemons/staging/broker.h"
#include "lib/program/mount_table.h"

static bool
run(const char *argument, GError **error)
{
    if (geteuid() != 0)
        return sw_fail(error, "only root can run it");
    g_autoptr(mounted_path_t) mount =
        sw_config_load(&broker.config, error) ? mount_resolve(argument, true, error) : NULL;
    if (!mount)
        return false;
    if (!mount->is_mount_point)
        return sw_fail(error, "name the mount point itself");

    broker.mount = g_steal_pointer(&mount->absolute);
    broker.volume = g_steal_pointer(&mount->volume);
    broker.is_mount_point = true;
    if (!broker_init(error))
        return false;

    g_autoptr(GMainLoop) loop = sw_main_loop_new();
    if (!broker_start(error))
        return false;
    g_message("spillway-staged " PACKAGE_VERSION " started");
    g_main_loop_run(loop);
    return broker_stop(error);
}

int
main(int argc, char **argv)
{
    gboolean version = FALSE;
    const GOptionEntry options[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL}, {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("MOUNT");
    g_autoptr(GError) error = NULL;

    sw_become_daemon();
    g_option_context_set_summary(
        context,
        "Stages arrays for the applications on this node, in shared memory and in the volume that\n"
        "is mounted at MOUNT. Stays in the foreground and logs to standard error. Reads\n"
        "$SPILLWAY_CONFIG, or else " SW_CONFIG_PATH ".");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error) || (argc != 2 && !version)) {
        g_printerr("spillway-staged: %s. See --help\n",
                   error ? error->message : "Name the volume's mount point");
        return SW_EXIT_USAGE;
    }
    if (version) {
        g_print("spillway-staged " PACKAGE_VERSION "\n");
        return EXIT_SUCCESS;
    }
    if (run(argv[1], &error))
        return EXIT_SUCCESS;
    g_printerr("spillway-staged: %s\n", error->message);
    return EXIT_FAILURE;
}
