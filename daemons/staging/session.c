#include "daemons/staging/session.h"
#include "lib/common/ipc.h"

#include "daemons/staging/admin.h"
#include "daemons/staging/get.h"
#include "daemons/staging/put.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

#define MAX_SESSIONS_OF_USER 4096
#define MAX_TICKETS 65536

static GList *sessions; /* under staged.lock */

static void
free_ticket(gpointer item)
{
    g_autofree struct ticket *ticket = item;

    spool_destroy(ticket->spool);
    LOCK_STAGED();
    if (ticket->extent)
        arena_give(ticket->extent);
    if (ticket->held)
        g_ptr_array_unref(ticket->held);
}

struct ticket *
ticket_issue(struct call *call)
{
    struct ticket *ticket = g_new0(struct ticket, 1);

    call->reply.ticket = ticket->number = ++call->session->last_ticket;
    g_hash_table_add(call->session->tickets, ticket);
    return ticket;
}

struct ticket *
ticket_find(const struct call *call, GError **error)
{
    struct ticket *ticket = g_hash_table_lookup(call->session->tickets, &call->request->ticket);

    if (!ticket)
        refuse(error, EINVAL, "there is no such buffer");
    return ticket;
}

void
ticket_end(struct session *session, uint64_t number)
{
    g_hash_table_remove(session->tickets, &number);
}

bool
session_has_hung_up(const struct session *session)
{
    return poll(&(struct pollfd){session->fd, POLLRDHUP}, 1, 0) > 0;
}

json_t *
sessions_describe(void)
{
    g_autoptr(json_t) by_id = json_object();
    json_t *applications = json_array();

    for (const GList *item = sessions; item; item = item->next) {
        const struct session *session = item->data;
        g_autofree char *id = g_strdup_printf("%016" PRIx64, session->application);
        json_t *application = json_object_get(by_id, id);

        if (!application && session->application != 0) {
            application =
                json_pack("{ss so sI sI}", "id", id, "name", sw_json_printable(session->name),
                          "user", (json_int_t)session->user, "group", (json_int_t)session->group);
            json_object_set_new(by_id, id, application);
            json_array_append(applications, application);
        }
        if (application)
            sw_json_set_count(application, "processes",
                              sw_json_count(application, "processes") + 1);
    }
    return applications;
}

/* As the kernel saw them when it connected. */
static bool
is_member(const struct session *session, uint64_t group)
{
    socklen_t size = NGROUPS_MAX * sizeof(gid_t);
    g_autofree gid_t *groups = g_malloc(size);

    if (session->user == 0 || group == session->group)
        return group < SW_OWN_GROUP;
    if (getsockopt(session->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof(gid_t); i++) {
        if (groups[i] == group)
            return true;
    }
    return false;
}

static bool
attach(struct call *call, GError **error)
{
    struct session *session = call->session;
    uint64_t group = call->request->number == SW_OWN_GROUP ? session->group : call->request->number;

    if (session->application != 0)
        return refuse(error, EINVAL, "it is attached already");
    if (!is_member(session, group))
        return refuse(error, EPERM, "user %" PRIu32 " is not in group %" PRIu64, session->user,
                      group);
    staged.counters.registrations += call->request->ticket == 0;

    LOCK_STAGED();
    call->reply.number = session->group = (uint32_t)group;
    call->reply.ticket = session->application =
        call->request->ticket ? call->request->ticket : sw_random_id();
    call->reply.owner = session->user;
    memcpy(session->name, call->request->name, sizeof(session->name));
    return true;
}

static bool
map(struct call *call, GError **error)
{
    uint32_t owner = (uint32_t)call->request->number;

    LOCK_STAGED();
    if (owner != call->session->user && !arena_find(owner, call->session->group))
        return refuse(error, EINVAL, "that user has nothing in memory");
    const struct arena *arena = arena_of(owner, call->session->group, error);
    if (!arena)
        return false;
    call->reply.number = arena->size;
    call->fd = arena_share(arena, owner == call->session->user);
    return call->fd >= 0 ||
           refuse(error, -call->fd, "cannot share memory: %s", g_strerror(-call->fd));
}

enum needs {
    NAME = 1,
    VERSION_NUMBER = 2,
    ARRAY = 4 | VERSION_NUMBER | NAME, /* a type and a box */
    TICKET = 8,                        /* it may issue one */
};

static bool
check(const struct call *call, unsigned needs, GError **error)
{
    const struct sw_staging_request *request = call->request;
    char cause[SW_CAUSE_SIZE];

    if (strnlen(request->name, sizeof(request->name)) > SPILLWAY_MAX_NAME ||
        ((needs & NAME) && !request->name[0]) || !memchr(request->text, 0, sizeof(request->text)) ||
        (call->session->application == 0 && request->op != SW_STAGE_ATTACH) ||
        ((needs & ARRAY) == ARRAY && !sw_type_of(request->type)))
        return refuse(error, EINVAL, "the request is malformed");
    if ((needs & VERSION_NUMBER) && request->version > SPILLWAY_MAX_INDEX)
        return refuse(error, EINVAL, "a version is at most 2^62");
    if ((needs & TICKET) && g_hash_table_size(call->session->tickets) >= MAX_TICKETS)
        return refuse(error, EMFILE, "a process can hold %d buffers and views: release some",
                      MAX_TICKETS);

    bool has_box = (needs & ARRAY) == ARRAY || request->box.dimensions > 0;
    int rc =
        has_box
            ? sw_box_check(&request->box,
                           sw_type_of(request->type) ? sw_type_of(request->type)->bytes : 1, cause)
            : 0;
    return rc == 0 || refuse(error, -rc, "%s", cause);
}

static bool
dispatch(struct call *call, GError **error)
{
    static const struct {
        call_handler *handle;
        unsigned needs;
    } operations[SW_STAGE_OP_COUNT] = {
        [SW_STAGE_ATTACH] = {attach, NAME},
        [SW_STAGE_MAP] = {map},
        [SW_STAGE_RESERVE] = {write_reserve, ARRAY | TICKET},
        [SW_STAGE_SPOOL] = {write_spool, ARRAY | TICKET},
        [SW_STAGE_PART] = {write_part},
        [SW_STAGE_COMMIT] = {write_commit, ARRAY},
        [SW_STAGE_GET] = {read_get, ARRAY | TICKET},
        [SW_STAGE_NEXT] = {read_next, NAME},
        [SW_STAGE_DESCRIBE] = {read_describe, NAME},
        [SW_STAGE_FLUSH] = {read_flush, ARRAY},
        [SW_STAGE_LIST] = {admin_list},
        [SW_STAGE_DELETE] = {admin_delete, NAME},
        [SW_STAGE_RETAIN] = {admin_retain, NAME},
        [SW_STAGE_PROTECT] = {admin_protect, NAME},
        [SW_STAGE_STATUS] = {admin_status},
        [SW_STAGE_BACKUP] = {admin_backup},
        [SW_STAGE_RESTORE] = {admin_restore},
        [SW_STAGE_COMMIT_AND_KEEP] = {write_commit_and_keep, ARRAY},
    };
    const struct sw_staging_request *request = call->request;

    if (request->protocol != SW_STAGING_PROTOCOL || request->op >= SW_STAGE_OP_COUNT)
        return refuse(error, EPROTO, "spillway-staged is older than this library: upgrade it");
    if (staged.stopping)
        return refuse(error, ENOTCONN, "spillway-staged is stopping");
    if (!check(call, operations[request->op].needs, error))
        return false;
    call->key = key_of(call->session->group, request->name);
    return operations[request->op].handle(call, error);
}

static int
send_error(int fd, int code, const char *message)
{
    struct sw_staging_reply reply = {-code, .length = strlen(message)};

    return sw_ipc_send(fd, SW_IPC_MESSAGE(&reply, sizeof(reply), message, reply.length),
                       SW_NO_DEADLINE);
}

static int
answer(struct session *session, const struct sw_staging_request *request)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    struct call call = {session, request, .payload = payload, .fd = -1};
    bool done = dispatch(&call, &error);
    SW_AUTO_FD fd = call.fd;

    if (!done)
        return send_error(session->fd, errno_of(error), error->message);
    call.reply.length = payload->len;
    struct sw_ipc_message reply =
        SW_IPC_MESSAGE(&call.reply, sizeof(call.reply), payload->data, payload->len);
    reply.passed_fd = fd < 0 ? NULL : &fd;
    return sw_ipc_send(session->fd, reply, SW_NO_DEADLINE);
}

static gpointer
serve(gpointer argument)
{
    g_autofree struct session *session = argument;
    struct sw_staging_request request;

    while (sw_ipc_receive(session->fd, &request, sizeof(request), NULL, SW_NO_DEADLINE) == 0) {
        if (request.op == SW_STAGE_END)
            ticket_end(session, request.ticket);
        else if (answer(session, &request) < 0)
            break;
    }
    g_hash_table_unref(session->tickets);
    sw_close(&session->fd);
    LOCK_STAGED();
    sessions = g_list_remove(sessions, session);
    return NULL;
}

void
session_start(int fd)
{
    static uint64_t last_number = NO_SESSION;
    struct ucred peer = {0};
    unsigned count = 0;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0) {
        close(fd);
        return;
    }
    LOCK_STAGED();
    for (const GList *item = sessions; item; item = item->next)
        count += ((const struct session *)item->data)->user == peer.uid;

    struct session *session = g_new(struct session, 1);
    *session = (struct session){
        fd, ++last_number, peer.uid, peer.gid,
        .tickets = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_ticket, NULL)};
    GThread *thread =
        count < MAX_SESSIONS_OF_USER ? g_thread_try_new("session", serve, session, NULL) : NULL;
    if (thread) {
        sessions = g_list_prepend(sessions, session);
        g_thread_unref(thread);
        return;
    }
    (void)send_error(fd, EMFILE,
                     "too many processes are attached on this node; a user can have " G_STRINGIFY(
                         MAX_SESSIONS_OF_USER));
    g_hash_table_unref(session->tickets);
    g_free(session);
    close(fd);
}
