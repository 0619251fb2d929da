#include "cli/buffer/profile.h"

#include "cli/checks.h"

static const struct setting checkpoint[] = {
    {"performance.write-behind-window-size", "4MB", "1MB"},
    {"performance.client-io-threads", "off", "on"},
    {NULL},
};

bool
may_use_profile(const struct invocation *call, GError **error)
{
    const char *name = option_text(call, "profile");
    g_autofree char *shown = name ? sw_printable(name) : NULL;

    return !name || g_ascii_strcasecmp(name, "checkpoint") == 0 ||
           sw_fail(error, "there is no profile %s: the only one is checkpoint", shown);
}

bool
apply_profile(const struct invocation *call, const struct volume *volume, GError **error)
{
    return !option_text(call, "profile") || apply_settings(volume, checkpoint, error);
}
