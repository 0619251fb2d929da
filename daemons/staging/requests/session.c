#include "daemons/staging/requests/session.h"

#include "daemons/staging/search/search.h"
#include "lib/common/hex.h"
#include "lib/common/ipc.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>

#define MAX_SESSIONS_OF_USER 4096
#define MAX_RESOURCES 65536

static GList *sessions; /* under broker.lock */

static void
free_resource(gpointer item)
{
    g_autofree struct resource *resource = item;

    spool_destroy(resource->spool);
    LOCK_SCOPE(&broker.lock);
    if (resource->extent)
        arena_free(resource->extent);
    if (resource->held)
        g_ptr_array_unref(resource->held);
}

struct resource *
session_add_resource(struct call *call)
{
    struct resource *resource = g_new0(struct resource, 1);

    call->reply.id = resource->id = ++call->session->last_resource_id;
    g_hash_table_add(call->session->resources, resource);
    return resource;
}

struct resource *
session_find_resource(const struct call *call, GError **error)
{
    struct resource *resource = g_hash_table_lookup(call->session->resources, &call->request->id);

    if (!resource)
        broker_fail(error, EINVAL, "there is no such buffer");
    return resource;
}

void
session_end_resource(struct session *session, uint64_t id)
{
    g_hash_table_remove(session->resources, &id);
}

bool
session_check_owner(const struct call *call, const struct metadata *metadata, GError **error)
{
    if (metadata->owner == call->session->user)
        return true;

    g_autofree char *name = key_printable(&call->key);
    return broker_fail(error, EPERM, "%s belongs to user %" PRIu32 ": the group can only read it",
                       name, metadata->owner);
}

bool
session_check_shape(const struct call *call, const struct metadata *metadata, GError **error)
{
    const struct sw_staging_request *request = call->request;
    bool same_type = request->type == metadata->type || request->op == SW_STAGE_NEXT;

    if (same_type && request->box.dimensions == metadata->dimensions)
        return true;

    g_autofree char *name = key_printable(&call->key);
    if (!same_type)
        return broker_fail(error, EINVAL, "the type of %s is %s, not %s", name,
                           sw_type_of(metadata->type)->name, sw_type_of(request->type)->name);
    return broker_fail(error, EINVAL, "%s has %" PRIu32 " dimensions, not %" PRIu64, name,
                       metadata->dimensions, request->box.dimensions);
}

bool
session_claim_variable(const struct call *call, const struct metadata *wanted, bool sets_keep,
                       struct metadata *metadata, GError **error)
{
    return lookup_claim_variable(&call->key, wanted, sets_keep, metadata, error) &&
           session_check_owner(call, metadata, error);
}

bool
session_has_hung_up(const struct session *session)
{
    return poll(&(struct pollfd){session->fd, POLLRDHUP}, 1, 0) > 0;
}

json_t *
session_describe_all(void)
{
    g_autoptr(json_t) by_id = json_object();
    json_t *applications = json_array();

    for (const GList *item = sessions; item; item = item->next) {
        const struct session *session = item->data;
        struct sw_id_text id = sw_id_text(session->application);
        json_t *application = json_object_get(by_id, id.text);

        if (!application && session->application != 0) {
            application =
                json_pack("{ss so sI sI}", "id", id.text, "name", sw_json_printable(session->name),
                          "user", (json_int_t)session->user, "group", (json_int_t)session->group);
            json_object_set_new(by_id, id.text, application);
            json_array_append(applications, application);
        }
        if (application)
            sw_json_set_count(application, "processes",
                              sw_json_count(application, "processes") + 1);
    }
    return applications;
}

/* By the groups that the client had when it connected. Root is in every group. */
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
        return broker_fail(error, EINVAL, "it is attached already");
    if (!is_member(session, group))
        return broker_fail(error, EPERM, "user %" PRIu32 " is not in group %" PRIu64, session->user,
                           group);
    broker.counters.registrations += call->request->id == 0;

    LOCK_SCOPE(&broker.lock);
    call->reply.number = session->group = (uint32_t)group;
    call->reply.id = session->application = call->request->id ? call->request->id : sw_random_id();
    call->reply.owner = session->user;
    memcpy(session->name, call->request->name, sizeof(session->name));
    return true;
}

static bool
map(struct call *call, GError **error)
{
    uint32_t owner = (uint32_t)call->request->number;

    LOCK_SCOPE(&broker.lock);
    if (owner != call->session->user && !arena_find(owner, call->session->group))
        return broker_fail(error, EINVAL, "that user has nothing in memory");
    const struct arena *arena = arena_find_or_create(owner, call->session->group, error);
    if (!arena)
        return false;
    call->reply.number = arena->size;
    call->fd = arena_share(arena, owner == call->session->user);
    return call->fd >= 0 ||
           broker_fail(error, -call->fd, "cannot share memory: %s", g_strerror(-call->fd));
}

/* What a request must have, besides an attached session. */
enum needs {
    NAME = 1,
    VERSION_NUMBER = 2,
    ARRAY = 4 | VERSION_NUMBER | NAME, /* a type and a box */
    RESOURCE = 8,                      /* the session is below MAX_RESOURCES, as this adds one */
    ROOT = 16,
};

static bool
check_request(const struct call *call, unsigned needs, GError **error)
{
    const struct sw_staging_request *request = call->request;
    char cause[SW_CAUSE_SIZE];

    if (strnlen(request->name, sizeof(request->name)) > SPILLWAY_MAX_NAME ||
        ((needs & NAME) && !request->name[0]) || !memchr(request->text, 0, sizeof(request->text)) ||
        (call->session->application == 0 && request->op != SW_STAGE_ATTACH) ||
        ((needs & ARRAY) == ARRAY && !sw_type_of(request->type)))
        return broker_fail(error, EINVAL, "the request is malformed");
    if ((needs & ROOT) && call->session->user != 0)
        return broker_fail(error, EPERM, "only root can do this");
    if ((needs & VERSION_NUMBER) && request->version > SPILLWAY_MAX_INDEX)
        return broker_fail(error, EINVAL, "a version is at most 2^62");
    if ((needs & RESOURCE) && g_hash_table_size(call->session->resources) >= MAX_RESOURCES)
        return broker_fail(error, EMFILE, "a process can hold %d buffers and views: release some",
                           MAX_RESOURCES);

    bool has_box = (needs & ARRAY) == ARRAY || request->box.dimensions > 0;
    int rc =
        has_box
            ? sw_box_check(&request->box,
                           sw_type_of(request->type) ? sw_type_of(request->type)->bytes : 1, cause)
            : 0;
    return rc == 0 || broker_fail(error, -rc, "%s", cause);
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
        [SW_STAGE_RESERVE] = {put_reserve, ARRAY | RESOURCE},
        [SW_STAGE_SPOOL] = {put_spool, ARRAY | RESOURCE},
        [SW_STAGE_PART] = {put_part},
        [SW_STAGE_COMMIT] = {put_commit, ARRAY},
        [SW_STAGE_GET] = {get_box, ARRAY | RESOURCE},
        [SW_STAGE_NEXT] = {get_next_version, NAME},
        [SW_STAGE_DESCRIBE] = {get_description, NAME},
        [SW_STAGE_FLUSH] = {get_flush, ARRAY},
        [SW_STAGE_LIST] = {admin_list},
        [SW_STAGE_DELETE] = {admin_delete, NAME},
        [SW_STAGE_RETAIN] = {admin_retain, NAME},
        [SW_STAGE_PROTECT] = {admin_protect, NAME},
        [SW_STAGE_STATUS] = {admin_status},
        [SW_STAGE_BACKUP] = {admin_backup, ROOT},
        [SW_STAGE_RESTORE] = {admin_restore, ROOT},
        [SW_STAGE_COMMIT_AND_KEEP] = {put_commit, ARRAY},
    };
    const struct sw_staging_request *request = call->request;

    if (request->protocol != SW_STAGING_PROTOCOL || request->op >= SW_STAGE_OP_COUNT)
        return broker_fail(error, EPROTO, "spillway-staged is older than this library: upgrade it");
    if (broker.stopping)
        return broker_fail(error, ENOTCONN, "spillway-staged is stopping");
    if (!check_request(call, operations[request->op].needs, error))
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
        return send_error(session->fd, broker_errno(error), error->message);
    call.reply.length = payload->len;
    struct sw_ipc_message reply =
        SW_IPC_MESSAGE(&call.reply, sizeof(call.reply), payload->data, payload->len);
    reply.passed_fd = fd < 0 ? NULL : &fd;
    return sw_ipc_send(session->fd, reply, SW_NO_DEADLINE);
}

/* Fails if the user has too many sessions. */
static bool
register_session(struct session *session)
{
    static uint64_t last_number = NO_SESSION;
    unsigned count = 0;

    LOCK_SCOPE(&broker.lock);
    for (const GList *item = sessions; item; item = item->next)
        count += ((const struct session *)item->data)->user == session->user;
    if (count >= MAX_SESSIONS_OF_USER)
        return false;
    session->number = ++last_number;
    sessions = g_list_prepend(sessions, session);
    return true;
}

void
session_serve(int fd, void *unused)
{
    struct sw_staging_request request;
    struct ucred peer = {0};

    if (sw_ipc_peer(fd, &peer) < 0)
        return;
    struct session session = {fd, .user = peer.uid, .group = peer.gid};
    if (!register_session(&session)) {
        (void)send_error(
            fd, EMFILE,
            "too many processes are attached on this node; a user can have " G_STRINGIFY(
                MAX_SESSIONS_OF_USER));
        return;
    }

    session.resources = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_resource, NULL);
    while (sw_ipc_receive(fd, &request, sizeof(request), NULL, SW_NO_DEADLINE) == 0) {
        if (request.op == SW_STAGE_END)
            session_end_resource(&session, request.id);
        else if (answer(&session, &request) < 0)
            break;
    }
    g_hash_table_unref(session.resources);
    LOCK_SCOPE(&broker.lock);
    sessions = g_list_remove(sessions, &session);
}
