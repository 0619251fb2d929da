/* A job's settings, as `spillway job add` and Slurm's directives give them. */
#ifndef SW_CLI_BUFFER_JOB_OPTIONS_H
#define SW_CLI_BUFFER_JOB_OPTIONS_H

#include "cli/cli.h"

/* Checks a value for one of job_add_options, other than dir. */
bool job_options_check(const char *name, const char *value, GError **error);

#endif
