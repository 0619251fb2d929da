/* What a job's owner is told, who cannot read slurmctld's log; and what Slurm has told them. */
#ifndef SW_CLI_SLURM_MESSAGES_H
#define SW_CLI_SLURM_MESSAGES_H

#include "cli/slurm/job.h"

/* Adds the lines to the job's standard error, if that is a file that this host can reach. */
void messages_tell(const struct slurm_job *job, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Tells what `spillway why` says of the job, if its writes have waited for long. */
void messages_tell_delays(const struct slurm_job *job);

/* Whether the job's last run was pre-empted. Slurm clears all other signs when it requeues a job.
 */
bool messages_show_preemption(const struct slurm_job *job);

#endif
