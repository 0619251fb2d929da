#include "cli/restart/rolling.h"

#include "cli/cluster.h"
#include "cli/restart/bricks.h"
#include "cli/restart/connections.h"
#include "lib/program/foreach.h"

static bool
keeps_quorum(const struct volume *volume)
{
    const char *type = volume_option(volume, "cluster.quorum-type") ?: "none";
    const char *count = volume_option(volume, "cluster.quorum-count") ?: "0";

    if (g_ascii_strcasecmp(type, "fixed") == 0)
        return g_ascii_strtoull(count, NULL, 10) < volume->replicas;
    return volume->replicas > 2 || g_ascii_strcasecmp(type, "auto") != 0;
}

/* A striped file's client needs the same translators on all bricks. */
bool
rolling_is_possible(const struct volume *volume)
{
    return volume->replicated && !volume_is_sharded(volume) && keeps_quorum(volume) &&
           volume_option_holds(volume,
                               &(struct gluster_option){"cluster.self-heal-daemon", "on", "on"});
}

/*
 * Stops those of the server's bricks that can be away together, and marks them as done: one of each
 * replica set; or just one, where the others may have shards of its files.
 */
static bool
stop_some(const struct volume *volume, const char *server_id, bool *done, guint *stopped,
          GError **error)
{
    guint last_set = G_MAXUINT;

    *stopped = 0;
    for (guint i = 0; i < volume->bricks->len; i++) {
        const struct volume_brick *brick = volume_brick(volume, i);
        if (done[i] || strcmp(brick->server_id, server_id) != 0 ||
            i / volume->replicas == last_set || (*stopped > 0 && volume_is_resilient(volume)))
            continue;

        g_autofree char *name = g_strconcat(brick->host, ":", brick->path, NULL);
        g_autofree char *shown = sw_printable(name);
        g_printerr("Restarting %s.\n", shown);
        if (!volume_run(volume, "reset-brick", name, "start", error))
            return false;
        done[i] = true;
        last_set = i / volume->replicas;
        ++*stopped;
    }
    return true;
}

static bool
restart_server(const struct volume *volume, const char *server_id, GError **error)
{
    g_autofree bool *done = g_new0(bool, volume->bricks->len);

    for (guint stopped;;) {
        g_autoptr(json_t) before = connections_list(volume, error);
        bool has_stopped = before && stop_some(volume, server_id, done, &stopped, error);

        if (has_stopped && stopped == 0)
            return true;
        if (!bricks_start(volume, has_stopped ? error : NULL) || !has_stopped)
            return false;
        connections_await_return(volume, before);
        if (!bricks_await_heals(volume, error))
            return false;
    }
}

bool
rolling_restart(const struct volume *volume, const char *server_id, GError **error)
{
    g_autoptr(GPtrArray) servers = cluster_servers(volume);

    if (!bricks_await_heals(volume, error))
        return false;
    SW_FOREACH_POINTER (const struct volume_brick, server, servers) {
        if ((!server_id || strcmp(server_id, server->server_id) == 0) &&
            !restart_server(volume, server->server_id, error))
            return false;
    }
    return true;
}
