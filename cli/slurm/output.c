#include "cli/slurm/output.h"

#include "cli/mount.h"
#include "cli/slurm/merge.h"
#include "lib/buffer/job.h"
#include "lib/common/io.h"

#include <inttypes.h>
#include <sys/xattr.h>

#define PARTIAL_XATTR SW_MARK_PREFIX "stage-out"
#define PARTIAL_VERSION "1 "
#define PARTIAL_PREFIX ".spillway-stage-out."

/* The user can change the attribute, so the path in it is used only with the user's rights. */
bool
output_remove_partial(const struct slurm_job *job, const char *job_directory, GError **error)
{
    char mark[sizeof(PARTIAL_VERSION) + PATH_MAX] = "";
    const char *partial = mark + strlen(PARTIAL_VERSION);

    if (lgetxattr(job_directory, PARTIAL_XATTR, mark, sizeof(mark) - 1) <= 0 ||
        !g_str_has_prefix(mark, PARTIAL_VERSION "/") ||
        !g_str_has_prefix(strrchr(mark, '/') + 1, PARTIAL_PREFIX))
        return true;

    /* It is renamed first, so that a copy which still runs cannot put a half-removed tree in place.
     */
    g_autofree char *removed = g_strconcat(partial, ".removed", NULL);
    const char *const *removal = WORDS("rm", "-rf", "--", removed, partial);
    (void)slurm_job_run(job, WORDS("mv", "-T", "--", partial, removed), NULL);
    if (!slurm_job_run(job, removal, NULL)) {
        /* The output may have directories that are not writable. */
        (void)slurm_job_run(job, WORDS("chmod", "-R", "u+rwX", "--", removed, partial), NULL);
        if (!slurm_job_run(job, removal, error))
            return false;
    }
    return mount_set_xattr(job_directory, PARTIAL_XATTR, NULL, error);
}

static bool
make_partial(const struct slurm_job *job, const char *partial, GError **error)
{
    g_autofree char *mark = g_strconcat(PARTIAL_VERSION, partial, NULL);

    return output_remove_partial(job, job->directory, error) &&
           mount_set_xattr(job->directory, PARTIAL_XATTR, mark, error) &&
           slurm_job_run(job, WORDS("mkdir", "-m", "700", "--", partial), error);
}

/* Copies a file into the hidden directory under that name, or with NULL a directory's contents. */
static bool
fill_partial(const struct slurm_job *job, const char *source, const char *partial, const char *name,
             GError **error)
{
    g_autofree char *copy = name ? g_build_filename(partial, name, NULL) : NULL;

    return slurm_job_run(job,
                         name ? WORDS("cp", "--preserve=mode,timestamps", "-T", "--", source, copy)
                              : WORDS("find", "-H", source, "-mindepth", "1", "-maxdepth", "1",
                                      "-exec", "cp", "-RP", "--preserve=mode,timestamps", "-t",
                                      partial, "--", "{}", "+"),
                         error) &&
           slurm_job_run(job,
                         WORDS("find", partial, "(", "-type", "f", "-o", "-type", "d", ")",
                               "-readable", "-exec", "sync", "--", "{}", "+"),
                         error);
}

static bool
merge_into_parent(const char *partial, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(partial);

    return merge_directory(partial, parent, error);
}

bool
output_copy(const struct slurm_job *job, const char *source, const char *target, GError **error)
{
    /* A target that is a symbolic link stands for what it points to. */
    g_autofree char *real = slurm_job_capture(job, WORDS("realpath", "-mz", "--", target), error);
    if (!real)
        return false;

    bool is_tree = slurm_job_run(job, WORDS("test", "-d", source), NULL);
    g_autofree char *parent = g_path_get_dirname(real);
    g_autofree char *name = is_tree ? NULL : g_path_get_basename(real);
    const char *directory = is_tree ? real : parent;
    g_autofree char *partial =
        g_strdup_printf("%s/" PARTIAL_PREFIX "%016" PRIx64, directory, sw_random_id());

    bool copied = slurm_job_run(job, WORDS("mkdir", "-p", "--", directory), error) &&
                  make_partial(job, partial, error) &&
                  fill_partial(job, source, partial, name, error) &&
                  slurm_job_call(job, merge_into_parent, partial, error) &&
                  (!is_tree || slurm_job_run(job, WORDS("sync", "--", parent), error));
    return output_remove_partial(job, job->directory, copied ? error : NULL) && copied;
}
