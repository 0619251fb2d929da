/* Restarting all of a volume's bricks at once, while its clients wait. */
#ifndef SW_CLI_RESTART_PAUSED_H
#define SW_CLI_RESTART_PAUSED_H

#include "cli/volume.h"

/* The volfiles are held when it is called, and released when it returns. */
bool paused_restart(const struct volume *volume, GError **error);

#endif
