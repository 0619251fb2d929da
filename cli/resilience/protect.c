/* spillway protect. */
#include "cli/mount.h"
#include "cli/resilience/queries.h"
#include "lib/buffer/job.h"
#include "lib/common/units.h"
#include "lib/resilience/chunk_map.h"

#include <fcntl.h>

const struct option_row protect_options[] = {
    {"CLASS", "Set the class: a code such as RS(6,4), never, or inherit", {"class"}},
    {"", "Return once the files are erasure-coded", {"encode-now"}},
    {NULL},
};

static bool
may_have_class(const char *argument, const struct sw_code *code, GError **error)
{
    g_autoptr(mounted_path_t) path = mount_resolve(argument, true, error);
    g_autofree char *shown = sw_printable(argument);
    g_autofree char *query =
        g_strconcat("check.", sw_code_text(code ? *code : (struct sw_code){0}).text, NULL);
    struct stat status;
    if (!path)
        return false;

    g_auto(GStrv) levels = g_strsplit(path->inside, "/", -1);
    if (stat(path->absolute, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return sw_fail(error, "%s is no regular file or directory", shown);
    if (S_ISDIR(status.st_mode) && g_strv_length(levels) > SW_JOB_MAX_DEPTH)
        return sw_fail(error, "%s is more than %d directories deep: give the class to one above it",
                       shown, SW_JOB_MAX_DEPTH);

    g_autoptr(json_t) answer = mount_check_owner(argument, &status, error)
                                   ? resilience_query(argument, query, error)
                                   : NULL;
    return answer != NULL;
}

static bool
set_classes(struct invocation *call, const char *text, GError **error)
{
    g_autofree char *shown = sw_printable(text);
    bool inherits = g_ascii_strcasecmp(text, "inherit") == 0;
    struct sw_code code = {0};

    call->misused = !inherits && sw_code_parse(text, &code) < 0;
    if (call->misused)
        return sw_fail(error, "--class is \"%s\", but must be inherit, " SW_CODE_EXPECTED, shown);
    for (char **path = call->arguments; *path; path++) {
        if (!may_have_class(*path, inherits ? NULL : &code, error))
            return false;
    }
    for (char **path = call->arguments; *path; path++) {
        if (!mount_set_xattr(*path, SW_CLASS_XATTR, inherits ? NULL : sw_class_text(code).text,
                             error))
            return false;
    }
    return true;
}

/* Skips a file of class never in a directory. For one that the user named, that is an error. */
static bool
encode(const char *path, bool named, GError **error)
{
    SW_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(json_t) class = named ? NULL : resilience_query(path, "class", NULL);

    if (strcmp(sw_json_text(class, "class"), "never") == 0)
        return true;
    if (fd >= 0)
        (void)fsync(fd); /* this client may still hold writes to it */

    g_autoptr(json_t) answer = resilience_query_chunks(path, "encode", error);
    return answer != NULL;
}

static char *
failures_text(const json_t *answer, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(answer, key));

    return count == 1 ? g_strdup("1 more brick failure")
                      : g_strdup_printf("%d more brick failures", (int)count);
}

static char *
describe(const json_t *answer)
{
    g_autofree char *survives = failures_text(answer, "survives");
    g_autofree char *online = failures_text(answer, "stays_online");
    GString *text = g_string_new(NULL);

    if (!json_object_get(answer, "survives"))
        return g_string_free(text, FALSE);
    g_string_append_printf(text, "\n  %s of %s is coded; %u of its %u replicas are whole",
                           sw_size_text(sw_json_count(answer, "coded_bytes")).text,
                           sw_size_text(sw_json_count(answer, "size_bytes")).text,
                           (unsigned)sw_json_count(answer, "copies"),
                           (unsigned)sw_json_count(answer, "replicas"));
    if (sw_json_count(answer, "degraded_chunks") > 0)
        g_string_append_printf(text, "; %" G_GUINT64_FORMAT " chunks lack shards",
                               sw_json_count(answer, "degraded_chunks"));
    if (sw_json_count(answer, "lost_chunks") > 0)
        g_string_append_printf(text, "\n  %" G_GUINT64_FORMAT " chunks CANNOT BE READ",
                               sw_json_count(answer, "lost_chunks"));
    else
        g_string_append_printf(text, "\n  survives %s", survives);
    if (!json_equal(json_object_get(answer, "survives"), json_object_get(answer, "stays_online")))
        g_string_append_printf(text, ", but stays online through only %s", online);
    if (json_is_true(json_object_get(answer, "on_pfs")))
        g_string_append(text, "\n  it is on the PFS too");
    return g_string_free(text, FALSE);
}

static bool
show(const struct invocation *call, const char *path, GError **error)
{
    struct stat status = {0};
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    json_t *answer = regular ? resilience_query_chunks(path, "show", error)
                             : resilience_query(path, "class", error);
    if (!answer)
        return false;

    g_autofree char *shown = sw_printable(path);
    const char *origin = sw_json_text(answer, "class_from");
    const char *refusal = sw_json_text(answer, "not_coded_because");
    json_object_set_new(answer, "path", json_string(shown));
    if (regular)
        sw_json_set_count(answer, "size_bytes", (uint64_t)status.st_size);

    g_autofree char *details = describe(answer);
    print_result(call, answer, "%s: class %s (%s)%s%s%s", shown, sw_json_text(answer, "class"),
                 strcmp(origin, "own") == 0      ? "its own"
                 : strcmp(origin, "volume") == 0 ? "the volume's"
                                                 : "a directory's",
                 *refusal ? "\n  not coded: " : "", refusal, details);
    return true;
}

static bool
protect(const struct invocation *call, char *argument, GError **error)
{
    bool is_directory = g_file_test(argument, G_FILE_TEST_IS_DIR);
    bool encodes = option_flag(call, "encode-now");

    if (is_directory && !encodes && option_text(call, "class"))
        return show(call, argument, error);

    g_autoptr(GPtrArray) files = mount_list_files((char *[]){argument, NULL}, false, error);
    if (!files || (is_directory && !show(call, argument, error)))
        return false;
    for (guint i = 0; i < files->len; i++) {
        const char *path = is_directory ? files->pdata[i] : argument;

        if ((encodes && !encode(path, !is_directory, error)) || !show(call, path, error))
            return false;
    }
    return true;
}

bool
command_protect(struct invocation *call, GError **error)
{
    if (option_text(call, "class") && !set_classes(call, option_text(call, "class"), error))
        return false;
    for (char **argument = call->arguments; *argument; argument++) {
        if (!protect(call, *argument, error))
            return false;
    }
    return true;
}
