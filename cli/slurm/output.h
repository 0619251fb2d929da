/*
 * Putting a job's output in place. All of it is copied into a hidden directory at the destination
 * and synced. Only then does each file take its name, by a rename. So a copy that fails or is
 * killed leaves the earlier result as it was, and one that succeeds leaves that result's other hard
 * links alone.
 *
 * An attribute of the job's directory names the hidden directory for as long as that may exist.
 */
#ifndef SW_CLI_SLURM_OUTPUT_H
#define SW_CLI_SLURM_OUTPUT_H

#include "cli/slurm/job.h"

/* A tree is merged into the directory that is there, which keeps its own mode. */
bool output_copy(const struct slurm_job *job, const char *source, const char *target,
                 GError **error);

/* Removes what a killed copy has left. The directory is that of any job of this job's user. */
bool output_remove_partial(const struct slurm_job *job, const char *job_directory, GError **error);

#endif
