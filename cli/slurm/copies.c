#include "cli/slurm/copies.h"

#include "cli/copy/sources.h"
#include "cli/mount.h"
#include "cli/slurm/earlier.h"
#include "cli/slurm/output.h"
#include "lib/buffer/job.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"
#include "lib/program/text_file.h"

#include <sys/xattr.h>

#define LIST_MAX_BYTES 1048576
#define MAX_FAILURE_BYTES 16384
#define MADE_XATTR SW_MARK_PREFIX "made"
#define MADE_MAX_BYTES 32768

/* One pass through a job's copies in one direction. */
struct pass {
    const struct slurm_job *job;
    bool inward;
    char **nodes;
    GString *failures;  /* of outputs, which do not end the pass */
    GPtrArray *sources; /* of the outputs so far */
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

/*
 * Whether a directory was there before the job's copies. An attribute lists those that a copy has
 * made, so that the copy means the same when it is repeated.
 */
static bool
was_there(const struct slurm_job *job, const char *source, const char *directory)
{
    g_autofree char *made = g_malloc0(MADE_MAX_BYTES + 1);
    g_autofree char *both = g_strconcat(source, "\n", directory, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    g_autofree char *word = g_strdup_printf(" %.12s", hash);

    (void)lgetxattr(job->directory, MADE_XATTR, made, MADE_MAX_BYTES);
    if (strstr(made, word))
        return false;
    if (slurm_job_sees_directory(job, directory))
        return true;
    g_autofree char *longer = g_strconcat(*made ? made : "1", word, NULL);
    if (strlen(longer) <= MADE_MAX_BYTES)
        (void)mount_set_xattr(job->directory, MADE_XATTR, longer, NULL);
    return false;
}

/*
 * As with cp, a tree goes inside a destination that is a directory. With type=directory, or a
 * source that ends with /, only its contents go there.
 */
static char *
name_tree(const struct slurm_job *job, enum copy_kind kind, const char *source,
          const char *destination)
{
    g_autofree char *name = g_path_get_basename(source);
    bool goes_into = kind != COPY_DIRECTORY && !g_str_has_suffix(source, "/") &&
                     (g_str_has_suffix(destination, "/") || was_there(job, source, destination));

    return g_canonicalize_filename(goes_into ? name : ".", destination);
}

/* As the user can paste it into bash, whatever bytes it has. The caller frees it. */
static char *
quote(const char *word)
{
    g_autofree char *shown = sw_printable(word);
    g_autoptr(GString) text = g_string_new(shown);
    bool is_plain = strcmp(shown, word) == 0 && !strchr(word, '\'');

    (void)g_string_replace(text, "'", "\\'", 0);
    return g_strconcat(is_plain ? "'" : "$'", text->str, "'", NULL);
}

static void
note_failure(const struct pass *pass, const char *cause, const char *source, const char *target)
{
    g_autofree char *from = source ? quote(source) : NULL;
    g_autofree char *to = source ? quote(target) : NULL;

    if (pass->failures->len > MAX_FAILURE_BYTES)
        return;
    g_string_append_printf(pass->failures, "%s\n", cause);
    if (source)
        g_string_append_printf(pass->failures, "  To try again: spillway stage-out %s %s\n", from,
                               to);
    if (pass->failures->len > MAX_FAILURE_BYTES)
        g_string_append(pass->failures, "Any later failures are not listed.\n");
}

/* Two destinations must not become names of one file. A pattern may match anything below it. */
static bool
is_first_copy(const struct pass *pass, const char *source)
{
    char *fixed = g_strndup(source, strcspn(source, "*?["));
    bool is_first = true;

    SW_FOREACH_POINTER (const char, other, pass->sources)
        is_first = is_first && !g_str_has_prefix(fixed, other) && !g_str_has_prefix(other, fixed);
    g_ptr_array_add(pass->sources, fixed);
    return is_first;
}

static bool
copy_out(const struct pass *pass, const char *source, const char *target, bool is_tree)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *plain = g_canonicalize_filename(source, "/");
    struct output output = {source, target, is_tree || sources_is_pattern(source),
                            is_first_copy(pass, plain) &&
                                sw_is_within(plain, pass->job->directory)};

    if (!output_copy(pass->job, &output, &error))
        note_failure(pass, error->message, source, target);
    return true;
}

/* An earlier job's files need not be among the allowed sources, and are not recovered from. */
static bool
copy_in(const struct slurm_job *job, const struct copy *copy, const char *source,
        const char *target, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(target);

    return slurm_job_run(job, WORDS("mkdir", "-p", "--", parent), error) &&
           slurm_job_run(
               job, WORDS("spillway", copy->job ? "stage-out" : "stage-in", "--", source, target),
               error);
}

static bool
transfer(const struct pass *pass, const struct copy *copy, const char *node, GError **error)
{
    const struct slurm_job *job = pass->job;
    g_autofree char *own = resolve(job, copy->source, node, error);
    g_autofree char *given = own ? resolve(job, copy->destination, node, error) : NULL;
    g_autofree char *earlier = NULL;

    if (!given ||
        (copy->job && !earlier_find(job, copy->job, own + strlen(job->directory), &earlier, error)))
        return false;
    if (copy->job && !earlier)
        return true;

    /* Every node has a file of that name, so each gets a directory. */
    g_autofree char *destination =
        node && !pass->inward ? g_build_filename(given, node, "/", NULL) : g_strdup(given);
    const char *source = earlier ?: own;
    bool is_tree = slurm_job_sees_directory(job, source);
    g_autofree char *target =
        is_tree ? name_tree(job, copy->kind, source, destination) : g_strdup(destination);
    return pass->inward ? copy_in(job, copy, source, target, error)
                        : copy_out(pass, source, target, is_tree);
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
    SW_FOREACH_ELEMENT (const struct copy, copy, pass->job->directives->copies) {
        g_autoptr(GError) cause = NULL;

        if (copy->inward != pass->inward ||
            (copy->kind == COPY_LIST ? copy_listed : copy_one)(pass, copy, &cause))
            continue;
        if (pass->inward)
            return sw_fail(error, "%s", cause->message);
        note_failure(pass, cause->message, NULL, NULL);
    }
    return true;
}

bool
copies_in(const struct slurm_job *job, char **nodes, GError **error)
{
    return make_pass(&(struct pass){job, true, nodes}, error);
}

void
copies_out(const struct slurm_job *job, GString *failures)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory = g_dir_open(job->directory, 0, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *name;

    while (directory && (name = g_dir_read_name(directory))) {
        if (g_str_has_prefix(name, "node."))
            g_strv_builder_add(builder, name + strlen("node."));
    }
    g_auto(GStrv) nodes = g_strv_builder_end(builder);
    (void)make_pass(&(struct pass){job, false, nodes, failures, sources}, NULL);
}
