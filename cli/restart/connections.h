/* The clients' connections to a volume's bricks, as the bricks report them. */
#ifndef SW_CLI_RESTART_CONNECTIONS_H
#define SW_CLI_RESTART_CONNECTIONS_H

#include "cli/volume.h"

/*
 * An object with a member for each client host. That has one for each of the host's connections,
 * named BRICK-NUMBER:PORT, with the bytes that it has carried. NULL if glusterd does not answer.
 */
json_t *connections_list(const struct volume *volume, GError **error);

/* Whether a brick is working on a client's call; true too if that cannot be told. */
bool connections_have_calls(const struct volume *volume);

/*
 * After bricks have started: waits until each host has reached as many of them as in `before`, and
 * no more connections come. A host that stays away for half a minute is taken to have gone.
 */
void connections_await_return(const struct volume *volume, json_t *before);

#endif
