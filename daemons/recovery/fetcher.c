#include "daemons/recovery/fetcher.h"

#include "daemons/recovery/fetcher/protocol.h"
#include "lib/common/ipc.h"
#include "lib/program/helper.h"
#include "lib/recovery/source/rules.h"

#include <poll.h>
#include <sys/wait.h>

#define IDLE_NS (10 * SW_SECOND_NS)
#define MAX_IDLE 32
#define PACKET_TIMEOUT_NS (10 * SW_SECOND_NS)
#define TIMEOUT_SECONDS 1800 /* a command may have to mount a tape */

struct fetcher {
    GPid pid;
    int fd;
    uint32_t owner;
    char *rules; /* NULL in a spare, which is not yet bound to an owner */
    uint64_t idle_since_ns;
};

static GMutex lock;
static GQueue idle;

static void
start_process_group(gpointer unused)
{
    (void)setpgid(0, 0);
}

static struct fetcher *
spawn(GError **error)
{
    g_autofree char *program = sw_helper_path("spillway-fetch");
    const char *arguments[] = {program, NULL};
    g_auto(GStrv) environment =
        g_environ_setenv(NULL, "PATH", "/usr/local/bin:/usr/bin:/bin", TRUE);
    int fds[2];
    GPid pid;

    for (const char *const *name = (const char *[]){"ASAN_OPTIONS", "UBSAN_OPTIONS", NULL}; *name;
         name++) {
        if (g_getenv(*name))
            environment = g_environ_setenv(environment, *name, g_getenv(*name), TRUE);
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0) {
        sw_source_fail(error, SW_SOURCE_BUSY, "cannot start a fetcher: %s", g_strerror(errno));
        return NULL;
    }
    SW_AUTO_FD own = fds[0];
    SW_AUTO_FD child_fd = fds[1];
    if (!g_spawn_async_with_fds("/", (char **)arguments, environment,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                                    G_SPAWN_STDERR_TO_DEV_NULL,
                                start_process_group, NULL, &pid, child_fd, -1, -1, error))
        return NULL;
    return g_memdup2(&(struct fetcher){pid, sw_steal(&own)}, sizeof(struct fetcher));
}

/* SIGKILL to the process group: the owner may have stopped it, and it may be running a command. */
static void
destroy_fetcher(gpointer item)
{
    struct fetcher *fetcher = item;

    (void)kill(-fetcher->pid, SIGKILL);
    (void)waitpid(fetcher->pid, NULL, 0);
    sw_close(&fetcher->fd);
    g_free(fetcher->rules);
    g_free(fetcher);
}

/* Prefers an idle fetcher with that owner and those rules to the spare, which is queued last. */
static struct fetcher *
acquire_fetcher(uint32_t owner, const char *rules, GError **error)
{
    struct fetcher *found = NULL;

    g_mutex_lock(&lock);
    for (const GList *link = idle.head; link && !found; link = link->next) {
        struct fetcher *fetcher = link->data;

        if (!fetcher->rules || (fetcher->owner == owner && strcmp(fetcher->rules, rules) == 0))
            found = fetcher;
    }
    g_queue_remove(&idle, found);
    g_mutex_unlock(&lock);
    if (found && found->rules)
        return found;

    /* Rules that a running fetcher has were checked when it started. These are new. */
    g_autoptr(GArray) checked =
        sw_rules_parse(recoverd.config.recovery_sources, rules, strlen(rules), error);
    if (!checked)
        g_clear_pointer(&found, destroy_fetcher);
    else if (!found)
        found = spawn(error);
    if (found) {
        found->owner = owner;
        found->rules = g_strdup(rules);
    }
    return found;
}

void
fetcher_maintain_pool(void)
{
    GQueue ended = G_QUEUE_INIT;
    bool has_spare = false;

    g_mutex_lock(&lock);
    for (guint i = 0, count = idle.length; i < count; i++) {
        struct fetcher *fetcher = g_queue_pop_head(&idle);
        bool ends =
            fetcher->rules && (i >= MAX_IDLE || sw_now_ns() - fetcher->idle_since_ns > IDLE_NS);

        has_spare = has_spare || !fetcher->rules;
        g_queue_push_tail(ends ? &ended : &idle, fetcher);
    }
    g_mutex_unlock(&lock);
    g_queue_clear_full(&ended, destroy_fetcher);

    struct fetcher *spare = has_spare ? NULL : spawn(NULL);
    LOCK_SCOPE(&lock);
    if (spare)
        g_queue_push_tail(&idle, spare);
}

void
fetcher_stop_all(void)
{
    g_queue_clear_full(&idle, destroy_fetcher);
}

static bool
receive(const struct fetcher *fetcher, struct packet *packet, char *bytes)
{
    for (int waited = 0; sw_ipc_wait(fetcher->fd, POLLIN, sw_now_ns() + SW_SECOND_NS) < 0;
         waited++) {
        if (waited == TIMEOUT_SECONDS || recoverd_is_stopping())
            return false;
    }
    uint64_t deadline_ns = sw_now_ns() + PACKET_TIMEOUT_NS;
    return sw_ipc_receive(fetcher->fd, packet, sizeof(*packet), NULL, deadline_ns) == 0 &&
           packet->length <= SW_SEGMENT_BYTES &&
           sw_ipc_receive(fetcher->fd, bytes, packet->length, NULL, deadline_ns) == 0;
}

/* `reusable` says whether the fetcher can take another request. */
static bool
exchange(const struct fetcher *fetcher, const struct fetch *fetch, size_t mirror, bool *reusable,
         GError **error)
{
    g_autoptr(json_t) request =
        json_pack("{ss sI sI sI so}", "record", fetch->record, "owner", (json_int_t)fetch->owner,
                  "mirror", (json_int_t)mirror, "stripe", (json_int_t)fetch->segment, "rules",
                  sw_json_hex(fetcher->rules, strlen(fetcher->rules)));
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    g_autofree char *bytes = g_malloc(SW_SEGMENT_BYTES);
    struct packet packet = {.length = (uint32_t)strlen(text)};
    bool alive =
        sw_ipc_send(fetcher->fd, SW_IPC_MESSAGE(&packet, sizeof(packet), text, packet.length),
                    sw_now_ns() + PACKET_TIMEOUT_NS) == 0;

    while (alive && (alive = receive(fetcher, &packet, bytes)) && packet.kind == PACKET_DATA) {
        if (packet.length == 0 || packet.segment >= sw_segment_count(fetch->source->size) ||
            packet.length != sw_segment_length(fetch->source->size, packet.segment))
            return sw_source_fail(error, SW_SOURCE_REFUSED, "its fetcher sent a wrong segment");
        if (!fetch->sink(packet.segment, bytes, packet.length, fetch->context, error))
            return false;
    }
    *reusable = alive;
    if (!alive)
        return sw_source_fail(error, recoverd_is_stopping() ? SW_SOURCE_STOPPED : SW_SOURCE_BUSY,
                              "its fetcher ended");
    g_autofree char *message = g_strndup(bytes, sw_min(packet.length, 500));
    g_autofree char *shown = sw_printable(message);
    return packet.kind == PACKET_DONE || sw_source_fail(error, packet.kind, "%s", shown);
}

static bool
attempt(size_t mirror, void *context, GError **error)
{
    const struct fetch *fetch = context;
    g_autofree char *rules = sw_rules_read(recoverd.config.recovery_sources, error);
    struct fetcher *fetcher = rules ? acquire_fetcher(fetch->owner, rules, error) : NULL;
    if (!fetcher)
        return false;

    bool reusable = false;
    bool done = exchange(fetcher, fetch, mirror, &reusable, error);
    if (!reusable) {
        destroy_fetcher(fetcher);
        return done;
    }
    fetcher->idle_since_ns = sw_now_ns();
    LOCK_SCOPE(&lock);
    g_queue_push_head(&idle, fetcher);
    return done;
}

bool
fetcher_fetch(struct fetch *fetch, GError **error)
{
    return sw_source_try_mirrors(fetch->source, &fetch->mirror, recoverd.config.recovery_retry_ns,
                                 attempt, fetch, error);
}
