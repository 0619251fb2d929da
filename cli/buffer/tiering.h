/* Tasks that the daemons carry out on files. */
#ifndef SW_CLI_BUFFER_TIERING_H
#define SW_CLI_BUFFER_TIERING_H

#include "cli/cli.h"
#include "cli/volume.h"

/* The goal is drain, evict, recall or release, and the paths are task_add_path's. */
json_t *tiering_run(const struct invocation *call, const struct volume *volume, const char *goal,
                    json_t *paths, GError **error);

/* As `spillway drain PATH...`, but prints no result. */
bool tiering_drain(struct invocation *call, char **arguments, GError **error);

#endif
