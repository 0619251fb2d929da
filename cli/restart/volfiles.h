/* What the filter spillway-restart does to a started volume's volfiles, on all servers. */
#ifndef SW_CLI_RESTART_VOLFILES_H
#define SW_CLI_RESTART_VOLFILES_H

#include "cli/volume.h"

/*
 * Makes them impossible to load, so that clients and bricks keep their graphs while options change.
 * If it fails, they are as they were.
 */
bool volfiles_hold(const struct volume *volume, GError **error);

/* Both end a hold. With the first, the clients that load the new volfile wait until the second. */
bool volfiles_pause_clients(const struct volume *volume, GError **error);
bool volfiles_release(const struct volume *volume, GError **error);

#endif
