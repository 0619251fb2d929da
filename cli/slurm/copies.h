/* Carrying out a job's stage_in, stage_out, copy_in and copy_out directives. */
#ifndef SW_CLI_SLURM_COPIES_H
#define SW_CLI_SLURM_COPIES_H

#include "cli/slurm/job.h"

/* With no nodes, into the spaces that they share; otherwise into those that each has to itself. */
bool copies_in(const struct slurm_job *job, char **nodes, GError **error);

/* A source that the job never wrote is passed over with a warning: waiting would not bring it. */
bool copies_out(const struct slurm_job *job, GError **error);

#endif
