#include "cli/buffer/relay.h"

#include "cli/query.h"
#include "lib/buffer/relay_protocol.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"

#define FIRST_PAUSE_US 10000
#define LONGEST_PAUSE_US 250000

struct session {
    const char *mount;
    const char *brick;
    uint64_t id;
};

static json_t *
ask(const struct session *session, const char *verb, size_t offset, const char *data,
    GError **error)
{
    g_autofree char *question =
        g_strdup_printf(SW_ASK_BRICK "%s.%s.%s.%zu%s%s", session->brick, verb,
                        sw_id_text(session->id).text, offset, data ? "." : "", data ?: "");

    for (;; g_usleep(LONGEST_PAUSE_US)) {
        g_autoptr(json_t) answer = query_tier(session->mount, question, error);

        if (!json_object_get(answer, "busy"))
            return g_steal_pointer(&answer);
    }
}

static bool
send_request(const struct session *session, const json_t *request, GError **error)
{
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    size_t length = strlen(text);

    if (length > SW_RELAY_MAX_REQUEST_BYTES)
        return sw_fail(error, "the paths may take 1 MiB in all: name fewer, or their directory");
    for (size_t offset = 0; offset < length; offset += SW_RELAY_PUT_BYTES) {
        g_autofree char *data =
            g_base64_encode((guchar *)text + offset, sw_min(length - offset, SW_RELAY_PUT_BYTES));
        g_autoptr(json_t) answer = ask(session, "put", offset,
                                       g_strdelimit(g_strdelimit(data, "+", '-'), "/", '_'), error);

        if (!answer)
            return false;
    }
    g_autoptr(json_t) answer = ask(session, "run", 0, NULL, error);
    return answer;
}

/* Takes the whole lines out of the text, and leaves the last one that is not progress in *last. */
static void
read_lines(const struct invocation *call, GString *text, json_t **last)
{
    for (const char *end; (end = memchr(text->str, '\n', text->len));) {
        g_autoptr(json_t) line = json_loadb(text->str, (size_t)(end - text->str), 0, NULL);

        if (json_object_get(line, "progress"))
            print_progress(call, sw_json_text(line, "progress"));
        else if (!*last)
            *last = g_steal_pointer(&line);
        g_string_erase(text, 0, end + 1 - text->str);
    }
}

json_t *
relay_call(const struct invocation *call, const char *mount, const json_t *request, GError **error)
{
    g_autoptr(json_t) hello = query_tier(mount, SW_RELAY_QUESTION, error);
    struct session session = {mount, sw_json_text(hello, "brick"), sw_random_id()};
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(json_t) last = NULL;
    gulong pause_us = FIRST_PAUSE_US;

    if (!hello || !send_request(&session, request, error))
        return NULL;
    for (size_t offset = 0;;) {
        g_autoptr(json_t) answer = ask(&session, "get", offset, NULL, error);
        if (!answer)
            return NULL;

        const char *more = sw_json_text(answer, "text");
        offset += strlen(more);
        read_lines(call, g_string_append(text, more), &last);
        if (json_is_true(json_object_get(answer, "done")))
            break;
        g_usleep(*more ? 0 : pause_us);
        pause_us = MIN(pause_us + pause_us / 8, LONGEST_PAUSE_US);
    }
    print_progress(call, NULL);
    if (!json_object_get(last, "reply"))
        sw_fail(error, "%s",
                last ? sw_json_text(last, "error")
                     : "the command failed on the server: an admin finds why in spillwayd's log");
    return json_incref(json_object_get(last, "reply"));
}
