/*
 * A Slurm job, and its directories below slurm-directory:
 *
 *   USER/                      owned by root, so that no user can replace these with links:
 *   USER/persistent.NAME/
 *   USER/job.ID/
 *   USER/job.ID/SPACE/
 *   USER/job.ID/node.NODE/SPACE/
 *
 * All work inside those is done by a process that has the user's rights.
 */
#ifndef SW_CLI_SLURM_JOB_H
#define SW_CLI_SLURM_JOB_H

#include "cli/slurm/directives.h"
#include "lib/program/config.h"
#include "lib/program/mount_table.h"

/* On each compute node, the prolog makes a link here, named ID, to the job's node.NODE directory.
 */
#define SLURM_NODE_LINKS "/run/spillway-nodes"

typedef struct slurm_job {
    uint64_t id;
    uint64_t uid;
    uint64_t gid;
    uint64_t nodes;
    uint64_t restarts;
    char *state;
    const char *volume;
    char *user;
    char *home;
    char *user_directory;
    char *directory;
    struct directives *directives;
} slurm_job_t;

/* slurm-directory, provided that it is in a mounted volume and that only root can write to it. */
struct mounted_path *slurm_job_root(const struct sw_config *config, GError **error);

/* Asks slurmctld. The directives are left to the caller. */
struct slurm_job *slurm_job_load(const char *root, uint64_t id, GError **error);
void slurm_job_free(struct slurm_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(slurm_job_t, slurm_job_free)

/* The ids of all the user's jobs that Slurm still knows, or NULL. */
char **slurm_job_list_ids(const struct slurm_job *job, GError **error);

/* The names of the job's nodes. */
char **slurm_job_nodes(const struct slurm_job *job, GError **error);

/* The name that it is registered under. The caller frees it. */
char *slurm_job_name(const struct slurm_job *job);

bool slurm_job_sees_directory(const struct slurm_job *job, const char *path);

/* If Slurm has held the job for a step that failed, makes that a hold which its owner can release.
 */
void slurm_job_hand_over_hold(const struct slurm_job *job);

/* Whether burst_buffer.conf has Slurm free the capacity of a job whose staging has failed. */
bool slurm_tears_down_failures(void);

/* With %j, %u, %x, %d, %A, %a and %% replaced, as Slurm does. The caller frees it. */
char *slurm_job_expand(const struct slurm_job *job, const char *text, GError **error);

/*
 * A space's directory, which the caller frees. A per-node space's is that node's; or with a NULL
 * node, the path under SLURM_NODE_LINKS that leads every node to its own.
 */
char *slurm_job_space(const struct slurm_job *job, const struct space *space, const char *node);

/*
 * Runs a program as the job's user, or with a NULL job as the caller, and returns its output.
 * "spillway" means this executable. If the program fails, its standard error becomes the error.
 */
char *slurm_job_capture(const struct slurm_job *job, const char *const *arguments, GError **error);
bool slurm_job_run(const struct slurm_job *job, const char *const *arguments, GError **error);

/* Calls a function in a child process that has the rights of the job's user. */
typedef bool slurm_job_function(const char *argument, GError **error);
bool slurm_job_call(const struct slurm_job *job, slurm_job_function *function, const char *argument,
                    GError **error);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
