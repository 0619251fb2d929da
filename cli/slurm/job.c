#include "cli/slurm/job.h"

#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/process.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define MAX_ERROR_BYTES 1000
#define REPLACED " (deleted)" /* what /proc/self/exe ends with after an upgrade */

static char **
environment_of(const struct slurm_job *job)
{
    char **environment = g_environ_setenv(NULL, "HOME", job->home, TRUE);
    const char *const *kept = WORDS("PATH", "SPILLWAY_CONFIG", "ASAN_OPTIONS", "UBSAN_OPTIONS");

    for (; *kept; kept++) {
        if (g_getenv(*kept))
            environment = g_environ_setenv(environment, *kept, g_getenv(*kept), TRUE);
    }
    return environment;
}

char *
slurm_job_capture(const struct slurm_job *job, const char *const *arguments, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *uid = job ? g_strdup_printf("--reuid=%" PRIu64, job->uid) : NULL;
    g_autofree char *gid = job ? g_strdup_printf("--regid=%" PRIu64, job->gid) : NULL;
    g_auto(GStrv) environment = job ? environment_of(job) : NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    int status;

    if (self && g_str_has_suffix(self, REPLACED))
        self[strlen(self) - strlen(REPLACED)] = '\0';
    if (job)
        sw_add_words(builder, "setpriv", uid, gid, "--init-groups", "--");
    g_strv_builder_add(builder,
                       self && strcmp(arguments[0], "spillway") == 0 ? self : arguments[0]);
    sw_add_word_list(builder, (const char **)arguments + 1);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    if (!g_spawn_sync("/", words, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors,
                      &status, error))
        return NULL;
    if (status == 0)
        return g_steal_pointer(&output);

    g_autofree char *prefix = g_strconcat("spillway ", arguments[1], ": ", NULL);
    (void)g_strdelimit(g_strstrip(errors), "\n", ' ');
    g_autofree char *cause =
        sw_printable(errors + (g_str_has_prefix(errors, prefix) ? strlen(prefix) : 0));
    size_t length = strlen(cause);
    if (length > 0)
        sw_fail(error, "%s",
                length > MAX_ERROR_BYTES
                    ? g_utf8_find_next_char(cause + length - MAX_ERROR_BYTES, NULL)
                    : cause);
    else
        sw_fail(error, "%s failed", arguments[0]);
    return NULL;
}

bool
slurm_job_run(const struct slurm_job *job, const char *const *arguments, GError **error)
{
    g_autofree char *output = slurm_job_capture(job, arguments, error);

    return output != NULL;
}

static bool
become_user(const struct slurm_job *job, GError **error)
{
    return (initgroups(job->user, (gid_t)job->gid) == 0 && setgid((gid_t)job->gid) == 0 &&
            setuid((uid_t)job->uid) == 0) ||
           sw_fail(error, "cannot become %s: %s", job->user, g_strerror(errno));
}

bool
slurm_job_call(const struct slurm_job *job, slurm_job_function *function, const char *argument,
               GError **error)
{
    char cause[MAX_ERROR_BYTES + 1] = "";
    int ends[2];
    int status = -1;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return sw_fail(error, "%s", g_strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        GError *failure = NULL;

        if (become_user(job, &failure) && function(argument, &failure))
            _exit(0);
        size_t skipped = sw_sub_sat(strlen(failure->message), MAX_ERROR_BYTES);
        (void)dprintf(ends[1], "%s", failure->message + skipped);
        _exit(1);
    }
    sw_close(&ends[1]);
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    bool has_cause = read(ends[0], cause, MAX_ERROR_BYTES) > 0;
    sw_close(&ends[0]);
    g_autofree char *shown = sw_printable(cause);
    return status == 0 ||
           sw_fail(error, "%s", has_cause ? shown : "a process was killed, or could not start");
}

/*
 * Asks squeue for one field of a job, or for several that have no spaces in them. For a job
 * array's id squeue prints a line for each task, so the line is found by its id.
 */
static char *
query_squeue(uint64_t id, const char *fields, GError **error)
{
    g_autofree char *jobs = g_strdup_printf("--jobs=%" PRIu64, id);
    g_autofree char *format = g_strconcat("--Format=JobId:0 ,", fields, NULL);
    g_autofree char *prefix = g_strdup_printf("%" PRIu64 " ", id);
    g_autofree char *output = slurm_job_capture(
        NULL, WORDS("squeue", "--noheader", "--all", "--states=all", jobs, format), error);
    g_auto(GStrv) lines = g_strsplit(output ? output : "", "\n", -1);

    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, prefix))
            return g_strdup(*line + strlen(prefix));
    }
    if (output)
        sw_fail(error, "squeue does not list job %" PRIu64, id);
    return NULL;
}

struct mounted_path *
slurm_job_root(const struct sw_config *config, GError **error)
{
    const char *directory = config->slurm_directory;
    g_autoptr(mounted_path_t) root = *directory ? mount_resolve(directory, true, error) : NULL;
    struct stat status;

    if (!*directory)
        sw_fail(error, "set slurm-directory in %s", sw_config_path());
    else if (root && (stat(root->absolute, &status) < 0 || status.st_uid != 0 ||
                      (status.st_mode & (S_IWGRP | S_IWOTH))))
        sw_fail(error, "slurm-directory must be root's, and nobody else may write to it");
    else
        return g_steal_pointer(&root);
    return NULL;
}

struct slurm_job *
slurm_job_load(const char *root, uint64_t id, GError **error)
{
    g_autofree char *line =
        query_squeue(id, "UserId:0 ,GroupId:0 ,NumNodes:0 ,RestartCnt:0 ,State:0", error);
    g_auto(GStrv) fields = g_strsplit(line ? line : "", " ", -1);
    g_autoptr(slurm_job_t) job = g_new0(struct slurm_job, 1);
    uint64_t *const numbers[] = {&job->uid, &job->gid, &job->nodes, &job->restarts};
    bool valid = g_strv_length(fields) == G_N_ELEMENTS(numbers) + 1;

    /* A pending job's nodes may be a range. */
    for (size_t i = 0; valid && i < G_N_ELEMENTS(numbers); i++)
        valid = sw_parse_size(g_strdelimit(fields[i], "-", '\0'), numbers[i]) == 0;
    const struct passwd *user = valid ? getpwuid((uid_t)job->uid) : NULL;
    if (line && !user)
        sw_fail(error, valid ? "the job's user is not known on this host"
                             : "squeue's answer is not understood");
    if (!user)
        return NULL;

    job->id = id;
    job->state = g_strdup(fields[G_N_ELEMENTS(numbers)]);
    job->user = g_strdup(user->pw_name);
    job->home = g_strdup(user->pw_dir);
    job->user_directory = g_build_filename(root, job->user, NULL);
    job->directory = g_strdup_printf("%s/job.%" PRIu64, job->user_directory, id);
    return g_steal_pointer(&job);
}

void
slurm_job_free(struct slurm_job *job)
{
    g_clear_pointer(&job->directives, directives_free);
    g_free(job->state);
    g_free(job->user);
    g_free(job->home);
    g_free(job->user_directory);
    g_free(job->directory);
    g_free(job);
}

static char **
lines_of(char *taken)
{
    g_autofree char *text = taken;

    return text ? g_strsplit(g_strstrip(text), "\n", -1) : NULL;
}

/* Without --array, a waiting task is folded into its array's line, even if it has its own id. */
char **
slurm_job_list_ids(const struct slurm_job *job, GError **error)
{
    g_autofree char *user = g_strdup_printf("--user=%" PRIu64, job->uid);

    return lines_of(slurm_job_capture(
        NULL,
        WORDS("squeue", "--noheader", "--all", "--array", "--states=all", user, "--format=%A"),
        error));
}

char **
slurm_job_nodes(const struct slurm_job *job, GError **error)
{
    g_autofree char *list = query_squeue(job->id, "NodeList:0", error);

    return list ? lines_of(
                      slurm_job_capture(NULL, WORDS("scontrol", "show", "hostnames", list), error))
                : NULL;
}

char *
slurm_job_name(const struct slurm_job *job)
{
    return g_strdup_printf("slurm-%" PRIu64, job->id);
}

bool
slurm_job_sees_directory(const struct slurm_job *job, const char *path)
{
    return slurm_job_run(job, WORDS("test", "-d", path), NULL);
}

void
slurm_job_hand_over_hold(const struct slurm_job *job)
{
    static const char held[] = "0 burst";
    g_autofree char *id = g_strdup_printf("%" PRIu64, job->id);
    g_autofree char *cause = query_squeue(job->id, "PriorityLong:0 ,Reason:0", NULL);

    if (cause && g_ascii_strncasecmp(cause, held, strlen(held)) == 0)
        (void)slurm_job_run(NULL, WORDS("scontrol", "uhold", id), NULL);
}

bool
slurm_tears_down_failures(void)
{
    g_autofree char *shown = slurm_job_capture(NULL, WORDS("scontrol", "show", "burst"), NULL);

    return shown && strstr(shown, "TeardownFailure");
}

char *
slurm_job_expand(const struct slurm_job *job, const char *text, GError **error)
{
    static const char letters[] = "jxdAa";
    static const char *const fields[] = {"JobId:0", "Name:0", "WorkDir:0", "ArrayJobId:0",
                                         "ArrayTaskId:0"};
    g_autoptr(GString) result = g_string_new(NULL);
    bool is_uri = g_uri_peek_scheme(text);

    for (; *text; text++) {
        bool is_escape = is_uri && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2]);
        const char *letter =
            text[0] == '%' && text[1] && !is_escape ? strchr(letters, text[1]) : NULL;
        g_autofree char *field =
            letter ? query_squeue(job->id, fields[letter - letters], error) : NULL;

        if (letter && !field)
            return NULL;
        if (field && *letter == 'a' && strcmp(field, "N/A") == 0) {
            g_free(field);
            field = g_strdup("4294967294"); /* as in Slurm's own file names */
        }
        if (field || g_str_has_prefix(text, "%u") || g_str_has_prefix(text, "%%"))
            g_string_append(result, *++text == 'u' ? job->user : field ? field : "%");
        else
            g_string_append_c(result, *text);
    }
    return g_string_free(g_steal_pointer(&result), FALSE);
}

char *
slurm_job_space(const struct slurm_job *job, const struct space *space, const char *node)
{
    switch (space->kind) {
    case SPACE_SHARED:
        return g_strconcat(job->directory, "/", space->name, NULL);
    case SPACE_PER_NODE:
        return node ? g_strconcat(job->directory, "/node.", node, "/", space->name, NULL)
                    : g_strdup_printf(SLURM_NODE_LINKS "/%" PRIu64 "/%s", job->id, space->name);
    case SPACE_PERSISTENT:
        return g_strconcat(job->user_directory, "/persistent.", space->name, NULL);
    default:
        return g_strdup(space->name);
    }
}
