/* spillway-fetch: reads sources for spillway-recoverd, with the rights of one user. */
#include "daemons/recovery/fetcher/protocol.h"
#include "lib/common/ipc.h"
#include "lib/program/process.h"
#include "lib/program/rpc.h"
#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/session.h"
#include "lib/recovery/source/uri.h"

#include <curl/curl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>

#define NO_GROUP 65534

static bool
send_packet(int32_t kind, uint64_t segment, const void *bytes, size_t length)
{
    struct packet packet = {kind, (uint32_t)length, segment};

    return sw_ipc_send(STDIN_FILENO, SW_IPC_MESSAGE(&packet, sizeof(packet), bytes, length),
                       SW_NO_DEADLINE) == 0;
}

static bool
send_segment(uint64_t segment, const void *bytes, size_t length, void *unused, GError **error)
{
    return send_packet(PACKET_DATA, segment, bytes, length) ||
           sw_source_fail(error, SW_SOURCE_STOPPED, "the daemon has gone");
}

static json_t *
receive_request(void)
{
    struct packet packet;

    if (sw_ipc_receive(STDIN_FILENO, &packet, sizeof(packet), NULL, SW_NO_DEADLINE) < 0)
        return NULL;
    g_autofree char *text = g_malloc(packet.length);
    return sw_ipc_receive(STDIN_FILENO, text, packet.length, NULL, SW_NO_DEADLINE) < 0
               ? NULL
               : json_loadb(text, packet.length, 0, NULL);
}

/* Takes the user's groups, not the file's: a set-gid directory can give a file a foreign group. */
static bool
become(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    gid_t gid = user ? user->pw_gid : NO_GROUP;

    if (geteuid() != 0) /* as in the unit tests, where it can only stay who it is */
        return getuid() == uid;
    return g_setenv("HOME", user ? user->pw_dir : "/nonexistent", TRUE) &&
           (user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) == 0 &&
           setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0 && getuid() == uid &&
           prctl(PR_SET_DUMPABLE, 0) == 0;
}

static bool
serve(struct sw_session *session, const json_t *request)
{
    g_auto(sw_source_t) source = {0};
    g_autoptr(GError) error = NULL;
    const struct sw_read_request range = {&source, sw_json_count(request, "mirror"),
                                          sw_json_count(request, "stripe"), 1, send_segment};

    if (sw_source_parse(sw_json_text(request, "record"), &source, &error) &&
        sw_session_read(session, &range, &error))
        return send_packet(PACKET_DONE, 0, "", 0);
    return send_packet(error->domain == SW_SOURCE_ERROR ? error->code : SW_SOURCE_REFUSED, 0,
                       error->message, strlen(error->message));
}

int
main(void)
{
    sw_become_daemon();
    /* Loads libraries while this is a spare, so that no reader has to wait for that. */
    (void)curl_global_init(CURL_GLOBAL_DEFAULT);
    curl_easy_cleanup(curl_easy_init());
    g_free(sw_uri_normalize("http://host/?query", NULL));
    (void)initgroups("root", 0);
    (void)getpwuid(0);

    /* The first request fixes the user and the rules for the life of the process. */
    g_autoptr(json_t) request = receive_request();
    const json_t *hex = json_object_get(request, "rules");
    g_autofree char *text = g_malloc(json_string_length(hex) + 1);
    ssize_t length = sw_json_unhex(hex, text, json_string_length(hex));
    g_autoptr(GArray) rules = length < 0 ? NULL : sw_rules_parse("", text, (size_t)length, NULL);
    if (!rules || !become((uid_t)sw_json_count(request, "owner")))
        return EXIT_FAILURE;

    g_autoptr(sw_session_t) session = sw_session_create(rules, true);
    while (request && serve(session, request)) {
        json_decref(request);
        request = receive_request();
    }
    return EXIT_SUCCESS;
}
