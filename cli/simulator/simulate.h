/* What the two studies of `spillway simulate` share. */
#ifndef SW_CLI_SIMULATOR_SIMULATE_H
#define SW_CLI_SIMULATOR_SIMULATE_H

#include "cli/cli.h"

/* A run's values of the keys that have lists; and the end of its line, from a result's "settings".
 */
json_t *simulate_settings(char **choices);
void simulate_print_settings(const json_t *result);

bool simulate_queue(const struct invocation *call, const char *name, const char *text,
                    size_t length, GError **error);

#endif
