#include "daemons/staging/put.h"

#include "daemons/staging/lookup.h"
#include "daemons/staging/publisher.h"
#include "daemons/staging/retention.h"
#include "daemons/staging/spill.h"
#include "daemons/staging/variable_record.h"
#include "daemons/staging/waiters.h"

#include <inttypes.h>

#define MAX_PARTS 1000000

bool
check_shape(const struct call *call, const struct traits *traits, GError **error)
{
    const struct sw_staging_request *request = call->request;
    bool same_type = request->type == traits->type || request->op == SW_STAGE_NEXT;

    if (same_type && request->box.dimensions == traits->dimensions)
        return true;

    g_autofree char *name = key_shown(&call->key);
    if (!same_type)
        return refuse(error, EINVAL, "the type of %s is %s, not %s", name,
                      sw_type_of(traits->type)->name, sw_type_of(request->type)->name);
    return refuse(error, EINVAL, "%s has %" PRIu32 " dimensions, not %" PRIu64, name,
                  traits->dimensions, request->box.dimensions);
}

bool
check_owner(const struct call *call, const struct traits *traits, GError **error)
{
    if (traits->owner == call->session->user)
        return true;

    g_autofree char *name = key_shown(&call->key);
    return refuse(error, EPERM, "%s belongs to user %" PRIu32 ": the group can only read it", name,
                  traits->owner);
}

bool
write_claim(const struct call *call, const struct traits *offered, bool sets_keep,
            struct traits *traits, GError **error)
{
    return claim_variable(&call->key, offered, sets_keep, traits, error) &&
           check_owner(call, traits, error);
}

/* With staged.lock: the variable, if the volume has recorded this node's puts of that kind. */
static struct variable *
find_claimed(const struct key *key, const struct traits *offered)
{
    struct variable *variable = catalog_find(key);

    return variable && traits_match(&variable->traits, offered) &&
                   (variable->traits.writer == staged.node ||
                    variable->traits.writer == SEVERAL_WRITERS)
               ? variable
               : NULL;
}

/* Returns with staged.lock if it returns the variable. */
static struct variable *
admit(const struct call *call, GError **error)
{
    struct traits offered = {call->session->user, call->request->type,
                             (uint32_t)call->request->box.dimensions, .writer = staged.node};
    struct traits traits;

    g_mutex_lock(&staged.lock);
    struct variable *variable = find_claimed(&call->key, &offered);
    if (!variable) {
        g_mutex_unlock(&staged.lock);
        if (!write_claim(call, &offered, false, &traits, error) ||
            !check_shape(call, &traits, error))
            return NULL;
        g_mutex_lock(&staged.lock);
        variable = find_claimed(&call->key, &offered);
    }
    bool is_same = variable != NULL;
    traits = variable ? variable->traits : offered;
    if (is_same && call->request->version >= catalog_oldest_kept(variable) && !staged.stopping)
        return variable;
    g_mutex_unlock(&staged.lock);

    g_autofree char *name = key_shown(&call->key);
    if (!is_same || staged.stopping)
        refuse(error, staged.stopping ? ENOTCONN : EAGAIN,
               staged.stopping ? "spillway-staged is stopping"
                               : "the variable was made anew meanwhile");
    else
        refuse(error, ESTALE,
               "version %" PRIu64 " of %s is older than the %" PRIu64
               " that are kept: delete those first",
               call->request->version, name, traits.keep);
    return NULL;
}

void
supersede(const struct key *key, uint64_t version, const struct record *record)
{
    g_autoptr(GPtrArray) pieces =
        catalog_search(catalog_version(catalog_find(key), version), &record->box);

    for (guint i = 0; i < pieces->len; i++) {
        struct piece *piece = pieces->pdata[i];

        if (piece->record.stamp >= record->stamp)
            continue;
        if (!sw_box_contains(&record->box, &piece->record.box)) {
            piece->version->may_be_overlapped |= piece->is_own && record->node != staged.node;
            continue;
        }
        /* Files stay in the index until overwritten.c removes them. */
        if (!piece->is_stored)
            publish_piece_removal(piece);
        piece->is_overwritten = true;
        catalog_remove(piece);
    }
}

/* With staged.lock: follows the adding of a put's pieces to the version. */
static void
finish_put(struct version *version, const struct record *record)
{
    const struct variable *variable = version->variable;
    bool is_new = version->put_elements == 0;

    version->put_elements += sw_box_elements(&record->box);
    supersede(&variable->key, version->number, record);
    waiters_wake(&variable->key, version->number, &record->box);
    if (is_new || (variable->traits.keep == 1 && g_tree_nnodes(variable->versions) > 1))
        retention_apply(variable);
}

static void
offer(struct call *call, struct extent *extent)
{
    ticket_issue(call)->extent = extent;
    call->reply.offset = extent->offset;
    call->reply.flag = extent->writer != call->session->number;
    extent->writer = call->session->number;
}

bool
write_reserve(struct call *call, GError **error)
{
    if (!admit(call, error))
        return false;

    struct arena *arena = arena_of(call->session->user, call->session->group, NULL);
    struct extent *extent =
        arena ? room_allocate(arena, sw_request_bytes(call->request), call->session->number) : NULL;
    if (extent)
        offer(call, extent);
    g_mutex_unlock(&staged.lock);
    return extent || refuse(error, ENOMEM, "the node's staging memory is full");
}

static bool
commit_memory(struct call *call, struct ticket *ticket, GError **error)
{
    const struct sw_staging_request *request = call->request;
    struct arena *arena = ticket->extent->arena;

    if (sw_request_bytes(request) > ticket->extent->bytes)
        return refuse(error, EINVAL, "the box is larger than its buffer");
    struct variable *variable = admit(call, error);
    if (!variable)
        return false;

    struct record record = {request->box, stamp_next(), staged.node};
    struct piece *piece = catalog_add(variable, request->version, &record,
                                      g_steal_pointer(&ticket->extent), true, false);
    if (request->op == SW_STAGE_COMMIT_AND_KEEP) {
        piece->extent->writer = NO_SESSION; /* the client has mapped the pages anew */
        ticket->held = g_ptr_array_new_with_free_func(piece_unref);
        g_ptr_array_add(ticket->held, piece_ref(piece));
    }
    publish_piece(piece);
    finish_put(piece->version, &record);

    struct extent *spare =
        request->flag ? arena_reuse(arena, sw_request_bytes(request), call->session->number) : NULL;
    if (spare)
        offer(call, spare);
    g_mutex_unlock(&staged.lock);
    return true;
}

bool
write_spool(struct call *call, GError **error)
{
    const struct sw_staging_request *request = call->request;

    if (sw_request_bytes(request) / staged.config.staging_piece_bytes > MAX_PARTS)
        return refuse(error, EFBIG, "one put can make %d files of staging-piece-size", MAX_PARTS);
    const struct variable *variable = admit(call, error);
    if (!variable)
        return false;

    struct shelf shelf = {call->key, variable->traits, request->version};
    struct record whole = {request->box, stamp_next()};
    g_mutex_unlock(&staged.lock);
    struct spool *spool = spool_create(&shelf, &whole, request->flag, error);
    if (!spool)
        return false;

    struct ticket *ticket = ticket_issue(call);
    ticket->spool = spool;
    ticket->is_spill = request->number != 0;
    call->reply.number = spool->parts->len;
    return true;
}

bool
write_part(struct call *call, GError **error)
{
    const struct ticket *ticket = ticket_find(call, error);
    struct spool *spool = ticket ? ticket->spool : NULL;

    if (!spool || call->request->number != spool->begun || spool->begun == spool->parts->len)
        return ticket && refuse(error, EINVAL, "there is no such part");

    const struct record *part = spool_part(spool, spool->begun);
    int fd = spool_begin_part(spool, error);
    if (fd < 0)
        return false;
    call->reply.box = part->box;
    call->reply.offset = store_offset(spool->shelf.traits.type, &part->box);
    call->fd = dup(fd);
    return true;
}

static void
add_files(const struct spool *spool)
{
    const struct shelf *shelf = &spool->shelf;

    LOCK_STAGED();
    struct variable *variable = catalog_find(&shelf->key);
    if (!variable || !traits_match(&variable->traits, &shelf->traits))
        return; /* it has been deleted meanwhile */
    for (guint i = 0; i < spool->parts->len; i++)
        publish_piece(
            catalog_add(variable, shelf->version, spool_part(spool, i), NULL, true, true));
    finish_put(catalog_version(variable, shelf->version), &spool->whole);
}

/* A committed put is never taken back, since the files that it overwrites may go at once. */
static bool
commit_spool(struct call *call, const struct ticket *ticket, GError **error)
{
    struct spool *spool = ticket->spool;

    if (spool->begun < spool->parts->len || strcmp(call->key.text, spool->shelf.key.text) != 0 ||
        call->request->version != spool->shelf.version)
        return refuse(error, EINVAL, "not all its parts have been written");
    if (!spool->is_export) {
        if (!admit(call, error))
            return false;
        g_mutex_unlock(&staged.lock);
    }
    if (!spool_commit(spool, error))
        return false;

    bool marked = ticket->is_spill || store_mark_durable(&spool->shelf, error);
    if (spool->is_export) {
        g_autofree char *directory = store_path(&spool->shelf);
        g_autofree char *path = g_strconcat(directory, ".npy", NULL);

        g_byte_array_append(call->payload, (guint8 *)path, (guint)strlen(path));
    } else {
        add_files(spool);
        staged.counters.stored_bytes += sw_request_bytes(call->request);
    }
    return marked;
}

bool
write_commit(struct call *call, GError **error)
{
    struct ticket *ticket = ticket_find(call, error);
    if (!ticket)
        return false;

    bool done = ticket->spool    ? commit_spool(call, ticket, error)
                : ticket->extent ? commit_memory(call, ticket, error)
                                 : refuse(error, EINVAL, "that is no buffer");
    staged.counters.puts += done;
    ticket_end(call->session, ticket->number);
    return done;
}

bool
write_commit_and_keep(struct call *call, GError **error)
{
    struct ticket *ticket = ticket_find(call, error);
    if (!ticket)
        return false;

    bool done = ticket->extent ? commit_memory(call, ticket, error)
                               : refuse(error, EINVAL, "that is no buffer");
    staged.counters.puts += done;
    return done;
}
