/* spillway staging put and get. */
#include "cli/staging/common.h"
#include "lib/common/units.h"
#include "lib/staging/npy.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>

struct get_settings {
    uint64_t wait_ns;
};

const struct option_row staging_put_options[] = {
    {"I,J,...", "Where the array begins in the variable; by default at 0", {"origin"}},
    {"", "Straight to the volume, and durable on return", {"durable"}},
    {NULL},
};

const struct option_row staging_get_options[] = {
    {"I0:I1,J0:J1,...",
     "Half-open ranges, as in NumPy; by default the bounds of all that was put",
     {"box"}},
    {"TIME",
     "Wait this long for it to be put",
     {"wait", NULL, offsetof(struct get_settings, wait_ns), "a time of up to 1y, such as 30s",
      .parse = sw_parse_duration, 0, 365 * SW_DAY_NS}},
    {NULL},
};

/* Maps a regular file, and reads anything else, such as a pipe. */
static GBytes *
load(const char *path, GError **error)
{
    g_autoptr(GMappedFile) mapped =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    char *bytes;
    size_t length;

    if (mapped)
        return g_mapped_file_get_bytes(mapped);
    return g_file_get_contents(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &bytes, &length, error)
               ? g_bytes_new_take(bytes, length)
               : NULL;
}

/* Returns a copy of the elements in C's order and the native byte order. */
static char *
convert(const struct sw_npy *npy, const char *from)
{
    const struct sw_type *type = sw_type_of(npy->type);
    size_t word = type->kind == 'c' ? type->bytes / 2 : type->bytes;
    uint64_t strides[SPILLWAY_MAX_DIMENSIONS] = {0};
    uint64_t elements = sw_box_elements(&npy->box);
    char *to = g_malloc(elements * type->bytes);

    (void)sw_box_strides(&npy->box, &npy->box, type->bytes, strides);
    for (uint64_t i = 0; i < elements; i++, from += type->bytes) {
        uint64_t offset = npy->is_fortran ? 0 : i * type->bytes;

        for (uint64_t d = 0, rest = i; npy->is_fortran && d < npy->box.dimensions;
             rest /= npy->box.upper[d++])
            offset += rest % npy->box.upper[d] * strides[d];
        for (size_t byte = 0; byte < type->bytes; byte++)
            to[offset + byte] = from[npy->is_swapped ? byte ^ (word - 1) : byte];
    }
    return to;
}

static bool
read_array(const char *path, GBytes *file, struct sw_npy *npy, GError **error)
{
    g_autofree char *shown = sw_printable(path);
    char cause[SW_CAUSE_SIZE];
    size_t length;
    const char *bytes = g_bytes_get_data(file, &length);
    const char *problem = sw_npy_parse(bytes, length, npy);

    if (problem || sw_box_check(&npy->box, sw_type_of(npy->type)->bytes, cause) < 0)
        return sw_fail(error, "%s: %s", shown, problem ? problem : cause);

    uint64_t expected = sw_box_bytes(&npy->box, npy->type);
    return length - npy->header_bytes == expected ||
           sw_fail(error, "%s is %s: its shape needs %" PRIu64 " bytes of data, and it has %zu",
                   shown, length - npy->header_bytes < expected ? "truncated" : "too long",
                   expected, length - npy->header_bytes);
}

static bool
report(const struct invocation *call, const struct sw_staging_request *request, const char *verb)
{
    g_autofree char *name = sw_printable(request->name);

    print_result(call,
                 json_pack("{ss sI ss so}", "name", name, "version", (json_int_t)request->version,
                           "type", sw_type_of(request->type)->name, "box",
                           staging_box_json(&request->box)),
                 "%s %s, version %" PRIu64 ": %s [%s]", verb, name, request->version,
                 sw_type_of(request->type)->name, sw_box_text(&request->box).text);
    return true;
}

bool
command_staging_put(struct invocation *call, GError **error)
{
    const char *origin = option_text(call, "origin");
    struct sw_staging_request request;
    struct spillway_box box = {0};
    struct sw_npy npy;
    uint64_t version;

    if (!staging_version(call, call->arguments[1], false, &version, error))
        return false;
    call->misused = origin && sw_corner_parse(origin, &box) < 0;
    if (call->misused)
        return sw_fail(error,
                       "--origin must be one index from 0 on for each dimension, such as 0,128");
    g_autoptr(GBytes) file = load(call->arguments[2], error);
    if (!file || !read_array(call->arguments[2], file, &npy, error))
        return false;
    if (origin && box.dimensions != npy.box.dimensions)
        return sw_fail(error, "the array has %" PRIu64 " dimensions, but --origin has %" PRIu64,
                       npy.box.dimensions, box.dimensions);

    box.dimensions = npy.box.dimensions;
    for (size_t d = 0; d < box.dimensions; d++)
        box.upper[d] =
            box.lower[d] > SPILLWAY_MAX_INDEX ? UINT64_MAX : box.lower[d] + npy.box.upper[d];
    if (!staging_check(sw_client_request(&request, SW_STAGE_RESERVE, call->arguments[0], version),
                       error) ||
        !staging_check(sw_client_array(&request, npy.type, &box), error))
        return false;

    const char *data = (const char *)g_bytes_get_data(file, NULL) + npy.header_bytes;
    g_autofree char *converted = npy.is_fortran || npy.is_swapped ? convert(&npy, data) : NULL;
    g_autoptr(spillway_staging) staging = staging_attach(error);
    return staging &&
           staging_check(spillway_staging_put(staging, request.name, version,
                                              (enum spillway_type)npy.type, &box,
                                              converted ? converted : data,
                                              option_flag(call, "durable") ? SPILLWAY_DURABLE : 0),
                         error) &&
           report(call, &request, "Put");
}

/* The bounds are known only once something of the version is there. */
static int
await_entry(spillway_staging *staging, const struct sw_staging_request *request,
            struct spillway_entry *entry)
{
    spillway_subscription *subscription = NULL;
    uint64_t found;
    int rc = spillway_staging_subscribe(
        staging, request->name, NULL,
        request->version == SPILLWAY_ALL_VERSIONS ? 0 : request->version, &subscription);

    if (rc == 0 && request->timeout_ms > 0)
        (void)spillway_staging_next(subscription, request->timeout_ms, &found);
    spillway_staging_unsubscribe(subscription);
    return rc < 0 ? rc : sw_client_entry(staging, request->name, request->version, entry);
}

static int
choose_box(spillway_staging *staging, const char *text, struct sw_staging_request *request)
{
    struct spillway_entry entry = {.version = request->version};
    struct spillway_box box;
    enum spillway_type type;
    unsigned dimensions;
    int rc =
        spillway_staging_describe(staging, request->name, request->timeout_ms, &type, &dimensions);

    if (rc == 0 &&
        (!text || request->version == SPILLWAY_ALL_VERSIONS || sw_box_parse(text, NULL, &box) < 0))
        rc = await_entry(staging, request, &entry);
    if (rc < 0)
        return rc;
    request->version = entry.version;
    box = entry.bounds;
    if (text && sw_box_parse(text, &entry.bounds, &box) < 0)
        return sw_client_fail(-EINVAL, "the variable has %u dimensions", dimensions);
    return sw_client_array(request, type, &box);
}

static int
write_array(spillway_staging *staging, const struct sw_staging_request *request, int fd)
{
    struct sw_npy_header header = sw_npy_header(request->type, &request->box);
    int rc = sw_client_append(fd, header.bytes, header.length);

    return rc < 0 ? rc : sw_client_export(staging, request, fd);
}

/* An existing file is replaced only on success. */
static bool
write_file(spillway_staging *staging, const struct sw_staging_request *request, const char *path,
           GError **error)
{
    g_autofree char *shown = sw_printable(path);
    g_autofree char *real = realpath(path, NULL);
    const char *target = real ? real : path;
    /* By the path as given: a pipe in /dev/fd has no real one. */
    bool is_special =
        g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
    g_autofree char *directory = g_path_get_dirname(target);
    g_autofree char *temporary = g_build_filename(directory, ".spillway-XXXXXX", NULL);
    SW_AUTO_FD fd =
        sw_check(is_special ? open(path, O_WRONLY | O_CLOEXEC)
                            : g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, DEFFILEMODE));
    if (fd < 0)
        return sw_fail(error, "cannot write %s: %s", shown, g_strerror(-fd));

    bool written = staging_check(write_array(staging, request, fd), error);
    if (written && (close(sw_steal(&fd)) < 0 || (!is_special && rename(temporary, target) < 0)))
        written = sw_fail(error, "cannot write %s: %s", shown, g_strerror(errno));
    if (!written && !is_special)
        (void)unlink(temporary);
    return written;
}

bool
command_staging_get(struct invocation *call, GError **error)
{
    const char *text = option_text(call, "box");
    struct get_settings settings = {0};
    struct sw_staging_request request;
    struct spillway_box box = {SPILLWAY_MAX_DIMENSIONS};
    uint64_t version;

    if (!staging_version(call, call->arguments[1], true, &version, error))
        return false;
    call->misused =
        !read_options(call, &settings, error) ||
        (text && sw_box_parse(text, &(struct spillway_box){SPILLWAY_MAX_DIMENSIONS}, &box) < 0 &&
         !sw_fail(error, "--box must be one range of indexes from 0 on for each dimension, such as "
                         "0:64,128:256"));
    g_autoptr(spillway_staging) staging = call->misused ? NULL : staging_attach(error);
    if (!staging ||
        !staging_check(sw_client_request(&request, SW_STAGE_GET, call->arguments[0], version),
                       error))
        return false;

    request.timeout_ms = (int64_t)(settings.wait_ns / SW_MILLISECOND_NS);
    if (!staging_check(choose_box(staging, text, &request), error) ||
        !staging_check(sw_client_await(staging, &request), error))
        return false;
    if (strcmp(call->arguments[2], "-") == 0)
        return staging_check(write_array(staging, &request, STDOUT_FILENO), error);
    return write_file(staging, &request, call->arguments[2], error) &&
           report(call, &request, "Got");
}
