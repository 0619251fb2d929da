/* spillway stage-in and stage-out. */
#include "cli/copy/copy.h"
#include "cli/copy/pfs_files.h"
#include "cli/copy/sources.h"
#include "cli/mount.h"
#include "lib/common/units.h"
#include "lib/recovery/source/uri.h"

#define LOCAL_STREAMS 16
#define REMOTE_STREAMS 4

/* clang-format off */
#define COPY_OPTIONS                                                                               \
    {"N", "Transfers at a time (16, or 4 from a server)",                                          \
     {"streams", NULL, 0, "a number from 1 to 64", .parse = sw_parse_count, 1, 64}},               \
    {"", "Show progress even if standard error is no terminal", {"progress"}}
/* clang-format on */

const struct option_row stage_in_options[] = {ORIGIN_OPTIONS, COPY_OPTIONS, {NULL}};

const struct option_row stage_out_options[] = {
    COPY_OPTIONS,
    {"", "On a PFS that cannot share blocks, make hard links to its files", {"link"}},
    {NULL},
};

/* What the plan points to. */
typedef struct request {
    struct copy_plan plan;
    struct origin origin;
    char *destination;
} request_t;

static void
request_clear(struct request *request)
{
    origin_clear(&request->origin);
    g_strfreev(request->plan.sources);
    g_free(request->destination);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(request_t, request_clear)

static bool
fail_on(const char *path, const char *cause, GError **error)
{
    g_autofree char *shown = sw_printable(path);

    return sw_fail(error, "%s: %s", shown, cause);
}

static bool
find_sources(struct request *request, struct invocation *call, GError **error)
{
    struct copy_plan *plan = &request->plan;
    const char *given = call->arguments[0];

    if ((plan->goes_into = sources_is_pattern(given)) && option_list(call, "mirror"))
        return sw_fail(error, "a pattern can have no --mirror");
    if (plan->goes_into)
        return (plan->sources = sources_expand(given, error)) &&
               origin_init(&request->origin, call, "/", error);
    if (!origin_init(&request->origin, call, given, error))
        return false;

    g_autofree char *local = sw_uri_local_path(request->origin.uris->pdata[0]);
    struct stat status;
    if (local && stat(local, &status) == 0) {
        plan->sources = g_strdupv((char *[]){local, NULL});
        return plan->is_output || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
               fail_on(given, "it is not a regular file", error);
    }
    /* An input may still come from a mirror, or by the admin's command. */
    return !plan->is_output ||
           fail_on(given, local ? g_strerror(errno) : "an output must be a local path", error);
}

/* With its links resolved, as far as it exists. */
static char *
resolve(const char *path)
{
    char *real = realpath(path, NULL);
    g_autofree char *absolute = real ? NULL : g_canonicalize_filename(path, NULL);
    g_autofree char *parent = real ? NULL : g_path_get_dirname(absolute);
    g_autofree char *above = real ? NULL : resolve(parent);

    return real ?: g_build_filename(above, strrchr(absolute, '/'), NULL);
}

/* A file goes into a directory that is named; a tree's contents go into it. */
static bool
choose_destination(struct request *request, const struct invocation *call, GError **error)
{
    struct copy_plan *plan = &request->plan;
    const char *given = call->arguments[1];
    bool is_tree =
        plan->goes_into || (plan->sources && g_file_test(plan->sources[0], G_FILE_TEST_IS_DIR));
    bool takes_name =
        !is_tree && (g_str_has_suffix(given, "/") || g_file_test(given, G_FILE_TEST_IS_DIR));
    g_autofree char *name = is_tree ? NULL : sources_name(call->arguments[0], error);
    if (!is_tree && !name && (takes_name || !plan->sources))
        return false;
    g_clear_error(error);

    g_autofree char *path = g_build_filename(given, takes_name ? name : NULL, NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *real = is_tree || plan->is_output ? NULL : resolve(directory);
    g_autofree char *last = g_path_get_basename(path);

    /* An input replaces a symbolic link, which may lead out of the volume. */
    plan->destination = request->destination =
        real ? g_build_filename(real, last, NULL) : resolve(path);
    for (char **source = plan->sources; source && *source; source++) {
        g_autofree char *from = realpath(*source, NULL);

        if (from && sw_is_within(plan->destination, from))
            return sw_fail(error, "the destination is the source, or lies within it");
    }
    return true;
}

/* The directory that must exist before the copy begins. The caller frees it. */
static char *
outer_directory(const struct copy_plan *plan)
{
    return plan->goes_into || g_file_test(plan->destination, G_FILE_TEST_IS_DIR)
               ? g_strdup(plan->destination)
               : g_path_get_dirname(plan->destination);
}

static bool
make_outer_directory(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, ACCESSPERMS) == 0 || fail_on(path, g_strerror(errno), error);
}

static bool
prepare(struct request *request, struct invocation *call, GError **error)
{
    struct copy_plan *plan = &request->plan;
    uint64_t streams = 0;

    call->misused = !read_options(call, &streams, error);
    if (call->misused || !find_sources(request, call, error))
        return false;
    plan->origin = &request->origin;
    plan->streams = streams ? (unsigned)streams : plan->sources ? LOCAL_STREAMS : REMOTE_STREAMS;
    plan->shows_progress = option_flag(call, "progress") || isatty(STDERR_FILENO);
    return choose_destination(request, call, error);
}

static bool
report(const struct invocation *call, const struct copy_totals *totals, json_t *more)
{
    sw_json_set_count(more, "files", totals->files);
    sw_json_set_count(more, "bytes", totals->bytes);
    sw_json_set_count(more, "copied_bytes", totals->copied_bytes);
    print_result(call, more,
                 "Staged %" G_GUINT64_FORMAT " file%s, %s, of which %s had to be copied.",
                 totals->files, totals->files == 1 ? "" : "s", sw_size_text(totals->bytes).text,
                 sw_size_text(totals->copied_bytes).text);
    return true;
}

bool
command_stage_in(struct invocation *call, GError **error)
{
    g_auto(request_t) request = {0};
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    struct copy_totals totals = {0};

    if (!prepare(&request, call, error))
        return false;
    g_autofree char *outer = outer_directory(&request.plan);
    g_autofree char *parent = g_path_get_dirname(outer);
    bool is_missing = request.plan.goes_into && access(outer, F_OK) < 0;
    g_autofree char *checked = mount_resolve_input(is_missing ? parent : outer, error);
    return checked && make_outer_directory(outer, error) &&
           copy_run(&request.plan, &totals, files, error) &&
           report(call, &totals,
                  json_pack("{si}", "protected_files", (int)input_await_protection(files)));
}

bool
command_stage_out(struct invocation *call, GError **error)
{
    g_auto(request_t) request = {.plan.is_output = true};
    g_autofree char *work_name = copy_work_name(geteuid(), call->arguments[0], call->arguments[1]);
    struct copy_totals totals = {0};

    if (!prepare(&request, call, error))
        return false;
    g_autofree char *outer = outer_directory(&request.plan);
    if (!make_outer_directory(outer, error))
        return false;

    g_autoptr(pfs_files_t) drained =
        pfs_files_find(call, request.plan.sources, outer, option_flag(call, "link"));
    request.plan.work_name = work_name;
    request.plan.pfs_files = drained;
    return copy_run(&request.plan, &totals, NULL, error) && report(call, &totals, json_object());
}
