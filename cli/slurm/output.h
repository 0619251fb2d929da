/*
 * Putting a job's output in place, with `spillway stage-out`. An attribute of the job's directory
 * names the copier's work directory for as long as that may exist.
 */
#ifndef SW_CLI_SLURM_OUTPUT_H
#define SW_CLI_SLURM_OUTPUT_H

#include "cli/slurm/job.h"

struct output {
    const char *source;
    const char *destination;
    bool is_tree;  /* or a pattern: the destination is the directory that holds the copies */
    bool may_link; /* nothing will change the source, or has been linked to it */
};

bool output_copy(const struct slurm_job *job, const struct output *output, GError **error);

/* Removes what a killed copy has left. The directory is that of any job of this job's user. */
bool output_remove_partial(const struct slurm_job *job, const char *job_directory, GError **error);

#endif
