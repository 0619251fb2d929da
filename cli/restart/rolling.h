/* Restarting a replicated volume's bricks in turn, so that every file keeps a replica. */
#ifndef SW_CLI_RESTART_ROLLING_H
#define SW_CLI_RESTART_ROLLING_H

#include "cli/volume.h"

/* Whether jobs go on while a brick is away, and the brick catches up by itself afterwards. */
bool rolling_is_possible(const struct volume *volume);

/* The bricks of the server with that id, or with NULL of each server in turn. */
bool rolling_restart(const struct volume *volume, const char *server_id, GError **error);

#endif
