/*
 * spillway slurm step. Slurm takes a job through all the steps each time that it is run, requeued
 * or not, and may repeat one. An attribute on the job's directory records which run the
 * directory has been set up for, and whether its input has been staged in.
 */
#include "cli/cli.h"
#include "cli/copy/partial.h"
#include "cli/mount.h"
#include "cli/slurm/copies.h"
#include "cli/slurm/earlier.h"
#include "cli/slurm/messages.h"
#include "cli/slurm/output.h"
#include "cli/volume.h"
#include "lib/buffer/job.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/xattr.h>

#define RUN_XATTR SW_MARK_PREFIX "run"
/* On a persistent buffer, whose files stay visible. Unlike Spillway's marks, it reaches the PFS. */
#define DESTROYED_XATTR "user.spillway-destroyed"
#define SHARED_MODE (S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH)

struct run {
    uint64_t restarts;
    uint64_t staged;
};

static bool
read_run(const char *job_directory, struct run *run)
{
    char text[64] = "";

    *run = (struct run){0};
    return lgetxattr(job_directory, RUN_XATTR, text, sizeof(text) - 1) > 0 && text[0] == '1' &&
           sw_parse_field(sw_parse_field(text + 1, UINT32_MAX, &run->restarts), 1, &run->staged);
}

static bool
write_run(const struct slurm_job *job, struct run run, GError **error)
{
    g_autofree char *text = g_strdup_printf("1 %" PRIu64 " %" PRIu64, run.restarts, run.staged);

    return mount_set_xattr(job->directory, RUN_XATTR, text, error);
}

/* Slurm's job state does not tell, since during these steps it is STAGE_OUT or the like. */
static bool
is_requeued(const struct slurm_job *job)
{
    struct run run;

    return read_run(job->directory, &run) && job->restarts > run.restarts;
}

static bool
is_directory(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR);
}

static bool
is_persistent_buffer(const char *path)
{
    return is_directory(path) && lgetxattr(path, DESTROYED_XATTR, NULL, 0) < 0;
}

static bool
make_user_directory(const struct slurm_job *job, const char *path, GError **error)
{
    g_autofree char *shown = sw_printable(path);
    struct stat status;
    int rc = sw_ensure_directory(AT_FDCWD, job->user_directory, SHARED_MODE);

    rc = rc < 0 ? rc : sw_ensure_directory(AT_FDCWD, path, S_IRWXU);
    rc = rc < 0 ? rc : sw_check(lstat(path, &status));
    if (rc == 0 && status.st_uid != job->uid)
        rc = sw_check(lchown(path, (uid_t)job->uid, (gid_t)job->gid));
    return rc == 0 || sw_fail(error, "cannot make %s: %s", shown, g_strerror(-rc));
}

static char *
persistent_directory(const struct slurm_job *job, char *name)
{
    return slurm_job_space(job, &(struct space){SPACE_PERSISTENT, .name = name}, NULL);
}

/* Creates one node's own spaces, or with NULL those that the nodes share. */
static bool
make_spaces(const struct slurm_job *job, const char *node, GError **error)
{
    for (const struct space *space = FIRST_SPACE(job->directives); space->variable; space++) {
        g_autofree char *path = slurm_job_space(job, space, node);

        if (space->kind == SPACE_PERSISTENT && !is_persistent_buffer(path))
            return sw_fail(error, "%s has no persistent buffer named %s", job->user, space->name);
        if (space->kind == (node ? SPACE_PER_NODE : SPACE_SHARED) &&
            !slurm_job_run(job, WORDS("mkdir", "-p", "--", path), error))
            return false;
    }
    return true;
}

static bool
register_job(const struct slurm_job *job, GError **error)
{
    g_autofree char *name = slurm_job_name(job);
    g_autofree char *nodes = g_strdup_printf("--nodes=%" PRIu64, sw_max(job->nodes, 1));
    uint64_t bytes = directives_capacity(job->directives, job->nodes);
    g_autofree char *capacity =
        g_strdup_printf("--capacity=%" PRIu64, CLAMP(bytes, SW_MIB, SW_JOB_MAX_CAPACITY));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    sw_add_words(builder, "spillway", "job", "add", name, "--dir", job->directory, nodes);
    if (bytes > 0)
        g_strv_builder_add(builder, capacity);
    for (guint i = 0; i < job->directives->job_options->len; i++)
        g_strv_builder_add(builder, job->directives->job_options->pdata[i]);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return slurm_job_run(job, (const char *const *)words, error);
}

static bool
report_failure(const struct slurm_job *job, GError **error)
{
    g_autofree char *name = slurm_job_name(job);

    return slurm_job_run(job, WORDS("spillway", "job", "fail", name, "--dir", job->directory),
                         error);
}

static void
print_environment(const struct slurm_job *job)
{
    (void)printf("SPILLWAY_JOB_DIR=%s\n", job->directory);
    for (const struct space *space = FIRST_SPACE(job->directives); space->variable; space++) {
        g_autofree char *path = slurm_job_space(job, space, NULL);

        (void)printf("%s=%s%s\n", space->variable, path,
                     space->ends_with_slash && !g_str_has_suffix(path, "/") ? "/" : "");
    }
}

/* For a command that helps a job, but whose failure must not hold the job. */
static void
run_or_warn(const struct slurm_job *job, const char *const *arguments)
{
    g_autoptr(GError) error = NULL;

    if (!slurm_job_run(job, arguments, &error))
        g_printerr("warning: %s\n", error->message);
}

static bool
setup(const struct slurm_job *job, GError **error)
{
    bool failed = is_requeued(job) && !messages_show_preemption(job);
    struct run run;

    if (!make_user_directory(job, job->directory, error))
        return false;
    (void)read_run(job->directory, &run);
    for (guint i = 0; i < job->directives->created->len; i++) {
        g_autofree char *path = persistent_directory(job, job->directives->created->pdata[i]);

        if (!make_user_directory(job, path, error) ||
            !mount_set_xattr(path, DESTROYED_XATTR, NULL, error))
            return false;
    }
    run.restarts = job->restarts;
    if (!make_spaces(job, NULL, error) || !register_job(job, error) || !earlier_mark(job, error) ||
        (failed && !report_failure(job, error)) || !write_run(job, run, error))
        return false;
    print_environment(job);
    return true;
}

/* A later run finds its files as the last one left them. */
static bool
data_in(const struct slurm_job *job, GError **error)
{
    uint64_t bytes = directives_capacity(job->directives, job->nodes);
    g_autofree char *most = g_strdup_printf("--at-most=%" PRIu64, bytes ?: (uint64_t)INT64_MAX);
    struct run run;

    (void)read_run(job->directory, &run);
    if (job->restarts > 0)
        run_or_warn(job, WORDS("spillway", "prefetch", "--newest", most, job->directory));
    return run.staged ||
           (copies_in(job, NULL, error) && write_run(job, (struct run){run.restarts, 1}, error));
}

static bool
check_inputs(const struct slurm_job *job, GError **error)
{
    g_autoptr(mounted_path_t) path = mount_resolve(job->directory, true, error);
    g_autoptr(volume_t) volume = path ? volume_load(path->volume, error) : NULL;

    if (!volume || g_strcmp0(volume_option(volume, RECOVERY_OPTION), "on") != 0)
        return volume != NULL;
    for (const struct space *space = FIRST_SPACE(job->directives); space->variable; space++) {
        g_autofree char *directory = slurm_job_space(job, space, NULL);

        /* A persistent buffer is listed twice, once for each of its variables. */
        if (space->kind == SPACE_PERSISTENT && space->ends_with_slash &&
            !slurm_job_run(job, WORDS("spillway", "recover", directory), error))
            return false;
    }
    return slurm_job_run(job, WORDS("spillway", "recover", job->directory), error);
}

static char *
node_directory(const struct slurm_job *job, const char *node)
{
    return g_strconcat(job->directory, "/node.", node, NULL);
}

/* The nodes are recorded as staged only at the end, so that a copy which failed is made again. */
static bool
stage_nodes(const struct slurm_job *job, char **nodes, GError **error)
{
    bool staged = copies_in(job, nodes, error);

    for (; staged && *nodes; nodes++) {
        g_autofree char *directory = node_directory(job, *nodes);

        staged = mount_set_xattr(directory, RUN_XATTR, "1 0 1", error);
    }
    return staged;
}

static bool
pre_run(const struct slurm_job *job, GError **error)
{
    g_auto(GStrv) nodes = slurm_job_nodes(job, error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    bool per_node = false;

    for (const struct space *space = FIRST_SPACE(job->directives); space->variable; space++) {
        per_node = per_node || space->kind == SPACE_PER_NODE;
        if (space->kind == SPACE_CACHE)
            run_or_warn(job, WORDS("spillway", "refresh", space->name));
    }
    for (char **node = nodes; per_node && node && *node; node++) {
        g_autofree char *directory = node_directory(job, *node);

        if (lgetxattr(directory, RUN_XATTR, NULL, 0) < 0)
            g_strv_builder_add(builder, *node);
        if (!make_spaces(job, *node, error))
            return false;
    }
    g_auto(GStrv) new_nodes = g_strv_builder_end(builder);
    return nodes && register_job(job, error) && (!per_node || stage_nodes(job, new_nodes, error)) &&
           check_inputs(job, error);
}

/* Where the job's files are on the PFS, as part of a sentence. The caller frees it. */
static char *
describe_pfs_path(const struct slurm_job *job)
{
    g_autoptr(mounted_path_t) path = mount_resolve(job->directory, true, NULL);
    g_autofree char *pfs = path ? mount_pfs(path->absolute) : NULL;
    g_autofree char *whole = pfs ? g_build_filename(pfs, path->inside, NULL) : NULL;

    return g_strconcat(", and on the PFS", whole ? " in " : NULL, whole, NULL);
}

/*
 * Only a step that fails can show in `scontrol show job`, but unless Slurm is told otherwise, such
 * a job keeps its capacity for ever.
 */
static bool
stage_out(const struct slurm_job *job, GError **error)
{
    g_autoptr(GString) failures = g_string_new(NULL);
    g_autoptr(GError) undrained = NULL;

    messages_tell_delays(job);
    copies_out(job, failures);
    if (!slurm_job_run(NULL, WORDS("spillway", "drain", job->directory), &undrained))
        g_string_append_printf(failures, "%s\n  To try again: spillway drain %s\n",
                               undrained->message, job->directory);
    if (failures->len == 0)
        return true;

    g_autofree char *on_pfs = undrained ? NULL : describe_pfs_path(job);
    messages_tell(job, "Staging out failed: %sThe job's files are still in %s%s.", failures->str,
                  job->directory, on_pfs ?: "");
    g_string_truncate(failures, strcspn(failures->str, "\n"));
    if (!undrained && !slurm_tears_down_failures()) {
        g_printerr("warning: staging out failed: %s\n", failures->str);
        return true;
    }
    return sw_fail(error, "%s. The job's files are still in %s", failures->str, job->directory);
}

static bool
data_out(const struct slurm_job *job, GError **error)
{
    for (const struct space *space = FIRST_SPACE(job->directives); space->variable; space++) {
        g_autofree char *directory = slurm_job_space(job, space, NULL);

        if (((space->kind == SPACE_PERSISTENT && space->ends_with_slash) ||
             space->kind == SPACE_CACHE) &&
            is_directory(directory))
            run_or_warn(NULL, WORDS("spillway", "drain", directory));
        if (space->kind == SPACE_PFS)
            messages_tell(job, "pfs= is outside the directory that the buffer caches, so the "
                               "job used it directly");
    }
    if (is_requeued(job))
        return true;
    if (!stage_out(job, error))
        return false;
    for (guint i = 0; i < job->directives->destroyed->len; i++) {
        g_autofree char *path = persistent_directory(job, job->directives->destroyed->pdata[i]);

        if (is_persistent_buffer(path) &&
            (!mount_set_xattr(path, DESTROYED_XATTR, "1", error) ||
             !slurm_job_run(NULL, WORDS("spillway", "release", path), error)))
            return false;
    }
    return true;
}

/* It only warns, since Slurm would repeat a teardown that fails for ever. */
static void
remove_partial_output(const struct slurm_job *job, const char *directory)
{
    g_autoptr(GError) error = NULL;

    if (!output_remove_partial(job, directory, &error))
        g_printerr("warning: %s\n", error->message);
}

/*
 * Interrupted copies are not resumed after the release, so their files must not reach the PFS.
 * Pipes and sockets cannot, and would keep their directories on the bricks.
 */
static void
remove_leftovers(const struct slurm_job *job, const char *directory)
{
    struct run run;

    remove_partial_output(job, directory);
    run_or_warn(job, WORDS("find", directory, "-type", "p,s", "-delete"));
    /* The job has never run, so files with these names are stage-in's and not its own. */
    if (read_run(directory, &run) && !run.staged && run.restarts == 0)
        run_or_warn(job, WORDS("find", directory, "-type", "f", "-name", PARTIAL_NAMES, "-delete"));
}

/*
 * Releases the directories of the user's jobs that Slurm no longer knows. Slurm runs no step for a
 * job that is cancelled while it waits to run again.
 */
static void
release_forgotten(const struct slurm_job *job)
{
    g_autoptr(GDir) directory = g_dir_open(job->user_directory, 0, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const char *name;

    /* The directories are listed before Slurm is asked, so a new job is not taken for an old one.
     */
    while (directory && (name = g_dir_read_name(directory))) {
        g_autofree char *path = g_build_filename(job->user_directory, name, NULL);

        /* One that has been released is still listed, but has lost its marks. */
        if (g_str_has_prefix(name, "job.") && lgetxattr(path, RUN_XATTR, NULL, 0) >= 0)
            g_ptr_array_add(names, g_strdup(name));
    }
    g_auto(GStrv) known = names->len > 0 ? slurm_job_list_ids(job, NULL) : NULL;
    for (guint i = 0; known && i < names->len; i++) {
        g_autofree char *path = g_build_filename(job->user_directory, names->pdata[i], NULL);

        if (!g_strv_contains((const char *const *)known,
                             (char *)names->pdata[i] + strlen("job."))) {
            remove_leftovers(job, path);
            run_or_warn(NULL, WORDS("spillway", "release", path));
        }
    }
}

static bool
teardown(const struct slurm_job *job, GError **error)
{
    release_forgotten(job);
    if (is_requeued(job) || !is_directory(job->directory))
        return true;
    remove_leftovers(job, job->directory);
    return slurm_job_run(NULL, WORDS("spillway", "release", job->directory), error);
}

/* Teardown with Slurm's hurry flag. Unless the job was cancelled it may run again, so files stay.
 */
static bool
hurry(const struct slurm_job *job, GError **error)
{
    if (strcmp(job->state, "CANCELLED") == 0)
        return teardown(job, error);
    remove_partial_output(job, job->directory);
    slurm_job_hand_over_hold(job);
    return true;
}

/* Slurm cannot kill a step that runs through sudo, so the step ends when Slurm closes its output.
 */
static gpointer
exit_when_output_closes(gpointer unused)
{
    struct pollfd output = {.fd = STDOUT_FILENO};

    if (TEMP_FAILURE_RETRY(poll(&output, 1, -1)) > 0 && (output.revents & POLLERR))
        (void)kill(0, SIGKILL);
    return NULL;
}

/* Gives each cached directory of the PFS its path in the volume. Links are read as the user. */
static bool
locate_caches(const struct slurm_job *job, const struct mounted_path *root, GError **error)
{
    for (struct space *space = (struct space *)FIRST_SPACE(job->directives); space->variable;
         space++) {
        if (space->kind != SPACE_PFS)
            continue;

        g_autoptr(volume_t) volume = volume_load_buffer(root->volume, error);
        g_autoptr(mounted_path_t) mount = volume ? mount_find(root->volume, error) : NULL;
        g_autofree char *real =
            mount
                ? slurm_job_capture(
                      job, WORDS("realpath", "--canonicalize-missing", "--zero", "--", space->name),
                      error)
                : NULL;
        if (!real)
            return false;

        const char *pfs = volume_option(volume, TIER_OPTION ".pfs");
        g_autofree char *inside =
            sw_is_within(real, pfs) ? g_build_filename("/", real + strlen(pfs), NULL) : NULL;
        g_autofree char *path = inside                                ? mount_locate(mount, inside)
                                : sw_is_within(real, mount->absolute) ? g_strdup(real)
                                                                      : NULL;
        if (path && !strchr(path, '\n')) {
            space->kind = SPACE_CACHE;
            space->name = g_intern_string(path);
        }
    }
    return true;
}

bool
command_slurm_step(struct invocation *call, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(const struct slurm_job *job, GError **error);
        bool reads_script;
        bool precedes_run;
    } steps[] = {{"setup", setup, true, true},     {"data_in", data_in, true, true},
                 {"pre_run", pre_run, true, true}, {"data_out", data_out, true},
                 {"teardown", teardown},           {"hurry", hurry}};
    size_t step = 0;
    uint64_t id;

    while (step < SW_COUNT(steps) && strcmp(steps[step].name, call->arguments[0]) != 0)
        step++;
    if ((call->misused = step == SW_COUNT(steps) || sw_parse_count(call->arguments[1], &id) < 0))
        return sw_fail(error, "there is no such step, or the job's id is no number");

    g_autoptr(mounted_path_t) root = slurm_job_root(&call->config, error);
    g_autoptr(slurm_job_t) job = root ? slurm_job_load(root->absolute, id, error) : NULL;
    if (job)
        job->volume = root->volume;
    if (!job || (steps[step].reads_script &&
                 (!(job->directives = directives_load(call->arguments[2], "script", error)) ||
                  !locate_caches(job, root, error))))
        return false;
    (void)umask(S_IWGRP | S_IWOTH);
    if (!isatty(STDOUT_FILENO) && setpgid(0, 0) == 0)
        g_thread_unref(g_thread_new("reader", exit_when_output_closes, NULL));
    if (steps[step].run(job, error))
        return true;
    if (steps[step].precedes_run)
        messages_tell(job,
                      "Staging in failed: %s\nThe job has not run. Once it is held, `scontrol "
                      "release %" PRIu64 "` tries again, and keeps what has been copied.",
                      (*error)->message, id);
    return false;
}
