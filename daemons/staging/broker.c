#include "daemons/staging/broker.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/memory/memory.h"
#include "daemons/staging/requests/session.h"
#include "daemons/staging/transfer/transfer.h"
#include "lib/common/hex.h"
#include "lib/common/ipc.h"
#include "lib/common/server.h"

#include <fcntl.h>
#include <sys/file.h>

struct broker broker;

#define ERRNO_DOMAIN g_quark_from_static_string("errno")
#define MEMORY_SHARE 4 /* staging-memory defaults to the node's memory divided by this */

static uint64_t last_timestamp;
static GThread *publisher_thread;
static GThread *events_thread;

bool
broker_init(GError **error)
{
    bool is_new;

    broker.node = sw_random_id();
    g_strlcpy(broker.node_text, sw_id_text(broker.node).text, sizeof(broker.node_text));
    if (broker.config.staging_memory_bytes == 0)
        broker.config.staging_memory_bytes =
            (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / MEMORY_SHARE;
    (void)umask(S_IWGRP | S_IWOTH);
    piece_table_init();
    return signature_load_secret(&is_new, error);
}

/*
 * Any user may connect; session.c limits the connections of each. The lock file, which keeps a
 * second broker off this socket, is held until the process exits.
 */
static bool
listen_to_clients(const char *path, GError **error)
{
    static struct sw_server *server;
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *lock_path = g_strconcat(path, ".lock", NULL);
    int rc =
        sw_ensure_directory(AT_FDCWD, directory, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);

    rc = rc < 0 ? rc : sw_check(open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR));
    if (rc >= 0 && flock(rc, LOCK_EX | LOCK_NB) < 0)
        return sw_fail(error, "spillway-staged is already running at %s", path);

    int fd = rc < 0 ? rc : sw_ipc_listen(path, SOCK_STREAM);
    rc = fd < 0 ? fd : sw_check(chmod(path, DEFFILEMODE));
    rc = rc < 0 ? rc
                : sw_server_start(fd, (struct sw_service){"session", UINT_MAX, session_serve},
                                  &server);
    return rc == 0 || sw_fail(error, "cannot listen at %s: %s", path, g_strerror(-rc));
}

bool
broker_start(GError **error)
{
    if (!listen_to_clients(broker.config.staging_socket, error) || !sender_start(error))
        return false;
    publisher_thread = g_thread_new("publisher", publisher_main, NULL);
    events_thread = g_thread_new("events", events_main, NULL);
    return true;
}

/*
 * The sessions are left to end with the process. Ending them here would release the memory behind
 * their clients' views, which a prefetch that is still running could then overwrite.
 */
bool
broker_stop(GError **error)
{
    uint64_t pieces;

    (void)unlink(broker.config.staging_socket);
    g_mutex_lock(&broker.lock);
    broker.stopping = true;
    bool stored = spill_all(&pieces, error);
    g_mutex_unlock(&broker.lock);
    g_thread_join(publisher_thread);
    g_thread_join(events_thread);
    publisher_flush();
    membership_leave();
    return stored;
}

static uint64_t
undurable_bytes(const GQueue *queue)
{
    uint64_t bytes = 0;

    for (const GList *link = queue->head; link; link = link->next) {
        const struct piece *piece = link->data;
        bytes += piece->is_stored ? 0 : piece->extent->bytes;
    }
    return bytes;
}

json_t *
broker_describe(void)
{
    LOCK_SCOPE(&broker.lock);
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"budget_bytes", broker.config.staging_memory_bytes},
        {"used_bytes", arena_used_bytes},
        {"idle_bytes", arena_idle_bytes},
        {"undurable_bytes",
         undurable_bytes(&piece_table_read) + undurable_bytes(&piece_table_unread)},
        {"pieces", piece_table_read.length + piece_table_unread.length},
        {"puts", broker.counters.puts},
        {"gets", broker.counters.gets},
        {"memory_gets", broker.counters.memory_gets},
        {"stored_bytes", broker.counters.stored_bytes},
        {"prefetched_bytes", broker.counters.prefetched_bytes},
        {"received_bytes", broker.counters.received_bytes},
        {"registrations", broker.counters.registrations},
    };
    json_t *node =
        json_pack("{ss so so}", "id", broker.node_text, "host",
                  sw_json_printable(g_get_host_name()), "applications", session_describe_all());

    for (size_t i = 0; i < SW_COUNT(counts); i++)
        sw_json_set_count(node, counts[i].key, counts[i].value);
    return node;
}

uint64_t
broker_next_timestamp(void)
{
    return last_timestamp = sw_max(sw_unix_ns(), last_timestamp + 1);
}

void
broker_observe_timestamp(uint64_t timestamp)
{
    last_timestamp = sw_max(last_timestamp, timestamp);
}

bool
broker_fail(GError **error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(ERRNO_DOMAIN, code, format, arguments));
    va_end(arguments);
    return false;
}

int
broker_errno(const GError *error)
{
    return error->domain == ERRNO_DOMAIN ? error->code : EIO;
}
