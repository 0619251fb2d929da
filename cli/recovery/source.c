/* spillway source set and show. */
#include "cli/mount.h"
#include "cli/recovery/input.h"
#include "lib/common/units.h"

#include <fcntl.h>

const struct option_row source_set_options[] = {
    ORIGIN_OPTIONS,
    {NULL},
};

static bool
compare(uint64_t segment, const void *bytes, size_t length, void *sums, GError **error)
{
    return sw_sum_equal(sw_sum_of(bytes, length), ((const struct sw_sum *)sums)[segment]) ||
           sw_source_fail(error, SW_SOURCE_CHANGED, "its bytes are not the file's");
}

/*
 * Compares only the first and last segments with the source, which costs little. A difference
 * elsewhere fails the checksum when that segment is fetched.
 */
static bool
describe_file(const struct origin *origin, struct sw_session *session, const char *path,
              const char *below, struct sw_source *source, GError **error)
{
    SW_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return sw_fail(error, "%s", g_strerror(errno));
    if (!mount_check_owner("it", &status, error) ||
        !origin_stat(origin, session, below, source, error))
        return false;
    if (source->size == SW_UNKNOWN_SIZE)
        source->size = (uint64_t)status.st_size;
    if (source->size != (uint64_t)status.st_size)
        return sw_fail(error, "it has %jd bytes, but %s has %" G_GUINT64_FORMAT,
                       (intmax_t)status.st_size, source->mirrors[0].uri, source->size);

    uint64_t count = sw_segment_count(source->size);
    g_autofree struct sw_sum *sums = g_new(struct sw_sum, count + 1);
    struct sw_read_request first = {source, 0, 0, 1, compare, sums};
    struct sw_read_request last = {source, 0, sw_sub_sat(count, 1), 1, compare, sums};
    if (!input_sum_segments(fd, source->size, count, sums, error))
        return false;
    source->sums = sw_sum_of_file(sums, source->size);
    return origin_read(origin, session, &first, error) &&
           (count < 2 || origin_read(origin, session, &last, error));
}

bool
source_set(const struct origin *origin, const char *given, GPtrArray *done, GError **error)
{
    g_autofree char *root = mount_resolve_input(given, error);
    g_autoptr(GPtrArray) paths =
        root ? mount_list_files((char *[]){root, NULL}, true, error) : NULL;
    if (!paths)
        return false;

    g_autoptr(sw_session_t) session = sw_session_create(origin->rules, false);
    g_autoptr(GArray) sources = g_array_new(FALSE, TRUE, sizeof(struct sw_source));
    g_array_set_clear_func(sources, (GDestroyNotify)sw_source_clear);
    g_array_set_size(sources, paths->len);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        const char *below = path + strlen(root);
        g_autofree char *shown = sw_printable(path);

        if (!describe_file(origin, session, path, below + (*below == '/'),
                           &g_array_index(sources, struct sw_source, i), error)) {
            g_prefix_error(error, "%s: ", shown);
            return false;
        }
    }
    for (guint i = 0; i < paths->len; i++) {
        if (!input_write_record(paths->pdata[i], &g_array_index(sources, struct sw_source, i),
                                error))
            return false;
        g_ptr_array_add(done, g_strdup(paths->pdata[i]));
    }
    return true;
}

bool
command_source_set(struct invocation *call, GError **error)
{
    g_auto(origin_t) origin = {0};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    if (!origin_init(&origin, call, call->arguments[1], error) ||
        !source_set(&origin, call->arguments[0], paths, error))
        return false;
    print_result(call,
                 json_pack("{si si}", "files", (int)paths->len, "protected_files",
                           (int)input_await_protection(paths)),
                 "Recorded the source of %u file%s.", paths->len, paths->len == 1 ? "" : "s");
    return true;
}

static void
describe_source(const struct sw_source *source, json_t *result, GString *text)
{
    json_t *mirrors = json_array();

    for (size_t i = 0; i < source->mirror_count; i++) {
        const struct sw_mirror *mirror = &source->mirrors[i];
        g_autofree char *validator = sw_printable(mirror->validator);

        json_array_append_new(mirrors,
                              json_pack("{ss ss}", "uri", mirror->uri, "validator", validator));
        g_string_append_printf(text, "\n  source: %s (%s)", mirror->uri,
                               *validator ? validator : "no validator");
    }
    json_object_set_new(result, "sources", mirrors);
    json_object_set_new(result, "sums", sw_json_hex(&source->sums, sizeof(source->sums)));
    sw_json_set_count(result, "size_bytes", source->size);
    g_string_append_printf(text, "\n  size: %s\n  checksums: %s", sw_size_text(source->size).text,
                           sw_json_text(result, "sums"));
    if (source->credentials) {
        json_object_set_new(result, "credentials", sw_json_printable(source->credentials));
        g_string_append_printf(text, "\n  credentials: in %s", sw_json_text(result, "credentials"));
    }
}

static bool
show(const struct invocation *call, const char *path, GError **error)
{
    char record[SW_RECORD_MAX_BYTES + 1];
    g_auto(sw_source_t) source = {0};
    g_autoptr(GError) damage = NULL;
    g_autofree char *shown = sw_printable(path);
    bool modified;
    int rc = input_read_record(path, record, &modified);

    if (rc < 0 && rc != -ENODATA)
        return sw_fail(error, "%s: %s", shown, g_strerror(-rc));
    bool parsed = rc == 0 && sw_source_parse(record, &source, &damage);
    g_autofree char *cause = rc < 0     ? g_strdup("it has no source")
                             : damage   ? g_strdup(damage->message)
                             : modified ? g_strdup(SW_CAUSE_MODIFIED)
                                        : input_why_unprotected(path, false);
    json_t *result = json_pack("{ss sb ss*}", "path", shown, "recoverable", !cause, "cause", cause);
    g_autoptr(GString) text = g_string_new(NULL);
    if (parsed)
        describe_source(&source, result, text);
    print_result(call, result, "%s: %s%s%s", shown, cause ? "not recoverable: " : "recoverable",
                 cause ? cause : "", text->str);
    return true;
}

bool
command_source_show(struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) paths = mount_list_files(call->arguments, true, error);

    for (guint i = 0; paths && i < paths->len; i++) {
        if (!show(call, paths->pdata[i], error))
            return false;
    }
    return paths != NULL;
}
