#include "cli/recovery/input.h"

#include "cli/mount.h"
#include "lib/recovery/lustre/client_auth.h"
#include "lib/recovery/lustre/fid.h"
#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/uri.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/xattr.h>

#define POLL_US 20000

bool
origin_init(struct origin *origin, struct invocation *call, const char *source, GError **error)
{
    const char *credentials = option_text(call, "credentials");
    char **mirrors = option_list(call, "mirror");

    if (!sw_config_load(&call->config, error))
        return false;
    *origin = (struct origin){g_ptr_array_new_with_free_func(g_free),
                              credentials ? g_canonicalize_filename(credentials, NULL) : NULL,
                              sw_rules_load(call->config.recovery_sources, error),
                              call->config.recovery_retry_ns};
    if (!origin->rules)
        return false;
    if (credentials && access(credentials, R_OK) < 0)
        return sw_fail(error, "--credentials must name a file that you can read: %s",
                       g_strerror(errno));
    if (mirrors && g_strv_length(mirrors) >= SW_MAX_MIRRORS)
        return sw_fail(error, "a source can have at most %d mirrors", SW_MAX_MIRRORS - 1);
    for (const char *name = source; name; name = mirrors ? *mirrors++ : NULL) {
        char *uri = sw_uri_normalize(name, error);
        if (!uri)
            return false;
        g_ptr_array_add(origin->uris, uri);
    }
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           sw_fail(error, "libcurl does not start");
}

void
origin_clear(struct origin *origin)
{
    g_clear_pointer(&origin->uris, g_ptr_array_unref);
    g_clear_pointer(&origin->rules, g_array_unref);
    g_free(origin->credentials);
}

struct stat_request {
    struct sw_session *session;
    struct sw_source *all;
    uint64_t size;
};

static bool
stat_mirror(size_t mirror, void *context, GError **error)
{
    struct stat_request *request = context;

    return sw_session_stat(request->session, &request->all->mirrors[mirror],
                           request->all->credentials, &request->size, error);
}

static char *
uri_below(const char *uri, const char *below, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(below, "/", FALSE);
    g_autofree char *joined =
        g_strconcat(uri, !*below || g_str_has_suffix(uri, "/") ? "" : "/", escaped, NULL);

    return sw_uri_normalize(joined, error);
}

bool
origin_stat(const struct origin *origin, struct sw_session *session, const char *below,
            struct sw_source *source, GError **error)
{
    g_auto(sw_source_t) all = {.credentials = g_strdup(origin->credentials)};
    struct stat_request request = {session, &all};
    size_t first = 0;

    for (; all.mirror_count < origin->uris->len; all.mirror_count++) {
        if (!(all.mirrors[all.mirror_count].uri =
                  uri_below(origin->uris->pdata[all.mirror_count], below, error)))
            return false;
    }
    if (!sw_source_try_mirrors(&all, &first, origin->retry_ns, stat_mirror, &request, error))
        return false;

    source->size = request.size;
    source->credentials = g_strdup(origin->credentials);
    for (size_t i = 0; i < all.mirror_count; i++) {
        size_t next = (first + i) % all.mirror_count;
        g_autoptr(GError) cause = NULL;

        if (i > 0 && !stat_mirror(next, &request, &cause)) {
            g_printerr("%s: leaving out %s: %s\n", g_get_prgname(), all.mirrors[next].uri,
                       cause->message);
        } else if (request.size != source->size && request.size != SW_UNKNOWN_SIZE &&
                   source->size != SW_UNKNOWN_SIZE) {
            return sw_fail(error, "%s is no mirror of %s: their sizes differ",
                           all.mirrors[next].uri, source->mirrors[0].uri);
        } else {
            source->mirrors[source->mirror_count++] = all.mirrors[next];
            all.mirrors[next].uri = NULL;
        }
    }
    return true;
}

struct reading {
    struct sw_session *session;
    const struct sw_read_request *range;
};

static bool
read_once(size_t mirror, void *context, GError **error)
{
    const struct reading *reading = context;

    return sw_session_read(reading->session, reading->range, error);
}

bool
origin_read(const struct origin *origin, struct sw_session *session,
            const struct sw_read_request *range, GError **error)
{
    const struct sw_source first = {.mirror_count = 1, .mirrors = {range->source->mirrors[0]}};

    return sw_source_try_mirrors(&first, &(size_t){0}, origin->retry_ns, read_once,
                                 &(struct reading){session, range}, error);
}

int
input_read_record(const char *path, char text[SW_RECORD_MAX_BYTES + 1], bool *modified)
{
    int length = sw_check((int)getxattr(path, SW_SOURCE_XATTR, text, SW_RECORD_MAX_BYTES));

    text[MAX(length, 0)] = '\0';
    *modified = length >= 0 && getxattr(path, SW_MODIFIED_XATTR, NULL, 0) >= 0;
    return length == -ERANGE ? 0 : MIN(length, 0); /* reads as empty, and so as damaged */
}

static bool
write_record(const char *path, bool is_writable, bool is_new, const struct sw_source *source,
             GError **error)
{
    g_autofree char *record = sw_source_format(source, error);
    struct stat status;

    /* Setting an attribute takes write permission, which input often lacks. */
    bool made_writable = record && !is_writable && geteuid() != 0 && stat(path, &status) == 0 &&
                         !(status.st_mode & S_IWUSR) && chmod(path, status.st_mode | S_IWUSR) == 0;
    bool written = record && mount_set_xattr(path, SW_SOURCE_XATTR, record, error) &&
                   (is_new || getxattr(path, SW_MODIFIED_XATTR, NULL, 0) < 0 ||
                    mount_set_xattr(path, SW_MODIFIED_XATTR, NULL, error));
    if (made_writable)
        (void)chmod(path, status.st_mode);
    return written;
}

bool
input_write_record(const char *path, const struct sw_source *source, GError **error)
{
    return write_record(path, false, false, source, error);
}

bool
input_write_new_record(const char *path, const struct stat *status, const struct sw_source *source,
                       GError **error)
{
    return write_record(path, status->st_mode & S_IWUSR, true, source, error);
}

bool
input_sum_segments(int fd, uint64_t size, uint64_t count, struct sw_sum *sums, GError **error)
{
    g_autofree char *bytes = g_malloc(SW_SEGMENT_BYTES);

    for (uint64_t i = 0; i < count; i++) {
        int rc = sw_read_padded(fd, bytes, sw_segment_length(size, i), i * SW_SEGMENT_BYTES);
        if (rc < 0)
            return sw_fail(error, "%s", g_strerror(-rc));
        sums[i] = sw_sum_of(bytes, sw_segment_length(size, i));
    }
    return true;
}

static int
ask_translator(const char *path, const char *query, json_t **answer)
{
    g_autofree char *name = g_strconcat(SW_RECOVERY_ASK_PREFIX, query, NULL);
    g_autofree char *text = g_malloc0(XATTR_SIZE_MAX + 1);
    int rc = sw_check((int)getxattr(path, name, text, XATTR_SIZE_MAX));

    *answer = rc < 0 ? NULL : json_loads(text, 0, NULL);
    return rc;
}

static int
ask_lustre_coordinator(const char *path, struct sw_gfid file, const char *query, json_t **answer)
{
    SW_AUTO_FD control_fd = sw_client_auth_open(path, NULL);
    g_autoptr(json_t) request = json_pack("{ss ss}", "op", query, "file", sw_gfid_text(file).text);
    int rc = control_fd < 0 ? control_fd : sw_client_auth_ask(control_fd, request, answer);

    return rc == -ENODATA ? -ESRCH : rc;
}

json_t *
input_ask(const char *path, const char *query, GError **error)
{
    g_autoptr(json_t) answer = NULL;
    struct sw_gfid file;
    int rc = sw_fid_of(AT_FDCWD, path, &file) == 0
                 ? ask_lustre_coordinator(path, file, query, &answer)
                 : ask_translator(path, query, &answer);

    if (rc == -ENODATA || rc == -EOPNOTSUPP)
        return NULL;
    if (rc == -ESRCH)
        sw_fail(error, "spillway-recoverd is not running, or cannot be reached from here");
    else if (!json_is_object(answer))
        sw_fail(error, "%s", g_strerror(rc < 0 ? -rc : EBADMSG));
    else if (json_object_get(answer, "error"))
        sw_fail(error, "%s", sw_json_text(answer, "message"));
    else
        return g_steal_pointer(&answer);
    return NULL;
}

char *
input_why_unprotected(const char *path, bool waits)
{
    for (;; g_usleep(POLL_US)) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) answer = input_ask(path, "show", &error);
        const char *state = sw_json_text(answer, "state");

        if (!answer)
            return g_strdup(error ? error->message : "recovery is not enabled on its volume");
        if (strcmp(state, "checking") != 0)
            return strcmp(state, "protected") == 0 ? NULL
                   : strcmp(state, "none") == 0    ? g_strdup(SW_CAUSE_MODIFIED)
                                                   : g_strdup(sw_json_text(answer, "cause"));
        if (!waits)
            return g_strdup("its checksums are still being read");
    }
}

static bool
has_recovery(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) answer = input_ask(path, "show", &error);

    return answer || error;
}

unsigned
input_await_protection(const GPtrArray *paths)
{
    unsigned count = 0;

    /* On a volume without recovery, nobody expects it. */
    if (paths->len > 0 && !has_recovery(paths->pdata[0]))
        return 0;
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *cause = input_why_unprotected(paths->pdata[i], true);
        g_autofree char *shown = sw_printable(paths->pdata[i]);

        if (cause && count == i)
            g_printerr("%s: warning: %s cannot be recovered: %s\n", g_get_prgname(), shown, cause);
        count += !cause;
    }
    if (paths->len - count > 1)
        g_printerr("%s: warning: nor can %u more\n", g_get_prgname(), paths->len - count - 1);
    return count;
}
