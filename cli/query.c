#include "cli/query.h"

#include "lib/buffer/tier_protocol.h"
#include "lib/common/io.h"

#include <sys/xattr.h>

#define MAX_TIMEOUTS 60 /* of ten seconds each */

json_t *
query_tier(const char *path, const char *question, GError **error)
{
    return query_feature(path, SW_ASK_PREFIX, "Spillway", question, error);
}

static int
await_answer(const char *path, const char *name, char *text)
{
    static bool has_said;

    for (unsigned timeouts = 0;;) {
        int rc = sw_check((int)getxattr(path, name, text, SW_ANSWER_MAX_BYTES + 1));

        if (rc == -EINPROGRESS && !has_said)
            g_printerr("%s: waiting for spillwayd, which is scanning a brick\n", g_get_prgname());
        has_said = has_said || rc == -EINPROGRESS;
        if (rc == -EINPROGRESS ? ++timeouts > MAX_TIMEOUTS
                               : rc != -ESRCH || !sw_await_daemon_start())
            return rc;
    }
}

json_t *
query_feature(const char *path, const char *prefix, const char *feature, const char *question,
              GError **error)
{
    g_autofree char *name = g_strconcat(prefix, question, NULL);
    g_autofree char *text = g_malloc0(SW_ANSWER_MAX_BYTES + 2);
    g_autofree char *shown = sw_printable(path);
    int rc = await_answer(path, name, text);
    g_autoptr(json_t) answer = rc < 0 ? NULL : json_loads(text, 0, NULL);

    if (rc == -ESRCH || rc == -EINPROGRESS)
        sw_fail(error, "%s: spillwayd is not running on its server, or is still scanning", shown);
    else if (rc == -ESTALE && g_str_has_prefix(question, SW_ASK_BRICK))
        sw_fail(error, "a brick or its spillwayd stopped during the command: run it again");
    else if (rc == -ENODATA || rc == -EOPNOTSUPP)
        sw_fail(error, "%s is on a volume without %s", shown, feature);
    else if (!json_is_object(answer))
        sw_fail(error, "%s: %s", shown, g_strerror(rc < 0 ? -rc : EBADMSG));
    else if (json_object_get(answer, "error"))
        sw_fail(error, "%s: %s", shown, sw_json_text(answer, "error"));
    else
        return g_steal_pointer(&answer);
    return NULL;
}
