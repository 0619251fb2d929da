#include "daemons/spillwayd/buffer/relay.h"

#include "lib/buffer/relay_protocol.h"
#include "lib/common/hex.h"
#include "lib/common/units.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MAX_CALLS 64
#define MAX_CALLS_PER_USER 8
#define GET_BYTES (SW_ANSWER_MAX_BYTES / 2 - 100) /* each may need an escape */
#define ABANDONED_NS (20 * SW_SECOND_NS)

struct call {
    uint64_t id;
    uint32_t uid;
    int request_fd;
    int output_fd; /* -1 until it is run */
    GPid pid;      /* 0 unless it is running */
    uint64_t asked_ns;
};

static GMutex lock;
static GQueue calls;

static void
remove_call(struct call *call)
{
    if (call->pid && kill(call->pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(call->pid, NULL, 0));
    sw_close(&call->request_fd);
    sw_close(&call->output_fd);
    g_queue_remove(&calls, call);
    g_free(call);
}

static json_t *
refusal(const char *cause)
{
    return json_pack("{ss}", "error", cause);
}

/* With `may_add`, NULL means that there are too many. */
static struct call *
find_call(uint64_t id, uint32_t uid, bool may_add)
{
    unsigned own = 0;

    for (const GList *link = calls.head; link; link = link->next) {
        struct call *call = link->data;

        if (call->uid == uid && call->id == id)
            return call;
        own += call->uid == uid;
    }
    if (!may_add || own >= MAX_CALLS_PER_USER || calls.length >= MAX_CALLS)
        return NULL;
    struct call added = {id, uid, memfd_create("request", MFD_CLOEXEC), -1};
    g_queue_push_tail(&calls, g_memdup2(&added, sizeof(added)));
    return calls.tail->data;
}

static json_t *
put(const struct call *call, uint64_t offset, char *data)
{
    size_t length = 0;
    g_autofree guchar *bytes =
        g_base64_decode(g_strdelimit(g_strdelimit(data, "-", '+'), "_", '/'), &length);

    if (call->output_fd >= 0 || offset > SW_RELAY_MAX_REQUEST_BYTES)
        return refusal("the request is too long: name fewer paths at a time");
    int rc = sw_write_all(call->request_fd, bytes, length, offset);
    return rc < 0 ? refusal(g_strerror(-rc)) : json_object();
}

static json_t *
run(const struct brick *brick, struct call *call)
{
    g_autofree char *uid = g_strdup_printf("%u", call->uid);
    g_autofree char *volume = g_strconcat("--volume=", brick->self.volume, NULL);
    g_autoptr(GError) error = NULL;

    if (call->output_fd >= 0)
        return json_object();
    if ((call->output_fd = memfd_create("output", MFD_CLOEXEC)) < 0)
        return refusal(g_strerror(errno));
    return g_spawn_async_with_fds("/", (char *[]){"spillway", "relay", volume, uid, NULL}, NULL,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &call->pid, call->request_fd, call->output_fd, -1, &error)
               ? json_object()
               : refusal(error->message);
}

static json_t *
get(struct call *call, uint64_t offset)
{
    g_autofree char *text = g_malloc(GET_BYTES);

    if (call->pid && waitpid(call->pid, NULL, WNOHANG) != 0)
        call->pid = 0;
    ssize_t length = pread(call->output_fd, text, GET_BYTES, (off_t)sw_min(offset, INT64_MAX));
    bool is_done = !call->pid && length < GET_BYTES;

    if (is_done)
        remove_call(call);
    return json_pack("{ss% sb}", "text", text, (size_t)MAX(length, 0), "done", is_done);
}

json_t *
relay_answer(const struct brick *brick, const struct sw_query *query)
{
    if (strcmp(query->text, SW_RELAY_QUESTION) == 0)
        return json_pack("{ss}", "brick", sw_id_text(brick->self.brick_id).text);
    if (!g_str_has_prefix(query->text, SW_ASK_BRICK))
        return NULL;

    g_auto(GStrv) words = g_strsplit(query->text, ".", 5);
    uint64_t offset;
    uint64_t id;
    if (g_strv_length(words) < 4 || !sw_id_parse(words[2], &id) ||
        sw_parse_count(words[3], &offset) < 0)
        return refusal("the request is malformed");

    LOCK_SCOPE(&lock);
    bool puts = strcmp(words[1], "put") == 0 && words[4];
    struct call *call = find_call(id, query->uid, puts && offset == 0);
    if (!call)
        return puts && offset == 0
                   ? json_pack("{sb}", "busy", true)
                   : refusal("spillwayd restarted during the command: run it again");
    call->asked_ns = sw_now_ns();
    if (puts)
        return put(call, offset, words[4]);
    return strcmp(words[1], "run") == 0 ? run(brick, call) : get(call, offset);
}

void
relay_expire(void)
{
    LOCK_SCOPE(&lock);
    for (GList *link = calls.head, *next; link; link = next) {
        next = link->next;
        if (sw_now_ns() - ((struct call *)link->data)->asked_ns > ABANDONED_NS)
            remove_call(link->data);
    }
}
