#include "lib/recovery/source/transport.h"

#include <unistd.h>

#define CHECK_NS (2 * SW_SECOND_NS)
#define FIRST_PAUSE_NS (100 * SW_MILLISECOND_NS)
#define LONGEST_PAUSE_NS (5 * SW_SECOND_NS)
#define SCHEME_ROW(scheme, transport) {scheme ":", &(transport)},

struct sw_session *
sw_session_create(GArray *rules, bool enforced)
{
    struct sw_session *session = g_new(struct sw_session, 1);

    *session = (struct sw_session){g_array_ref(rules), enforced, NULL, g_malloc(SW_SEGMENT_BYTES)};
    session->busy_servers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return session;
}

void
sw_session_destroy(struct sw_session *session)
{
    curl_easy_cleanup(session->curl);
    g_array_unref(session->rules);
    g_free(session->segment);
    g_free(session->checked);
    g_hash_table_unref(session->busy_servers);
    g_free(session);
}

bool
sw_transfer_allows(const struct sw_transfer *transfer, const char *uri, GError **error)
{
    return !transfer->session->enforced || sw_rules_match(transfer->session->rules, uri) ||
           sw_source_fail(error, SW_SOURCE_REFUSED, "it %s the admin's list of allowed sources",
                          strcmp(uri, transfer->uri) == 0 ? "is not on" : "leads outside");
}

bool
sw_transfer_set_attributes(struct sw_transfer *transfer, uint64_t size, const char *validator,
                           GError **error)
{
    const struct sw_read_request *range = transfer->range;
    g_autofree char *shown = sw_printable(validator);
    g_autofree char *kept = strlen(shown) < SW_VALIDATOR_SIZE
                                ? g_strdup(shown)
                                : g_compute_checksum_for_string(G_CHECKSUM_SHA256, shown, -1);

    transfer->size = size;
    g_strlcpy(transfer->validator, kept, SW_VALIDATOR_SIZE);
    if (!range)
        return size <= SW_INPUT_MAX_BYTES || size == SW_UNKNOWN_SIZE ||
               sw_source_fail(error, SW_SOURCE_REFUSED, "it is larger than 16 TiB");
    if (size != range->source->size && range->source->size != SW_UNKNOWN_SIZE)
        return sw_source_fail(error, SW_SOURCE_CHANGED,
                              "the source has changed: it has %" G_GUINT64_FORMAT
                              " bytes, and had %" G_GUINT64_FORMAT,
                              size, range->source->size);
    return strcmp(kept, range->source->mirrors[range->mirror].validator) == 0 ||
           sw_source_fail(error, SW_SOURCE_CHANGED,
                          "the source has changed: its time or tag is not the one recorded");
}

static bool
advance(struct sw_transfer *transfer, size_t length, GError **error)
{
    const struct sw_read_request *range = transfer->range;
    uint64_t segment = transfer->offset / SW_SEGMENT_BYTES;

    transfer->offset += length;
    return (transfer->offset % SW_SEGMENT_BYTES != 0 && transfer->offset != transfer->end) ||
           range->sink(segment, transfer->session->segment,
                       transfer->offset - segment * SW_SEGMENT_BYTES, range->context, error);
}

static size_t
free_bytes(const struct sw_transfer *transfer)
{
    return sw_min(SW_SEGMENT_BYTES - transfer->offset % SW_SEGMENT_BYTES,
                  transfer->end - transfer->offset);
}

bool
sw_transfer_append(struct sw_transfer *transfer, const char *bytes, size_t length, GError **error)
{
    while (length > 0) {
        size_t step = sw_min(length, free_bytes(transfer));

        if (step == 0)
            return sw_source_fail(error, SW_SOURCE_REFUSED, "it sent more than was asked for");
        memcpy(transfer->session->segment + transfer->offset % SW_SEGMENT_BYTES, bytes, step);
        if (!advance(transfer, step, error))
            return false;
        bytes += step;
        length -= step;
    }
    return true;
}

bool
sw_transfer_append_from_fd(struct sw_transfer *transfer, int fd, GError **error)
{
    while (free_bytes(transfer) > 0) {
        int count =
            sw_check((int)read(fd, transfer->session->segment + transfer->offset % SW_SEGMENT_BYTES,
                               free_bytes(transfer)));

        if (count == 0)
            break;
        if (count < 0 && count != -EINTR)
            return sw_source_fail(error, SW_SOURCE_BUSY, "%s", g_strerror(-count));
        if (count > 0 && !advance(transfer, (size_t)count, error))
            return false;
    }
    return true;
}

static const struct sw_transport *
choose_transport(struct sw_transfer *transfer, GError **error)
{
    static const struct {
        const char *prefix;
        const struct sw_transport *transport;
    } schemes[] = {SW_SOURCE_SCHEMES(SCHEME_ROW)};
    const struct sw_rule *rule = sw_rules_match(transfer->session->rules, transfer->uri);

    if (!sw_transfer_allows(transfer, transfer->uri, error))
        return NULL;
    transfer->command = rule ? rule->command : NULL;
    if (transfer->command)
        return &sw_command_transport;
    for (size_t i = 0; i < SW_COUNT(schemes); i++) {
        if (g_str_has_prefix(transfer->uri, schemes[i].prefix))
            return schemes[i].transport;
    }
    sw_source_fail(error, SW_SOURCE_REFUSED, "the admin has set up no command for such a source");
    return NULL;
}

bool
sw_session_stat(struct sw_session *session, struct sw_mirror *mirror, const char *credentials,
                uint64_t *size, GError **error)
{
    struct sw_transfer transfer = {session, mirror->uri, credentials};
    const struct sw_transport *transport = choose_transport(&transfer, error);

    if (!transport || !transport->run(&transfer, error))
        return false;
    *size = transfer.size;
    g_strlcpy(mirror->validator, transfer.validator, SW_VALIDATOR_SIZE);
    return true;
}

static bool
check_first(struct sw_transfer *transfer, const struct sw_transport *transport, GError **error)
{
    struct sw_session *session = transfer->session;
    struct sw_transfer stat = {session, transfer->uri, transfer->credentials, transfer->command};

    if (transport->checks_itself || (g_strcmp0(session->checked, transfer->uri) == 0 &&
                                     sw_now_ns() - session->checked_ns < CHECK_NS))
        return true;
    if (!transport->run(&stat, error) ||
        !sw_transfer_set_attributes(transfer, stat.size, stat.validator, error))
        return false;
    g_free(session->checked);
    session->checked = g_strdup(transfer->uri);
    session->checked_ns = sw_now_ns();
    return true;
}

static bool
read_to_end(struct sw_transfer *transfer, const struct sw_transport *transport, GError **error)
{
    const struct sw_read_request *range = transfer->range;

    transfer->offset = 0;
    transfer->end = SW_INPUT_MAX_BYTES;
    return transport->run(transfer, error) &&
           (transfer->offset % SW_SEGMENT_BYTES == 0 ||
            range->sink(transfer->offset / SW_SEGMENT_BYTES, transfer->session->segment,
                        transfer->offset % SW_SEGMENT_BYTES, range->context, error));
}

bool
sw_session_read(struct sw_session *session, const struct sw_read_request *range, GError **error)
{
    const struct sw_source *source = range->source;
    struct sw_transfer transfer = {
        session,
        source->mirrors[range->mirror].uri,
        source->credentials,
        .range = range,
        .offset = range->first * SW_SEGMENT_BYTES,
        .end = sw_min((range->first + range->count) * SW_SEGMENT_BYTES, source->size)};
    const struct sw_transport *transport = choose_transport(&transfer, error);

    if (transport && source->size == SW_UNKNOWN_SIZE)
        return read_to_end(&transfer, transport, error);
    return transport && check_first(&transfer, transport, error) &&
           (transfer.offset >= transfer.end ||
            (transport->run(&transfer, error) &&
             (transfer.offset == transfer.end ||
              sw_source_fail(error, SW_SOURCE_BUSY, "it sent less than was asked for"))));
}

bool
sw_source_try_mirrors(const struct sw_source *source, size_t *mirror, uint64_t retry_ns,
                      sw_attempt *attempt, void *context, GError **error)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    uint64_t pause_ns = FIRST_PAUSE_NS;
    uint64_t deadline_ns = 0;
    unsigned failed_mirrors = 0; /* a bit for each mirror */

    while (failed_mirrors + 1 != 1U << source->mirror_count) {
        for (size_t i = 0; i < source->mirror_count; i++) {
            size_t next = (*mirror + i) % source->mirror_count;
            g_autoptr(GError) cause = NULL;

            if (failed_mirrors & 1U << next)
                continue;
            if (attempt(next, context, &cause)) {
                *mirror = next;
                return true;
            }
            if (g_error_matches(cause, SW_SOURCE_ERROR, SW_SOURCE_STOPPED))
                return sw_source_fail(error, SW_SOURCE_STOPPED, "%s", cause->message);
            deadline_ns = deadline_ns ? deadline_ns : sw_now_ns() + retry_ns;
            if (g_error_matches(cause, SW_SOURCE_ERROR, SW_SOURCE_BUSY) &&
                sw_now_ns() < deadline_ns)
                continue;
            failed_mirrors |= 1U << next;
            g_string_append_printf(causes, "%s%s: %s", causes->len ? "; " : "",
                                   source->mirrors[next].uri, cause->message);
        }
        if (failed_mirrors + 1 != 1U << source->mirror_count)
            g_usleep(pause_ns / 1000);
        pause_ns = sw_min(2 * pause_ns, LONGEST_PAUSE_NS);
    }
    return sw_source_fail(error, SW_SOURCE_REFUSED, "%s", causes->str);
}
