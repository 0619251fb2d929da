#include "cli/restart/volfiles.h"

#include "cli/cluster.h"
#include "cli/gluster.h"
#include "lib/program/foreach.h"

/* Twice, since glusterd writes the volfiles before the file in which the filter finds the option.
 */
static bool
set_state(const struct volume *volume, const char *state, GError **error)
{
    bool is_set = true;

    for (int i = 0; is_set && i < 2; i++)
        is_set = volume_run(volume, "set", RESTART_OPTION, state, error);
    return is_set;
}

struct peer {
    const char *host;
    bool is_held;
};

static void
fetch_volfile(gpointer element, gpointer volume_name)
{
    struct peer *peer = element;
    g_autofree char *option = g_strconcat("--remote-host=", peer->host, NULL);
    g_autofree char *text = gluster_run(NULL, "system::", "getspec", volume_name,
                                        strcmp(peer->host, "localhost") == 0 ? NULL : option);

    peer->is_held = text && strstr(text, "spillway-is-changing-options");
}

/* Any server of the pool can be a client's volfile server, even one without bricks. */
static bool
are_held_everywhere(const struct volume *volume, GError **error)
{
    g_autoptr(xmlDoc) pool = gluster_query(error, "pool", "list");
    g_autoptr(GArray) peers = g_array_new(FALSE, FALSE, sizeof(struct peer));

    XML_FOREACH (node, xmlDocGetRootElement(pool), "peerStatus/peer") {
        if (xml_count(node, "connected"))
            g_array_append_vals(peers, &(struct peer){xml_text(node, "hostname")}, 1);
    }
    cluster_in_parallel(peers, fetch_volfile, volume->name);
    SW_FOREACH_ELEMENT (const struct peer, peer, peers) {
        if (!peer->is_held)
            return sw_fail(error,
                           "%s can give clients the volume's volfiles: install this version "
                           "of spillway-server there first",
                           peer->host);
    }
    return pool;
}

bool
volfiles_hold(const struct volume *volume, GError **error)
{
    if (set_state(volume, "held", error) && are_held_everywhere(volume, error))
        return true;
    (void)volfiles_release(volume, NULL);
    return false;
}

bool
volfiles_pause_clients(const struct volume *volume, GError **error)
{
    return set_state(volume, "paused", error);
}

bool
volfiles_release(const struct volume *volume, GError **error)
{
    return set_state(volume, "done", error);
}
