/* Carrying out a job's stage_in, stage_out, copy_in and copy_out directives. */
#ifndef SW_CLI_SLURM_COPIES_H
#define SW_CLI_SLURM_COPIES_H

#include "cli/slurm/job.h"

/* Copies into those nodes' own spaces, or with NULL into the spaces that all nodes share. */
bool copies_in(const struct slurm_job *job, char **nodes, GError **error);

/* Tries every copy. Adds the cause of each failure to `failures`, and how to repeat that copy. */
void copies_out(const struct slurm_job *job, GString *failures);

#endif
