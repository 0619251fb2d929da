/* The volume that Slurm's jobs use. */
#ifndef SW_CLI_SLURM_ADMISSION_H
#define SW_CLI_SLURM_ADMISSION_H

#include "cli/cli.h"
#include "lib/program/mount_table.h"

/* slurm-directory, provided that it is in a mounted volume and that only root can write to it. */
struct mounted_path *slurm_root(const struct invocation *call, GError **error);

#endif
