#include "cli/restart/restart.h"

#include "cli/restart/bricks.h"
#include "cli/restart/paused.h"
#include "cli/restart/rolling.h"
#include "cli/restart/volfiles.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

const struct option_row restart_options[] = {
    {"HOST", "Only that server's bricks, on a replicated volume", {"server"}},
    {NULL},
};

bool
restart_mixes_bricks(const struct volume *volume)
{
    return volume->started && rolling_is_possible(volume);
}

bool
restart_confirm(const struct invocation *call, const struct volume *volume, GError **error)
{
    char answer[16];

    if (restart_mixes_bricks(volume) && !bricks_are_up(volume, error)) {
        g_prefix_error(error, "nothing was changed, because ");
        return false;
    }
    if (!volume->started || call->yes || !isatty(STDIN_FILENO))
        return true;
    g_printerr("The bricks of volume %s will restart %s, and forget file locks. Go on? [y/N] ",
               volume->name, restart_mixes_bricks(volume) ? "in turn" : "while its clients wait");
    return (fgets(answer, sizeof(answer), stdin) && g_ascii_tolower(answer[0]) == 'y') ||
           sw_fail(error, "nothing was changed");
}

/* The gluster commands inherit this. */
static void
mask_signals(int how)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(how, &signals, NULL);
}

bool
restart_begin(const struct volume *volume, GError **error)
{
    mask_signals(SIG_BLOCK);
    if (volfiles_hold(volume, error))
        return true;
    mask_signals(SIG_UNBLOCK);
    return false;
}

void
restart_cancel(const struct volume *volume)
{
    (void)volfiles_release(volume, NULL);
    mask_signals(SIG_UNBLOCK);
}

bool
restart_finish(const struct volume *volume, GError **error)
{
    bool rolls = rolling_is_possible(volume);
    bool is_done = rolls ? volfiles_release(volume, error) : paused_restart(volume, error);

    mask_signals(SIG_UNBLOCK);
    if (is_done && (!rolls || rolling_restart(volume, NULL, error)))
        return true;
    g_prefix_error(error, "mend this, and finish with `spillway restart %s`: ", volume->name);
    return false;
}

/* With NULL for the host, all servers. */
static bool
restart_servers(const struct invocation *call, const struct volume *volume, const char *host,
                GError **error)
{
    const char *id = host ? volume_find_server(volume, host, error) : NULL;
    bool rolls = rolling_is_possible(volume);

    if (host && !id)
        return false;
    if (host && !rolls)
        return sw_fail(error,
                       "volume %s cannot do without a server: leave out --server, and its "
                       "clients will wait while all bricks restart",
                       volume->name);
    return restart_confirm(call, volume, error) &&
           (rolls ? rolling_restart(volume, id, error)
                  : restart_begin(volume, error) && restart_finish(volume, error));
}

bool
command_restart(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load(call->volume, error);
    if (!volume || !volume_is_served_here(volume, error))
        return false;

    bool was_interrupted = strcmp(volume_option(volume, RESTART_OPTION) ?: "done", "done") != 0;
    if (was_interrupted && (!volfiles_release(volume, error) || !bricks_start(volume, error)))
        return false;
    if (!volume->started && !was_interrupted)
        return sw_fail(error, "volume %s is stopped: start it with `gluster volume start`",
                       volume->name);
    if (!restart_servers(call, volume, option_text(call, "server"), error))
        return false;
    print_result(call, json_pack("{ss}", "volume", volume->name), "The bricks have restarted.");
    return true;
}
