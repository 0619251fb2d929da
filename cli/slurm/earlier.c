#include "cli/slurm/earlier.h"

#include "cli/copy/sources.h"
#include "cli/mount.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <sys/xattr.h>

/* Unlike Spillway's marks, it reaches the PFS, and so outlasts the directory's release. */
#define SERIES_XATTR "user.spillway-series"

/* The same for jobs that have one name, working directory and place in an array. */
static char *
series_of(const struct slurm_job *job, GError **error)
{
    g_autofree char *text = slurm_job_expand(job, "%a\n%x\n%d", error);
    g_autofree char *hash =
        text ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1) : NULL;

    return hash ? g_strconcat("1 ", hash, NULL) : NULL;
}

bool
earlier_mark(const struct slurm_job *job, GError **error)
{
    g_autofree char *series = series_of(job, error);

    return series && mount_set_xattr(job->directory, SERIES_XATTR, series, error);
}

static char *
directory_of(const struct slurm_job *job, uint64_t id)
{
    return g_strdup_printf("%s/job.%" G_GUINT64_FORMAT, job->user_directory, id);
}

/* Its newest checkpoint might be half written. Slurm has forgotten a job that it does not list. */
static bool
check_ended(const struct slurm_job *job, uint64_t id, GError **error)
{
    g_autoptr(slurm_job_t) other = slurm_job_load("", id, NULL);

    return !other || other->uid != job->uid ||
           !g_strv_contains(WORDS("RUNNING", "SUSPENDED", "CONFIGURING", "COMPLETING"),
                            other->state) ||
           sw_fail(error,
                   "job %" G_GUINT64_FORMAT " is still running; sbatch waits for it with "
                   "--dependency=afterburstbuffer:%" G_GUINT64_FORMAT,
                   id, id);
}

/* A source that cannot be reached must not pass for a missing one. */
static bool
check_absent(const char *source, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_auto(GStrv) matches = sources_is_pattern(source) ? sources_expand(source, &cause) : NULL;

    return (cause ? g_str_has_prefix(cause->message, SOURCES_NO_MATCH)
                  : !matches && access(source, F_OK) < 0 && errno == ENOENT) ||
           sw_fail(error, "it may exist");
}

static int
latest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(*(const uint64_t *)b, *(const uint64_t *)a);
}

static GArray *
list_earlier(const struct slurm_job *job, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(job->user_directory, 0, error);
    GArray *ids = directory ? g_array_new(FALSE, FALSE, sizeof(uint64_t)) : NULL;
    uint64_t id;

    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        if (g_str_has_prefix(name, "job.") && sw_parse_count(name + strlen("job."), &id) == 0 &&
            id < job->id)
            g_array_append_val(ids, id);
    }
    if (ids)
        g_array_sort(ids, latest_first);
    return ids;
}

static bool
find_previous(const struct slurm_job *job, const char *below, char **found, GError **error)
{
    g_autofree char *series = series_of(job, error);
    g_autoptr(GArray) ids = series ? list_earlier(job, error) : NULL;

    if (!ids)
        return false;
    SW_FOREACH_ELEMENT (const uint64_t, id, ids) {
        g_autofree char *directory = directory_of(job, *id);
        g_autofree char *source = g_strconcat(directory, below, NULL);
        char mark[80] = "";

        if (lgetxattr(directory, SERIES_XATTR, mark, sizeof(mark) - 1) < 0 && errno != ENODATA &&
            errno != ENOENT && errno != ERANGE)
            return sw_fail(error, "%s: %s", directory, g_strerror(errno));
        if (strcmp(mark, series) != 0)
            continue;
        if (!check_ended(job, *id, error))
            return false;
        if (!slurm_job_call(job, check_absent, source, NULL)) {
            *found = g_steal_pointer(&source);
            break;
        }
    }
    return true;
}

bool
earlier_find(const struct slurm_job *job, const char *which, const char *below, char **found,
             GError **error)
{
    uint64_t id;

    *found = NULL;
    if (sw_parse_count(which, &id) < 0)
        return find_previous(job, below, found, error);
    if (!check_ended(job, id, error))
        return false;
    g_autofree char *directory = directory_of(job, id);
    *found = g_strconcat(directory, below, NULL);
    return true;
}
