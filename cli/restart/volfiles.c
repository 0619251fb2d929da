#include "cli/restart/volfiles.h"

#include "cli/gluster.h"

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

static bool
serves_held_volfile(const struct volume *volume, const char *host, GError **error)
{
    g_autofree char *option = g_strconcat("--remote-host=", host, NULL);
    g_autofree char *text = strcmp(host, "localhost") == 0
                                ? gluster_run(error, "system::", "getspec", volume->name)
                                : gluster_run(error, option, "system::", "getspec", volume->name);

    return text && (strstr(text, "spillway-is-changing-options") ||
                    sw_fail(error,
                            "%s gives clients the volume's volfiles: install this version of "
                            "spillway-server there first",
                            host));
}

/* Any server of the pool can be a client's volfile server, even one without bricks. */
static bool
are_held_everywhere(const struct volume *volume, GError **error)
{
    g_autoptr(xmlDoc) pool = gluster_query(error, "pool", "list");

    XML_FOREACH (peer, xmlDocGetRootElement(pool), "peerStatus/peer") {
        if (xml_count(peer, "connected") &&
            !serves_held_volfile(volume, xml_text(peer, "hostname"), error))
            return false;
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
