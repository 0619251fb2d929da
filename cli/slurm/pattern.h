/* The pattern= of a jobdw directive. */
#ifndef SW_CLI_SLURM_PATTERN_H
#define SW_CLI_SLURM_PATTERN_H

#include "cli/slurm/directives.h"

/*
 * Turns a pattern that is relative to a space into an option of `spillway job add`, whose pattern
 * is relative to the directory that holds all the job's spaces. `first` is the directive's first.
 */
bool pattern_add(struct directives *all, const struct space *first, const char *pattern,
                 unsigned line, GError **error);

#endif
