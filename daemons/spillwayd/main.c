#include "daemons/spillwayd/buffer/jobs/exchange.h"
#include "daemons/spillwayd/buffer/jobs/tickets.h"
#include "daemons/spillwayd/buffer/redis_index.h"
#include "daemons/spillwayd/buffer/relay.h"
#include "daemons/spillwayd/buffer/replay/report_exchange.h"
#include "daemons/spillwayd/buffer/task.h"
#include "daemons/spillwayd/listener.h"
#include "daemons/spillwayd/supervisor.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/common/io.h"
#include "lib/program/process.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sys/file.h>

#define MAINTENANCE_INTERVAL_NS (250 * SW_MILLISECOND_NS)

static gboolean
on_reload(gpointer unused)
{
    struct sw_config config;
    g_autoptr(GError) error = NULL;

    if (sw_config_load(&config, &error)) {
        daemon_configure(&config);
        g_message("configuration reloaded");
    } else {
        g_warning("keeping the old configuration: %s", error->message);
    }
    return G_SOURCE_CONTINUE;
}

static gpointer
run_maintenance(gpointer unused)
{
    do {
        daemon_find_bricks();
        supervisor_start_helpers();
        task_expire();
        relay_expire();
        task_start_periodic_fsck();
    } while (daemon_pause(MAINTENANCE_INTERVAL_NS));
    return NULL;
}

/* The lock lasts as long as the process. */
static bool
lock_run_directory(GError **error)
{
    int rc = sw_ensure_directory(AT_FDCWD, SW_RUN_DIRECTORY, S_IRWXU);
    int fd = rc < 0 ? rc : sw_check(open(SW_RUN_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    if (fd < 0)
        return sw_fail(error, "cannot use " SW_RUN_DIRECTORY ": %s. Run spillwayd as root",
                       g_strerror(-fd));
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || sw_fail(error, "spillwayd is already running");
}

static bool
serve(const char *unused, GError **error)
{
    struct sw_config config;

    /* First, since a reload may follow the start at once. It runs when the loop does. */
    g_unix_signal_add(SIGHUP, on_reload, NULL);
    if (!sw_config_load(&config, error) || !lock_run_directory(error))
        return false;
    daemon_configure(&config);
    if (!listener_start(error))
        return false;
    throttle_start(config.cgroup);

    g_autoptr(GMainLoop) loop = sw_main_loop_new();
    GThread *maintenance = g_thread_new("maintenance", run_maintenance, NULL);
    GThread *redis_threads[] = {
        g_thread_new("redis-index", redis_thread_main, (gpointer)&redis_index_thread),
        g_thread_new("exchange", redis_thread_main, (gpointer)&exchange_thread),
        g_thread_new("tickets", redis_thread_main, (gpointer)&tickets_thread),
        g_thread_new("reports", redis_thread_main, (gpointer)&report_exchange_thread),
    };
    g_message("spillwayd " PACKAGE_VERSION " started");
    g_main_loop_run(loop);

    daemon_stop();
    g_thread_join(maintenance);
    daemon_drop_bricks();
    for (size_t i = 0; i < SW_COUNT(redis_threads); i++)
        g_thread_join(redis_threads[i]);
    listener_stop();
    throttle_stop();
    return true;
}

int
main(int argc, char **argv)
{
    const struct sw_daemon program = {
        .name = "spillwayd",
        .wrong_operands = "It takes no arguments",
        .summary =
            "Moves files between this server's Spillway bricks and the PFS, erasure-codes their "
            "cold\n"
            "data, and builds their partial replicas. Stays in the foreground and logs to "
            "standard\n"
            "error. Reads $SPILLWAY_CONFIG, or else " SW_CONFIG_PATH ", and again on SIGHUP.",
        .serve = serve,
    };

    return sw_daemon_main(&program, argc, argv);
}
