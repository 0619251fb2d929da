#include "cli/slurm/output.h"

#include "cli/copy/copy.h"
#include "cli/copy/sources.h"
#include "cli/mount.h"
#include "lib/buffer/job.h"

#include <sys/xattr.h>

#define PARTIAL_XATTR SW_MARK_PREFIX "stage-out"
#define PARTIAL_VERSION "1 "

/* The user can change the attribute, so the path in it is used only with the user's rights. */
static bool
remove_unless(const struct slurm_job *job, const char *job_directory, const char *kept,
              GError **error)
{
    char mark[sizeof(PARTIAL_VERSION) + PATH_MAX] = "";

    if (lgetxattr(job_directory, PARTIAL_XATTR, mark, sizeof(mark) - 1) <= 0 ||
        !g_str_has_prefix(mark, PARTIAL_VERSION "/") ||
        !g_str_has_prefix(strrchr(mark, '/') + 1, COPY_WORK_PREFIX) || g_strcmp0(mark, kept) == 0)
        return true;
    return slurm_job_call(job, copy_remove_work, mark + strlen(PARTIAL_VERSION), error) &&
           mount_set_xattr(job_directory, PARTIAL_XATTR, NULL, error);
}

bool
output_remove_partial(const struct slurm_job *job, const char *job_directory, GError **error)
{
    return remove_unless(job, job_directory, NULL, error);
}

/* Where the copier will work. A destination that is a symbolic link stands for what it leads to. */
static char *
find_directory(const struct slurm_job *job, const struct output *output, GError **error)
{
    bool takes_name = !output->is_tree && (g_str_has_suffix(output->destination, "/") ||
                                           slurm_job_sees_directory(job, output->destination));
    g_autofree char *name = takes_name ? sources_name(output->source, NULL) : NULL;
    g_autofree char *target = g_build_filename(output->destination, name, NULL);
    g_autofree char *real = slurm_job_capture(job, WORDS("realpath", "-mz", "--", target), error);

    return !real || output->is_tree ? g_steal_pointer(&real) : g_path_get_dirname(real);
}

bool
output_copy(const struct slurm_job *job, const struct output *output, GError **error)
{
    g_autofree char *directory = find_directory(job, output, error);
    g_autofree char *name = copy_work_name((uid_t)job->uid, output->source, output->destination);
    g_autofree char *mark = g_strconcat(PARTIAL_VERSION, directory, "/", name, NULL);
    const char *const *command =
        output->may_link
            ? WORDS("spillway", "stage-out", "--link", "--", output->source, output->destination)
            : WORDS("spillway", "stage-out", "--", output->source, output->destination);

    if (!directory || !remove_unless(job, job->directory, mark, error) ||
        !mount_set_xattr(job->directory, PARTIAL_XATTR, mark, error))
        return false;
    bool copied = slurm_job_run(job, command, error);
    return output_remove_partial(job, job->directory, copied ? error : NULL) && copied;
}
