#include "cli/slurm/copies.h"

#include "cli/slurm/output.h"
#include "lib/program/foreach.h"
#include "lib/program/text_file.h"

#define LIST_MAX_BYTES 1048576

/* One pass through a job's copies in one direction. */
struct pass {
    const struct slurm_job *job;
    bool inward;
    char **nodes;
};

static char *
resolve(const struct slurm_job *job, const char *path, const char *node, GError **error)
{
    const char *rest = path;
    const struct space *space = directives_find_space(job->directives, path, &rest, NULL);
    g_autofree char *directory = space ? slurm_job_space(job, space, node) : NULL;
    g_autofree char *expanded = slurm_job_expand(job, rest, error);

    return !expanded ? NULL
           : space   ? g_build_filename(directory, *expanded ? expanded : "/", NULL)
                     : g_steal_pointer(&expanded);
}

/* False if it merely cannot be reached. The message is in English: the command has no locale. */
static bool
is_absent(const struct slurm_job *job, const char *path)
{
    g_autoptr(GError) error = NULL;

    return !slurm_job_run(job, WORDS("stat", "-L", "--", path), &error) &&
           g_str_has_suffix(error->message, ": No such file or directory");
}

/* The user cannot read slurmctld's log, and might take an earlier result for this job's. */
static void
report_absent(const struct slurm_job *job, const char *source)
{
    g_autofree char *shown = sw_printable(source);
    g_autofree char *text = g_strdup_printf("%s does not exist, so it is not staged out", shown);

    g_printerr("warning: %s\n", text);
    slurm_job_tell_user(job, text);
}

/*
 * The path of the source's copy. As with cp, a source goes inside a destination that is a
 * directory. With type=directory, or a source that ends with /, only its contents go there.
 */
static char *
final_name(const struct slurm_job *job, enum copy_kind kind, const char *source,
           const char *destination)
{
    g_autofree char *name = g_path_get_basename(source);
    bool goes_into = kind != COPY_DIRECTORY && !g_str_has_suffix(source, "/") &&
                     (g_str_has_suffix(destination, "/") ||
                      slurm_job_run(job, WORDS("test", "-d", destination), NULL));

    return g_canonicalize_filename(goes_into ? name : ".", destination);
}

static bool
transfer(const struct pass *pass, const struct copy *copy, const char *node, GError **error)
{
    const struct slurm_job *job = pass->job;
    g_autofree char *source = resolve(job, copy->source, node, error);
    g_autofree char *given = source ? resolve(job, copy->destination, node, error) : NULL;
    if (!given)
        return false;

    /* Every node has a file of that name, so each gets a directory. */
    g_autofree char *destination =
        node && !pass->inward ? g_build_filename(given, node, "/", NULL) : g_strdup(given);
    g_autofree char *target = final_name(job, copy->kind, source, destination);
    g_autofree char *parent = g_path_get_dirname(target);
    if (!pass->inward && is_absent(job, source)) {
        report_absent(job, source);
        return true;
    }
    if (!slurm_job_run(job, WORDS("mkdir", "-p", "--", parent), error))
        return false;
    return pass->inward
               ? slurm_job_run(job, WORDS("spillway", "stage-in", "--", source, target), error)
               : output_copy(job, source, target, error);
}

static bool
copy_one(const struct pass *pass, const struct copy *copy, GError **error)
{
    const char *rest;
    const struct space *space = directives_find_space(
        pass->job->directives, pass->inward ? copy->destination : copy->source, &rest, NULL);

    if (space->kind != SPACE_PER_NODE)
        return (pass->inward && pass->nodes) || transfer(pass, copy, NULL, error);
    for (char **node = pass->nodes; node && *node; node++) {
        if (!transfer(pass, copy, *node, error))
            return false;
    }
    return true;
}

/* Each line has a source and a destination. */
static bool
copy_listed(const struct pass *pass, const struct copy *list, GError **error)
{
    g_autofree char *most = g_strdup_printf("--bytes=%d", LIST_MAX_BYTES + 1);
    g_autofree char *path = resolve(pass->job, list->source, NULL, error);
    g_autofree char *text =
        path ? slurm_job_capture(pass->job, WORDS("head", most, "--", path), error) : NULL;
    g_autofree char *name = text ? sw_printable(path) : NULL;
    g_autofree char *plain =
        text ? sw_text_plain(name, text, strlen(text), LIST_MAX_BYTES, error) : NULL;
    g_auto(GStrv) lines = g_strsplit(plain ? plain : "", "\n", -1);

    for (unsigned i = 0; lines[i]; i++) {
        g_auto(GStrv) words = NULL;

        if (strchr("#", *g_strstrip(lines[i])))
            continue;
        if (!g_shell_parse_argv(lines[i], NULL, &words, NULL) || g_strv_length(words) != 2)
            return sw_fail(error, "%s:%u: expected a source and a destination", name, i + 1);

        struct copy copy = {list->line, list->inward, COPY_EITHER, words[0], words[1]};
        if (!directives_check_copy(pass->job->directives, &copy, error) ||
            !copy_one(pass, &copy, error)) {
            g_prefix_error(error, "%s:%u: ", name, i + 1);
            return false;
        }
    }
    return plain != NULL;
}

static bool
make_pass(const struct pass *pass, GError **error)
{
    const GArray *copies = pass->job->directives->copies;

    SW_FOREACH_ELEMENT (const struct copy, copy, copies) {
        if (copy->inward == pass->inward &&
            !(copy->kind == COPY_LIST ? copy_listed : copy_one)(pass, copy, error))
            return false;
    }
    return true;
}

bool
copies_in(const struct slurm_job *job, char **nodes, GError **error)
{
    return make_pass(&(struct pass){job, true, nodes}, error);
}

bool
copies_out(const struct slurm_job *job, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(job->directory, 0, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *name;

    while (directory && (name = g_dir_read_name(directory))) {
        if (g_str_has_prefix(name, "node."))
            g_strv_builder_add(builder, name + strlen("node."));
    }
    g_auto(GStrv) nodes = g_strv_builder_end(builder);
    return make_pass(&(struct pass){job, false, nodes}, error);
}
