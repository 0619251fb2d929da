#include "cli/restart/paused.h"

#include "cli/restart/bricks.h"
#include "cli/restart/connections.h"
#include "cli/restart/volfiles.h"
#include "lib/common/io.h"

#define SWITCH_TIMEOUT_NS (10 * SW_SECOND_NS)
#define QUIET_TIMEOUT_NS (60 * SW_SECOND_NS)
#define POLL_US (G_USEC_PER_SEC / 2)

static bool
has_new_connection(const json_t *before, json_t *now)
{
    const char *name;
    const json_t *bytes;

    json_object_foreach (now, name, bytes) {
        if (!json_object_get(before, name))
            return true;
    }
    return false;
}

/*
 * A client that has loaded the pause connects anew. Returns the hosts that are still there and have
 * not, as the members of an object.
 */
static json_t *
await_pauses(const struct volume *volume, json_t *before)
{
    json_t *unpaused = json_copy(before);

    for (uint64_t start_ns = sw_now_ns();
         json_object_size(unpaused) > 0 && sw_now_ns() - start_ns < SWITCH_TIMEOUT_NS;) {
        g_usleep(POLL_US / 2);
        g_autoptr(json_t) now = connections_list(volume, NULL);
        const char *host;
        const json_t *connections;

        json_object_foreach (before, host, connections) {
            json_t *present = json_object_get(now, host);

            if (now && (!present || has_new_connection(connections, present)))
                json_object_del(unpaused, host);
        }
    }
    return unpaused;
}

/* Clients still finish the calls that they had begun, and write out what they had buffered. */
static void
await_quiet(const struct volume *volume, json_t *unpaused)
{
    g_autoptr(json_t) last = NULL;

    for (uint64_t start_ns = sw_now_ns(); sw_now_ns() - start_ns < QUIET_TIMEOUT_NS;
         g_usleep(POLL_US)) {
        bool has_calls = json_object_size(unpaused) == 0 && connections_have_calls(volume);
        g_autoptr(json_t) now = connections_list(volume, NULL);
        const char *host;
        const json_t *connections;

        json_object_foreach (unpaused, host, connections)
            json_object_del(now, host);
        if (!has_calls && json_equal(now, last))
            return;
        json_decref(last);
        last = has_calls ? NULL : g_steal_pointer(&now);
    }
    g_printerr("warning: some calls, such as waits for a lock, have not ended, and will fail\n");
}

static bool
restart_when_quiet(const struct volume *volume, json_t *before, GError **error)
{
    g_autoptr(json_t) unpaused = await_pauses(volume, before);
    const char *host;
    const json_t *connections;

    json_object_foreach (unpaused, host, connections)
        g_printerr("warning: %s lacks spillway-client, so its I/O will fail instead of waiting\n",
                   host);
    await_quiet(volume, unpaused);
    if (!volume_run(volume, "stop", NULL, NULL, error) || !bricks_start(volume, error))
        return false;
    connections_await_return(volume, before);
    return true;
}

bool
paused_restart(const struct volume *volume, GError **error)
{
    g_autoptr(json_t) before = connections_list(volume, error);
    bool has_restarted = before && volfiles_pause_clients(volume, error) &&
                         restart_when_quiet(volume, before, error);

    return volfiles_release(volume, has_restarted ? error : NULL) && has_restarted;
}
