/*
 * A Slurm job, and its directories below slurm-directory:
 *
 *   USER/                      root's, so that no user can put a link in the place of these:
 *   USER/persistent.NAME/
 *   USER/job.ID/
 *   USER/job.ID/SPACE/
 *   USER/job.ID/node.NODE/SPACE/
 *
 * Whatever is done inside one is done by a process with its owner's rights.
 */
#ifndef SW_CLI_SLURM_JOB_H
#define SW_CLI_SLURM_JOB_H

#include "cli/slurm/directives.h"

/* On each compute node, the prolog links ID in here to the node's own directory. */
#define SLURM_NODE_LINKS "/run/spillway-nodes"

typedef struct slurm_job {
    uint64_t id;
    uint64_t uid;
    uint64_t gid;
    uint64_t nodes;
    uint64_t restarts;
    char *state;
    char *user;
    char *home;
    char *user_directory;
    char *directory;
    struct directives *directives;
} slurm_job_t;

/* Asks slurmctld. The directives are left to the caller. */
struct slurm_job *slurm_job_load(const char *root, uint64_t id, GError **error);
void slurm_job_free(struct slurm_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(slurm_job_t, slurm_job_free)

/* The ids of all the user's jobs that Slurm still knows, or NULL. */
char **slurm_list_jobs(const struct slurm_job *job, GError **error);

/* The nodes that it has been given. */
char **slurm_job_nodes(const struct slurm_job *job, GError **error);

/* Adds a line to the job's standard error, if that is a file that this host can reach. */
void slurm_job_tell_user(const struct slurm_job *job, const char *text);

/* With %j, %u, %x, %d, %A, %a and %% replaced, as Slurm does. The caller frees it. */
char *slurm_job_expand(const struct slurm_job *job, const char *text, GError **error);

/* A space's directory; with no node, as the job itself names it. The caller frees it. */
char *slurm_job_space(const struct slurm_job *job, const struct space *space, const char *node);

/*
 * Runs a program, as the job's user or with NULL as the caller, and returns its output. `spillway`
 * is this one. What a program that fails has said becomes the error.
 */
char *slurm_output(const struct slurm_job *job, const char *const *arguments, GError **error);
bool slurm_run(const struct slurm_job *job, const char *const *arguments, GError **error);

/* Calls a function in a child process that has the rights of the job's user. */
typedef bool slurm_function(const char *argument, GError **error);
bool slurm_call(const struct slurm_job *job, slurm_function *function, const char *argument,
                GError **error);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
