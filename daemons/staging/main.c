#include "daemons/staging/broker.h"
#include "lib/program/mount_table.h"

static bool
serve(const char *argument, GError **error)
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
    const struct sw_daemon program = {
        .name = "spillway-staged",
        .operand = "MOUNT",
        .wrong_operands = "Name the volume's mount point",
        .summary =
            "Stages arrays for the applications on this node, in shared memory and in the volume "
            "that\n"
            "is mounted at MOUNT. Stays in the foreground and logs to standard error. Reads\n"
            "$SPILLWAY_CONFIG, or else " SW_CONFIG_PATH ".",
        .serve = serve,
    };

    return sw_daemon_main(&program, argc, argv);
}
