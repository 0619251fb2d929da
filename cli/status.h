/* A volume's status, for the commands that show it in other forms. */
#ifndef SW_CLI_STATUS_H
#define SW_CLI_STATUS_H

#include "cli/cluster.h"
#include "lib/common/units.h"

/* The object that `spillway status --json` prints, with all of the volume's features. */
json_t *status_gather(const struct invocation *call, const struct volume *volume);

struct sw_size_text status_size(const json_t *object, const char *key);

/* The table of its bricks. */
void status_print_buffer(const json_t *status);

#endif
