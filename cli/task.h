/* Having the daemons carry out a long command, and showing its progress. */
#ifndef SW_CLI_TASK_H
#define SW_CLI_TASK_H

#include "cli/cluster.h"

/* The request has a "goal", and perhaps "paths". Returns each brick's last report. */
json_t *task_run(const struct invocation *call, const struct volume *volume, json_t *request,
                 GError **error);

/* The same, without then waiting for the PFS tree to show those paths as the volume has them. */
json_t *task_run_once(const struct invocation *call, const struct volume *volume, json_t *request,
                      GError **error);

/* Appends a path from the volume's root to a request's list. */
void task_add_path(json_t *paths, const char *path);

#endif
