/* The burst buffer's part of a volume's status. */
#ifndef SW_CLI_BUFFER_STATUS_H
#define SW_CLI_BUFFER_STATUS_H

#include "cli/cluster.h"

/* Each brick's figures, their totals, and the servers' problems. */
json_t *buffer_status(const struct invocation *call, const struct volume *volume);

/* Prints the table of its bricks. */
void buffer_status_print(const json_t *status);

#endif
