/* A volume's status, for the commands that show it in other forms. */
#ifndef SW_CLI_STATUS_H
#define SW_CLI_STATUS_H

#include "cli/cluster.h"

/* The object that `spillway status --json` prints, with all of the volume's features. */
json_t *status_gather(const struct invocation *call, const struct volume *volume);

#endif
