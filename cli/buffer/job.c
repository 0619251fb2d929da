/* spillway job add, list, remove and fail. They work through a mount, as whoever runs them. */
#include "lib/buffer/job.h"
#include "cli/buffer/job_options.h"
#include "cli/mount.h"
#include "cli/query.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <sys/xattr.h>
#include <unistd.h>

const struct option_row job_name_options[] = {
    {"PATH", "The job's directory, if its name is not enough", {"dir"}},
    {NULL},
};

/* The jobs that the caller may see, each with its "directory" in the volume, escaped. */
static json_t *
load_jobs(const char *path, GError **error)
{
    g_autoptr(json_t) jobs = json_array();

    for (bool more = true; more;) {
        const json_t *last = json_array_get(jobs, json_array_size(jobs) - 1);
        g_autofree char *question = g_strconcat("jobs.", sw_json_text(last, "id"), NULL);
        g_autoptr(json_t) page = query_tier(path, question, error);
        if (!page)
            return NULL;

        json_t *listed = json_object_get(page, "jobs");
        json_array_extend(jobs, listed);
        more = json_is_true(json_object_get(page, "more")) && json_array_size(listed) > 0;
    }
    return g_steal_pointer(&jobs);
}

static char *
directory_of(const json_t *job)
{
    char *directory = g_uri_unescape_string(sw_json_text(job, "directory"), NULL);

    return directory ? directory : g_strdup("");
}

static bool
is_named(const json_t *job, const char *name)
{
    g_autofree char *shown = sw_printable(name);

    return json_is_true(json_object_get(job, "registered")) &&
           strcmp(sw_json_text(job, "name"), shown) == 0;
}

static bool
is_at(const json_t *job, const struct mounted_path *path)
{
    g_autofree char *directory = directory_of(job);

    return directory[0] == '/' && strcmp(directory + 1, path->inside) == 0;
}

static bool
write_record(const char *directory, const struct sw_job *job, GError **error)
{
    char text[SW_JOB_TEXT_SIZE];

    sw_job_format(job, text);
    return mount_set_xattr(directory, SW_JOB_XATTR, text, error);
}

static bool
check_name(struct invocation *call, struct sw_job *job, GError **error)
{
    const char *name = call->arguments[0];
    const char *pattern = option_text(call, "pattern");

    if (!*name || strchr(name, '\n') || sw_format(job->name, sizeof(job->name), "%s", name) < 0)
        return sw_fail(error, "a job's name is 1 to %d bytes on one line", SW_JOB_NAME_MAX);
    if (!option_text(call, "dir"))
        return sw_fail(error, "name the directory that the job writes in, with --dir");
    if (pattern && !job_options_check("pattern", pattern, error))
        return false;
    g_strlcpy(job->pattern, pattern ? pattern : "", sizeof(job->pattern));
    return true;
}

static bool
check_directory(const struct mounted_path *path, const char *name, struct sw_gfid *gfid,
                GError **error)
{
    g_autofree char *shown = sw_printable(path->absolute);
    g_auto(GStrv) levels = g_strsplit(path->inside, "/", -1);
    struct stat status;

    if (stat(path->absolute, &status) < 0 || !S_ISDIR(status.st_mode))
        return sw_fail(error, "%s is not a directory", shown);
    if (g_strv_length(levels) > SW_JOB_MAX_DEPTH)
        return sw_fail(error, "%s is more than %d levels deep in its volume", shown,
                       SW_JOB_MAX_DEPTH);
    if (!mount_check_owner(path->absolute, &status, error) ||
        !mount_gfid(path->absolute, gfid, error))
        return false;

    g_autoptr(json_t) jobs = load_jobs(path->absolute, error);
    SW_FOREACH_JSON (other, jobs) {
        if (is_named(other, name) && sw_json_count(other, "owner") == status.st_uid &&
            !is_at(other, path)) {
            g_autofree char *directory = directory_of(other);
            g_autofree char *where = sw_printable(directory);
            return sw_fail(
                error, "there is a job of that name in %s of the volume: remove it first", where);
        }
    }
    return jobs != NULL;
}

bool
command_job_add(struct invocation *call, GError **error)
{
    struct sw_job job = {.added_seconds = sw_unix_ns() / SW_SECOND_NS};
    struct sw_job old;

    call->misused = !read_options(call, &job, error) || !check_name(call, &job, error);
    g_autoptr(mounted_path_t) path =
        call->misused ? NULL : mount_resolve(option_text(call, "dir"), true, error);
    if (!path || !check_directory(path, job.name, &job.directory, error))
        return false;

    /* A job that is added again, as on a requeue, keeps its record of failures. */
    if (sw_job_read(path->absolute, job.directory, &old) == 0) {
        g_autofree char *other = sw_printable(old.name);
        if (strcmp(old.name, job.name) != 0)
            return sw_fail(error, "that is the directory of job %s: remove it first", other);
        job.added_seconds = old.added_seconds;
        job.failures = old.failures;
        job.failed_seconds = old.failed_seconds;
    }
    g_autofree char *name = sw_printable(job.name);
    g_autofree char *shown = sw_printable(path->absolute);
    if (!write_record(path->absolute, &job, error))
        return false;
    if (job.keep > 0 && !job.pattern[0])
        g_printerr("Nothing is deleted until a pattern names the checkpoints: for restart.100, "
                   "restart.200 and so on, add --pattern 'restart.{version}'\n");
    print_result(call, json_pack("{ss ss}", "name", name, "directory", shown),
                 "Job %s writes in %s.", name, shown);
    return true;
}

/* The named job's directory, under a mount. The caller frees it. */
static char *
find_job(const struct invocation *call, GError **error)
{
    const char *given = option_text(call, "dir");
    g_autofree char *name = sw_printable(call->arguments[0]);
    g_autoptr(mounted_path_t) path =
        given ? mount_resolve(given, true, error) : mount_find(call->volume, error);
    g_autoptr(json_t) jobs = path ? load_jobs(path->absolute, error) : NULL;
    g_autofree char *found = NULL;

    if (!jobs)
        return NULL;
    SW_FOREACH_JSON (job, jobs) {
        if (!is_named(job, call->arguments[0]) || (given && !is_at(job, path)))
            continue;
        if (found) {
            sw_fail(error, "several jobs are named %s: choose one with --dir", name);
            return NULL;
        }
        g_autofree char *directory = directory_of(job);
        found = mount_locate(path, directory);
    }
    if (!found)
        sw_fail(error, "%s no job named %s here: see `spillway job list`",
                geteuid() == 0 ? "there is" : "you have", name);
    return g_steal_pointer(&found);
}

bool
command_job_remove(struct invocation *call, GError **error)
{
    g_autofree char *directory = find_job(call, error);
    g_autofree char *name = sw_printable(call->arguments[0]);

    if (!directory || !mount_set_xattr(directory, SW_JOB_XATTR, NULL, error))
        return false;
    print_result(call, json_pack("{ss sb}", "name", name, "removed", true),
                 "Removed job %s. Its files stay.", name);
    return true;
}

bool
command_job_fail(struct invocation *call, GError **error)
{
    g_autofree char *directory = find_job(call, error);
    g_autofree char *name = sw_printable(call->arguments[0]);
    struct sw_gfid gfid;
    struct sw_job job;

    if (!directory || !mount_gfid(directory, &gfid, error))
        return false;
    int rc = sw_job_read(directory, gfid, &job);
    if (rc < 0)
        return sw_fail(error, "cannot read the record of job %s: %s", name, g_strerror(-rc));
    job.failures = sw_min(job.failures + 1, UINT32_MAX);
    job.failed_seconds = sw_unix_ns() / SW_SECOND_NS;
    if (!write_record(directory, &job, error))
        return false;
    print_result(call, json_pack("{ss sI}", "name", name, "failures", (json_int_t)job.failures),
                 "Job %s has failed %" G_GUINT64_FORMAT " time%s.", name, job.failures,
                 job.failures == 1 ? "" : "s");
    return true;
}

static const char *
mark_if_learned(const json_t *job, const char *member)
{
    SW_FOREACH_JSON (item, json_object_get(job, "learned")) {
        if (g_strcmp0(json_string_value(item), member) == 0)
            return "~";
    }
    return "";
}

static void
print_job(const json_t *job)
{
    double period = sw_json_number(job, "period_seconds");
    uint64_t count = sw_json_count(job, "keep");
    g_autofree char *nodes = g_strdup_printf("%s%" G_GUINT64_FORMAT, mark_if_learned(job, "nodes"),
                                             sw_json_count(job, "nodes"));
    g_autofree char *every = g_strconcat(mark_if_learned(job, "period_seconds"),
                                         period > 0 ? sw_duration_text(period).text : "-", NULL);
    g_autofree char *keep = count ? g_strdup_printf("%" G_GUINT64_FORMAT, count) : g_strdup("all");

    g_print("%7s %10s %11s %4s %10s %10s  %s in %s\n", nodes, every,
            sw_duration_text(sw_json_number(job, "seconds_between_failures")).text, keep,
            member_size_text(job, "ssd_bytes").text, member_size_text(job, "dirty_bytes").text,
            json_is_true(json_object_get(job, "registered")) ? sw_json_text(job, "name")
                                                             : "(not registered)",
            sw_json_text(job, "directory"));
    if (sw_json_count(job, "capacity_bytes"))
        g_print("%7s It keeps at most %s on the SSD.\n", "",
                member_size_text(job, "capacity_bytes").text);
    if (sw_json_count(job, "ignored_keep"))
        g_print("%7s Nothing is deleted, as it has --keep %" G_GUINT64_FORMAT " but no pattern: "
                "add it again with --pattern.\n",
                "", sw_json_count(job, "ignored_keep"));
}

bool
command_job_list(struct invocation *call, GError **error)
{
    g_autoptr(mounted_path_t) root = mount_find(call->volume, error);
    g_autoptr(json_t) jobs = root ? load_jobs(root->absolute, error) : NULL;

    if (jobs && !call->json)
        g_print("%7s %10s %11s %4s %10s %10s  %s\n", "nodes", "period", "fails every", "keep",
                "on SSD", "undrained", "job");
    SW_FOREACH_JSON (job, jobs) {
        g_autofree char *directory = directory_of(job);
        g_autofree char *mounted = mount_locate(root, directory);

        json_object_set_new(job, "directory", sw_json_printable(mounted ? mounted : directory));
        if (!call->json)
            print_job(job);
    }
    if (jobs && call->json)
        print_json(json_pack("{sO}", "jobs", jobs));
    return jobs != NULL;
}
