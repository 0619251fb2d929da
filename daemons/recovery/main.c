#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/patch.h"
#include "daemons/recovery/requests.h"
#include "daemons/recovery/standby.h"
#include "daemons/recovery/target_monitor.h"
#include "lib/program/process.h"
#include "lib/recovery/lustre/client_auth.h"
#include "lib/recovery/source/rules.h"

#include <sys/stat.h>

static char *helper_address;

static bool
serve(const char *volume, GError **error)
{
    const struct sw_config *config = &recoverd.config;
    sigset_t signals;
    int port;

    if (geteuid() != 0)
        return sw_fail(error, "only root can read sources as their owners");
    if (!sw_config_load(&recoverd.config, error))
        return false;
    g_autoptr(GArray) rules = sw_rules_load(config->recovery_sources, error);
    if (!rules)
        return false;
    if (rules->len == 0)
        g_warning("%s allows no source, so nothing can be recovered", config->recovery_sources);

    const char *address = helper_address ? helper_address : config->recovery_address;
    g_autofree char *host =
        sw_config_split_address(*address ? address : g_get_host_name(),
                                helper_address ? SW_HELPER_PORT : SW_RECOVERY_PORT, &port);
    if (!host)
        return sw_fail(error, "the address must be HOST or HOST:PORT");
    struct sw_label label = {.patience_ns = config->recovery_patience_ns, .port = (uint64_t)port};
    g_strlcpy(label.host, host, sizeof(label.host));

    /* Blocked before Gluster starts its threads, so that only sigwait receives them. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)umask(S_IRWXG | S_IRWXO);
    bool is_lustre = volume[0] == '/' && sw_is_on_lustre(volume);
    if (is_lustre && (helper_address || config->recovery_helpers[0]))
        return sw_fail(error, "helpers are only for Gluster");
    recoverd.backend = is_lustre ? &lustre_backend : &gluster_backend;
    g_autofree char *name = recoverd.backend->start(volume, error);
    if (!name || !server_bind(host, port, error))
        return false;
    if (helper_address)
        target_monitor_start(NULL);
    else if (!standby_await_turn(name, &label, &signals, error))
        return !*error;
    else if (!recoverd_start(name, &label, error))
        return false;
    server_start(helper_address ? helper_answer : recoverd.backend->answer);
    g_message("spillway-recoverd " PACKAGE_VERSION " started");

    (void)sigwait(&signals, &(int){0});
    recoverd_begin_stop();
    server_stop();
    target_monitor_stop();
    if (!helper_address)
        recoverd_finish_stop();
    fetcher_stop_all();
    return true;
}

int
main(int argc, char **argv)
{
    const GOptionEntry options[] = {
        {"helper", 0, 0, G_OPTION_ARG_FILENAME, &helper_address,
         "Only take transfers from the coordinator, at this address", "HOST[:PORT]"},
        {0},
    };
    const struct sw_daemon program = {
        .name = "spillway-recoverd",
        .operand = "SERVER:/VOLUME | LUSTRE-MOUNT-POINT",
        .wrong_operands = "Name one volume",
        .summary =
            "Fetches the lost stripes of a volume's job input again. Stays in the foreground and\n"
            "logs to standard error. Reads $SPILLWAY_CONFIG, or else " SW_CONFIG_PATH ".",
        .options = options,
        .serve = serve,
    };

    return sw_daemon_main(&program, argc, argv);
}
