/* Restarting a volume's bricks under running jobs. See docs/design/restarts.md. */
#ifndef SW_CLI_RESTART_RESTART_H
#define SW_CLI_RESTART_RESTART_H

#include "cli/cli.h"
#include "cli/volume.h"

/* Whether it can be done now, and the admin wants it. Changes nothing. */
bool restart_confirm(const struct invocation *call, const struct volume *volume, GError **error);

/* Whether bricks with the old and the new translators will run side by side. */
bool restart_mixes_bricks(const struct volume *volume);

/*
 * Between these two, options can be changed without any client or brick noticing, and signals from
 * the terminal wait. One of the latter two must follow the first if that succeeds.
 */
bool restart_begin(const struct volume *volume, GError **error);
bool restart_finish(const struct volume *volume, GError **error);
void restart_cancel(const struct volume *volume);

#endif
