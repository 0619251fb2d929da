/* What glusterd knows of a volume's brick processes, and of their replicas' heals. */
#ifndef SW_CLI_RESTART_BRICKS_H
#define SW_CLI_RESTART_BRICKS_H

#include "cli/gluster.h"
#include "cli/volume.h"

/* In the result of `gluster volume status`; NULL if the brick's server did not answer. */
const xmlNode *bricks_find(xmlDoc *status, const struct volume_brick *brick);

/* Whether all of them run. The error names one that does not. */
bool bricks_are_up(const struct volume *volume, GError **error);

/* Starts those that are down, and waits for them. */
bool bricks_start(const struct volume *volume, GError **error);

/* Waits for as long as it takes, unless a brick is down or a file is in split brain. */
bool bricks_await_heals(const struct volume *volume, GError **error);

#endif
