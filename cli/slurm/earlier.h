/* The earlier job that a stage_in directive with job= takes its source from. */
#ifndef SW_CLI_SLURM_EARLIER_H
#define SW_CLI_SLURM_EARLIER_H

#include "cli/slurm/job.h"

/* Marks the job's directory, so that a later job with job=previous can find it. */
bool earlier_mark(const struct slurm_job *job, GError **error);

/*
 * Sets *found to the source's path in that job's directory, which the caller frees; or to NULL if
 * no previous job has the source. `below` is its path below a job's directory.
 */
bool earlier_find(const struct slurm_job *job, const char *which, const char *below, char **found,
                  GError **error);

#endif
