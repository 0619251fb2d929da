/* Tasks: long commands that the daemons carry out, while this program shows their progress. */
#ifndef SW_CLI_TASK_H
#define SW_CLI_TASK_H

#include "cli/cluster.h"

/*
 * Runs a task on every server, and waits for the PFS tree to show the result. The request has a
 * "goal", and perhaps "paths"; its reference is taken. Returns each brick's last report.
 */
json_t *task_run(const struct invocation *call, const struct volume *volume, json_t *request,
                 GError **error);

/* The same, but it does not wait for the PFS tree, nor try again if the PFS is full. */
json_t *task_run_once(const struct invocation *call, const struct volume *volume, json_t *request,
                      GError **error);

/* Appends a path from the volume's root to a request's list. */
void task_add_path(json_t *paths, const char *path);

#endif
