/* Puts: into shared memory, or spooled straight to files in the volume. */
#include "daemons/staging/requests/session.h"

#include "daemons/staging/cleanup/cleanup.h"
#include "daemons/staging/index/index.h"

#include <inttypes.h>

#define MAX_PARTS 1000000

/* With broker.lock: the variable, if its metadata already allows this put from this node. */
static struct variable *
find_claimed(const struct key *key, const struct metadata *wanted)
{
    struct variable *variable = piece_table_find(key);

    return variable && metadata_match(&variable->metadata, wanted) &&
                   (variable->metadata.writer == broker.node ||
                    variable->metadata.writer == SEVERAL_WRITERS)
               ? variable
               : NULL;
}

/*
 * Checks that the put is allowed, and records this node as a writer in the volume if it is not yet
 * one. On success it returns with broker.lock held.
 */
static struct variable *
admit(const struct call *call, GError **error)
{
    struct metadata wanted = {call->session->user, call->request->type,
                              (uint32_t)call->request->box.dimensions, .writer = broker.node};
    struct metadata metadata;

    g_mutex_lock(&broker.lock);
    struct variable *variable = find_claimed(&call->key, &wanted);
    if (!variable) {
        g_mutex_unlock(&broker.lock);
        if (!session_claim_variable(call, &wanted, false, &metadata, error) ||
            !session_check_shape(call, &metadata, error))
            return NULL;
        g_mutex_lock(&broker.lock);
        variable = find_claimed(&call->key, &wanted);
    }
    uint64_t keep = variable ? variable->metadata.keep : 0;
    if (variable && call->request->version >= piece_table_oldest_kept(variable) && !broker.stopping)
        return variable;
    g_mutex_unlock(&broker.lock);

    g_autofree char *name = key_printable(&call->key);
    if (broker.stopping)
        broker_fail(error, ENOTCONN, "spillway-staged is stopping");
    else if (!variable)
        broker_fail(error, EAGAIN, "the variable was deleted and created again during the put");
    else
        broker_fail(error, ESTALE,
                    "version %" PRIu64 " of %s is older than the %" PRIu64
                    " that are kept: delete those first",
                    call->request->version, name, keep);
    return NULL;
}

/* With broker.lock, once the pieces of a put are in the piece table. */
static void
finish_put(struct version *version, const struct piece_record *record)
{
    const struct variable *variable = version->variable;
    bool is_new = version->put_elements == 0;

    version->put_elements += sw_box_elements(&record->box);
    overwritten_free_memory(&variable->key, version->number, record);
    waiters_wake(&variable->key, version->number, &record->box);
    if (is_new || (variable->metadata.keep == 1 && g_tree_nnodes(variable->versions) > 1))
        retention_apply(variable);
}

static void
give_extent(struct call *call, struct extent *extent)
{
    session_add_resource(call)->extent = extent;
    call->reply.offset = extent->offset;
    call->reply.flag = extent->writer != call->session->number;
    extent->writer = call->session->number;

    const struct variable *variable = piece_table_find(&call->key);
    if (variable && variable->metadata.keep == 0 && g_tree_nnodes(variable->versions) > 0)
        preallocation_begin(extent);
}

bool
put_reserve(struct call *call, GError **error)
{
    if (!admit(call, error))
        return false;

    struct arena *arena = arena_find_or_create(call->session->user, call->session->group, NULL);
    struct extent *extent =
        arena ? spill_allocate(arena, sw_request_bytes(call->request), call->session->number)
              : NULL;
    if (extent)
        give_extent(call, extent);
    g_mutex_unlock(&broker.lock);
    return extent || broker_fail(error, ENOMEM, "the node's staging memory is full");
}

static bool
commit_memory(struct call *call, struct resource *resource, GError **error)
{
    const struct sw_staging_request *request = call->request;
    struct arena *arena = resource->extent->arena;

    if (sw_request_bytes(request) > resource->extent->bytes)
        return broker_fail(error, EINVAL, "the box is larger than its buffer");
    struct variable *variable = admit(call, error);
    if (!variable)
        return false;

    struct piece_record record = {request->box, broker_next_timestamp(), broker.node};
    struct piece *piece = piece_table_add(variable, request->version, &record,
                                          g_steal_pointer(&resource->extent), true, false);
    if (request->op == SW_STAGE_COMMIT_AND_KEEP) {
        piece->extent->writer = NO_SESSION; /* the client has replaced its mapping of the pages */
        resource->held = g_ptr_array_new_with_free_func(piece_unref);
        g_ptr_array_add(resource->held, piece_ref(piece));
    }
    publisher_add_piece(piece);
    finish_put(piece->version, &record);

    struct extent *spare =
        request->flag ? arena_reuse(arena, sw_request_bytes(request), call->session->number) : NULL;
    if (spare)
        give_extent(call, spare);
    g_mutex_unlock(&broker.lock);
    return true;
}

bool
put_spool(struct call *call, GError **error)
{
    const struct sw_staging_request *request = call->request;

    if (sw_request_bytes(request) / broker.config.staging_piece_bytes > MAX_PARTS)
        return broker_fail(error, EFBIG, "one put can make %d files of staging-piece-size",
                           MAX_PARTS);
    const struct variable *variable = admit(call, error);
    if (!variable)
        return false;

    struct version_ref ref = {call->key, variable->metadata, request->version};
    struct piece_record whole = {request->box, broker_next_timestamp()};
    g_mutex_unlock(&broker.lock);
    struct spool *spool = spool_create(&ref, &whole, request->flag, error);
    if (!spool)
        return false;

    struct resource *resource = session_add_resource(call);
    resource->spool = spool;
    resource->is_spill = request->number != 0;
    call->reply.number = spool->parts->len;
    return true;
}

bool
put_part(struct call *call, GError **error)
{
    const struct resource *resource = session_find_resource(call, error);
    struct spool *spool = resource ? resource->spool : NULL;

    if (!spool || call->request->number != spool->begun || spool->begun == spool->parts->len)
        return resource && broker_fail(error, EINVAL, "there is no such part");

    const struct piece_record *part = record_at(spool->parts, spool->begun);
    int fd = spool_begin_part(spool, error);
    if (fd < 0)
        return false;
    call->reply.box = part->box;
    call->reply.offset = store_offset(spool->ref.metadata.type, &part->box);
    call->fd = dup(fd);
    return true;
}

static void
add_files(const struct spool *spool)
{
    const struct version_ref *ref = &spool->ref;

    LOCK_SCOPE(&broker.lock);
    struct variable *variable = piece_table_find(&ref->key);
    if (!variable || !metadata_match(&variable->metadata, &ref->metadata))
        return; /* it has been deleted meanwhile */
    for (guint i = 0; i < spool->parts->len; i++)
        publisher_add_piece(
            piece_table_add(variable, ref->version, record_at(spool->parts, i), NULL, true, true));
    finish_put(piece_table_version(&ref->key, ref->version), &spool->whole);
}

/*
 * A committed put is never undone, even if marking it durable fails, because the files that it
 * overwrites may be removed at once.
 */
static bool
commit_spool(struct call *call, const struct resource *resource, GError **error)
{
    struct spool *spool = resource->spool;

    if (spool->begun < spool->parts->len || strcmp(call->key.text, spool->ref.key.text) != 0 ||
        call->request->version != spool->ref.version)
        return broker_fail(error, EINVAL, "not all its parts have been written");
    if (!spool->is_export) {
        if (!admit(call, error))
            return false;
        g_mutex_unlock(&broker.lock);
    }
    if (!spool_commit(spool, error))
        return false;

    bool marked = resource->is_spill || store_mark_durable(&spool->ref, error);
    if (spool->is_export) {
        g_autofree char *directory = store_path(&spool->ref);
        g_autofree char *path = g_strconcat(directory, ".npy", NULL);

        g_byte_array_append(call->payload, (guint8 *)path, (guint)strlen(path));
    } else {
        add_files(spool);
        broker.counters.stored_bytes += sw_request_bytes(call->request);
    }
    return marked;
}

bool
put_commit(struct call *call, GError **error)
{
    bool keeps = call->request->op == SW_STAGE_COMMIT_AND_KEEP;
    struct resource *resource = session_find_resource(call, error);
    if (!resource)
        return false;

    bool done = resource->spool && !keeps ? commit_spool(call, resource, error)
                : resource->extent        ? commit_memory(call, resource, error)
                                          : broker_fail(error, EINVAL, "that is no buffer");
    broker.counters.puts += done;
    if (!keeps)
        session_end_resource(call->session, resource->id);
    return done;
}
