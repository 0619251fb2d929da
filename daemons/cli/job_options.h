/* A job's settings, as `spillway job add` and Slurm's directives give them. */
#ifndef SW_JOB_OPTIONS_H
#define SW_JOB_OPTIONS_H

#include "daemons/cli/cli.h"

/* The name is one of job_add_options, other than dir. */
bool job_check_option(const char *name, const char *value, GError **error);

/*
 * Refuses a count without a pattern. Each is its option's text, or NULL. `syntax` is what the user
 * types before a pattern, for the message.
 */
bool job_check_retention(const char *keep, const char *pattern, const char *syntax, GError **error);

#endif
