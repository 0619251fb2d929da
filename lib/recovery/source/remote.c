/* Sources that libcurl reads. Redirects are followed here, so that each is checked. */
#include "lib/recovery/source/transport.h"
#include "lib/recovery/source/uri.h"

#define MAX_REDIRECTS 5
#define CONNECT_SECONDS 10L
#define STALL_SECONDS 20L
#define MAX_RETRY_SECONDS 600

struct exchange {
    struct sw_transfer *transfer;
    CURL *curl;
    bool is_http;
    bool begun;
    char *tag;   /* the response's ETag */
    char *range; /* and its Content-Range */
    GError *error;
};

static long
status_of(CURL *curl)
{
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static void
clear_exchange(struct exchange *exchange)
{
    g_free(exchange->tag);
    g_free(exchange->range);
}

/* The first of that name counts. */
static void
keep_header(char **value, const char *name, const char *line, size_t length)
{
    size_t skipped = strlen(name);

    if (!*value && length >= skipped && g_ascii_strncasecmp(line, name, skipped) == 0)
        *value = g_strstrip(g_strndup(line + skipped, length - skipped));
}

static size_t
on_header(char *line, size_t one, size_t length, void *context)
{
    struct exchange *exchange = context;

    if (exchange->is_http && status_of(exchange->curl) >= 200) {
        keep_header(&exchange->tag, "ETag:", line, length);
        keep_header(&exchange->range, "Content-Range:", line, length);
    }
    return length;
}

/* What a Retry-After applies to: the URI up to its path. */
static char *
server_of(const char *uri)
{
    const char *host = strstr(uri, "://");

    return host ? g_strndup(uri, (size_t)(strchrnul(host + 3, '/') - uri)) : g_strdup(uri);
}

static void
note_retry_after(const struct exchange *exchange)
{
    curl_off_t seconds = 0;

    curl_easy_getinfo(exchange->curl, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds <= 0)
        return;

    uint64_t until_ns = sw_now_ns() + sw_min((uint64_t)seconds, MAX_RETRY_SECONDS) * SW_SECOND_NS;
    g_hash_table_replace(exchange->transfer->session->busy_servers,
                         server_of(exchange->transfer->uri),
                         g_memdup2(&until_ns, sizeof(until_ns)));
}

static bool
may_ask(const struct sw_transfer *transfer, GError **error)
{
    g_autofree char *server = server_of(transfer->uri);
    const uint64_t *until_ns = g_hash_table_lookup(transfer->session->busy_servers, server);
    uint64_t left_ns = until_ns ? sw_sub_sat(*until_ns, sw_now_ns()) : 0;

    return left_ns == 0 || sw_source_fail(error, SW_SOURCE_BUSY,
                                          "the server is busy, and asks to wait another %.0f s",
                                          sw_seconds(left_ns));
}

static bool
describe(struct exchange *exchange, curl_off_t size, GError **error)
{
    const char *tag = exchange->tag ?: "";
    curl_off_t time = -1;

    curl_easy_getinfo(exchange->curl, CURLINFO_FILETIME_T, &time);
    g_autofree char *validator =
        *tag || time < 0 ? g_strdup(tag) : g_strdup_printf("%jd", (intmax_t)time);
    const struct sw_read_request *range = exchange->transfer->range;
    uint64_t bytes = size >= 0 ? (uint64_t)size : range ? range->source->size : SW_UNKNOWN_SIZE;
    return sw_transfer_set_attributes(exchange->transfer, bytes, validator, error);
}

static curl_off_t
length_of(CURL *curl)
{
    curl_off_t length = -1;

    curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    return length;
}

/* Checks the response's status and headers, before any of its body is used. */
static bool
begin_http(struct exchange *exchange, GError **error)
{
    struct sw_transfer *transfer = exchange->transfer;
    long status = status_of(exchange->curl);
    const char *range = exchange->range ?: "";
    const char *total = strchr(range, '/');
    curl_off_t size =
        total && g_ascii_isdigit(total[1]) ? g_ascii_strtoll(total + 1, NULL, 10) : -1;

    exchange->begun = true;
    if (status == 200) {
        transfer->offset = 0;
        transfer->end =
            transfer->range ? sw_min(transfer->range->source->size, SW_INPUT_MAX_BYTES) : 0;
        return describe(exchange, length_of(exchange->curl), error);
    }
    if (status == 416 && !transfer->range) /* the file is empty */
        return describe(exchange, 0, error);
    if (status == 416)
        return sw_source_fail(error, SW_SOURCE_CHANGED, "the source has changed: it is shorter");
    if (status == 429 || status == 503)
        note_retry_after(exchange);
    if (status != 206)
        return sw_source_fail(error,
                              status >= 500 || status == 408 || status == 429 ? SW_SOURCE_BUSY
                                                                              : SW_SOURCE_REFUSED,
                              "the server answers with status %ld", status);
    if (g_ascii_strtoull(range + strcspn(range, "0123456789"), NULL, 10) != transfer->offset)
        return sw_source_fail(error, SW_SOURCE_REFUSED, "it sent another range than was asked for");
    return describe(exchange, size, error);
}

static bool
is_redirect(const struct exchange *exchange)
{
    return exchange->is_http && status_of(exchange->curl) / 100 == 3;
}

static size_t
on_data(char *bytes, size_t one, size_t length, void *context)
{
    struct exchange *exchange = context;
    struct sw_transfer *transfer = exchange->transfer;

    if (is_redirect(exchange))
        return length;
    if (exchange->is_http && !exchange->begun && !begin_http(exchange, &exchange->error))
        return 0;
    if (!transfer->range)
        return exchange->is_http ? 0 : length;
    return sw_transfer_append(transfer, bytes, length, &exchange->error) ? length : 0;
}

/* The credentials are a private key, with known_hosts beside it or else in the usual places. */
static void
set_up_ssh(CURL *curl, const char *uri, const char *credentials)
{
    g_autofree char *home = g_build_filename(g_get_home_dir(), ".ssh", NULL);
    g_autofree char *beside = credentials ? g_path_get_dirname(credentials) : g_strdup(home);
    g_autofree char *usual_key = g_build_filename(home, "id_ed25519", NULL);
    g_autofree char *hosts = g_build_filename(beside, "known_hosts", NULL);
    g_autofree char *usual_hosts = g_build_filename(home, "known_hosts", NULL);
    g_auto(sw_uri_t) parts = {0};

    if (sw_uri_split(uri, &parts) && !parts.user)
        curl_easy_setopt(curl, CURLOPT_USERNAME, g_get_user_name());
    if (credentials || g_file_test(usual_key, G_FILE_TEST_EXISTS))
        curl_easy_setopt(curl, CURLOPT_SSH_PRIVATE_KEYFILE, credentials ? credentials : usual_key);
    curl_easy_setopt(curl, CURLOPT_SSH_KNOWNHOSTS,
                     g_file_test(hosts, G_FILE_TEST_EXISTS)         ? hosts
                     : g_file_test(usual_hosts, G_FILE_TEST_EXISTS) ? usual_hosts
                                                                    : "/etc/ssh/ssh_known_hosts");
}

static void
set_up(struct exchange *exchange, const char *uri)
{
    const struct sw_transfer *transfer = exchange->transfer;
    CURL *curl = exchange->curl;
    g_autofree char *range = g_strdup_printf("%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT,
                                             transfer->offset, sw_sub_sat(transfer->end, 1));

    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, uri);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS,
                     exchange->is_http ? (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS)
                                       : (long)(CURLPROTO_FTP | CURLPROTO_FTPS | CURLPROTO_SFTP));
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "spillway/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FILETIME, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    /* A stat is a GET of one byte, since not every server answers HEAD as it does GET. */
    if (transfer->range ? transfer->range->source->size != SW_UNKNOWN_SIZE : exchange->is_http)
        curl_easy_setopt(curl, CURLOPT_RANGE, range);
    else if (!transfer->range)
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    if (g_str_has_prefix(uri, "sftp:")) {
        set_up_ssh(curl, uri, transfer->credentials);
    } else {
        curl_easy_setopt(curl, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
        curl_easy_setopt(curl, CURLOPT_NETRC_FILE, transfer->credentials);
    }
}

static bool
is_transient(CURLcode code)
{
    static const CURLcode codes[] = {CURLE_COULDNT_RESOLVE_HOST,
                                     CURLE_COULDNT_CONNECT,
                                     CURLE_OPERATION_TIMEDOUT,
                                     CURLE_PARTIAL_FILE,
                                     CURLE_GOT_NOTHING,
                                     CURLE_SEND_ERROR,
                                     CURLE_RECV_ERROR,
                                     CURLE_HTTP2,
                                     CURLE_HTTP2_STREAM,
                                     CURLE_SSL_CONNECT_ERROR,
                                     CURLE_SSH,
                                     CURLE_WEIRD_SERVER_REPLY};

    for (size_t i = 0; i < SW_COUNT(codes); i++) {
        if (codes[i] == code)
            return true;
    }
    return false;
}

/* Uses libcurl's generic messages: detailed ones, and a redirect's target, may hold secrets. */
static bool
conclude(struct exchange *exchange, CURLcode code, GError **error)
{
    if (exchange->error) {
        g_propagate_error(error, exchange->error);
        return false;
    }
    if (exchange->begun && !exchange->transfer->range)
        return true;
    if (code != CURLE_OK)
        return sw_source_fail(error, is_transient(code) ? SW_SOURCE_BUSY : SW_SOURCE_REFUSED, "%s",
                              curl_easy_strerror(code));
    if (exchange->is_http)
        return exchange->begun || begin_http(exchange, error);
    return exchange->transfer->range || describe(exchange, length_of(exchange->curl), error);
}

static bool
run(struct sw_transfer *transfer, GError **error)
{
    struct sw_session *session = transfer->session;
    g_autofree char *uri = g_strdup(transfer->uri);

    if (!may_ask(transfer, error))
        return false;
    if (!session->curl && !(session->curl = curl_easy_init()))
        return sw_source_fail(error, SW_SOURCE_REFUSED, "libcurl does not start");
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        __attribute__((cleanup(clear_exchange))) struct exchange exchange = {
            transfer, session->curl, g_str_has_prefix(transfer->uri, "http")};
        const char *target = NULL;

        set_up(&exchange, uri);
        CURLcode code = curl_easy_perform(session->curl);
        if (code == CURLE_OK && is_redirect(&exchange))
            curl_easy_getinfo(session->curl, CURLINFO_REDIRECT_URL, &target);
        if (!target)
            return conclude(&exchange, code, error);
        if (!sw_transfer_allows(transfer, target, error))
            return false;
        g_free(uri);
        uri = g_strdup(target);
    }
    return sw_source_fail(error, SW_SOURCE_REFUSED, "it redirects more than %d times",
                          MAX_REDIRECTS);
}

const struct sw_transport sw_http_transport = {run, .checks_itself = true};
const struct sw_transport sw_ftp_transport = {run};
