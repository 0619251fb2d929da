#include "daemons/staged/writing.h"

#include "daemons/staged/finding.h"
#include "daemons/staged/publisher.h"
#include "daemons/staged/room.h"
#include "daemons/staged/waiting.h"

#include <inttypes.h>

#define MAX_PARTS 1000000

struct spool {
    struct shelf shelf;
    struct record whole;
    GArray *parts; /* of struct record */
    guint begun;
    int directory_fd;
    int part_fd; /* of the last that was begun, until it is sealed */
    bool is_export;
};

/* With staged.lock. */
static uint64_t
next_stamp(void)
{
    static uint64_t last;

    return last = sw_max(sw_unix_ns(), last + 1);
}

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
write_claim(const struct call *call, struct traits *traits, GError **error)
{
    struct traits offered = {call->session->user, call->request->type,
                             (uint32_t)call->request->box.dimensions};

    if (!sw_type_of(offered.type) || offered.dimensions == 0)
        offered = (struct traits){offered.owner};
    (void)find_variable(&call->key, &offered, traits);
    if (traits->owner == call->session->user)
        return true;

    g_autofree char *name = key_shown(&call->key);
    return refuse(error, EPERM, "%s belongs to user %" PRIu32 ": the group can only read it", name,
                  traits->owner);
}

/* Returns with staged.lock if it returns the variable. */
static struct variable *
admit(const struct call *call, GError **error)
{
    struct traits traits;

    if (!write_claim(call, &traits, error) || !check_shape(call, &traits, error))
        return NULL;
    g_mutex_lock(&staged.lock);
    struct variable *variable = catalog_declare(&call->key, &traits);
    bool is_same = variable->traits.owner == traits.owner && variable->traits.type == traits.type &&
                   variable->traits.dimensions == traits.dimensions;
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
        bool is_file = !piece->extent;

        if (piece->record.stamp >= record->stamp ||
            !sw_box_contains(&record->box, &piece->record.box))
            continue;
        /* Only a durable piece takes a file away. Otherwise that stays until its version goes. */
        if (piece->is_own && (is_file ? record->node == 0 : !piece->is_stored))
            publish_removal(key, version, &piece->record, is_file);
        catalog_remove(piece);
    }
}

void
apply_retention(const struct variable *variable)
{
    uint64_t oldest = catalog_oldest_kept(variable);

    if (variable->traits.keep != 0)
        publish_retention(variable);
    if (oldest > 0)
        catalog_forget(&variable->key, 0, oldest - 1, UINT64_MAX);
}

/* With staged.lock. Takes the extent. */
static void
add_piece(struct variable *variable, uint64_t version, const struct record *record,
          struct extent *extent)
{
    bool is_new = !catalog_version(variable, version);

    publish_piece(catalog_add(variable, version, record, extent, true, !extent));
    supersede(&variable->key, version, record);
    waiters_wake(&variable->key, version, &record->box);
    if (is_new)
        apply_retention(variable);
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

    add_piece(variable, request->version, &(struct record){request->box, next_stamp(), staged.node},
              g_steal_pointer(&ticket->extent));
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

    struct spool spool = {{call->key, variable->traits, request->version},
                          {request->box, next_stamp()},
                          .part_fd = -1,
                          .is_export = request->flag};
    g_mutex_unlock(&staged.lock);
    spool.directory_fd = store_open(&spool.shelf, error);
    if (spool.directory_fd < 0)
        return false;
    spool.parts =
        spool.is_export
            ? g_array_append_val(g_array_new(FALSE, FALSE, sizeof(struct record)), spool.whole)
            : room_parts(&spool.whole, request->type);
    call->reply.number = spool.parts->len;
    ticket_issue(call)->spool = g_memdup2(&spool, sizeof(spool));
    return true;
}

static const struct record *
part_of(const struct spool *spool, guint index)
{
    return &g_array_index(spool->parts, struct record, index);
}

static bool
seal_part(struct spool *spool, GError **error)
{
    if (spool->part_fd >= 0 &&
        !store_seal(&spool->shelf, spool->part_fd, &part_of(spool, spool->begun - 1)->box, error))
        return false;
    sw_close(&spool->part_fd);
    return true;
}

bool
write_part(struct call *call, GError **error)
{
    const struct ticket *ticket = ticket_find(call, error);
    struct spool *spool = ticket ? ticket->spool : NULL;

    if (!spool || call->request->number != spool->begun || spool->begun == spool->parts->len)
        return ticket && refuse(error, EINVAL, "there is no such part");
    if (!seal_part(spool, error))
        return false;

    const struct record *part = part_of(spool, spool->begun);
    spool->part_fd = store_create(&spool->shelf, spool->directory_fd, part, error);
    if (spool->part_fd < 0) {
        store_unlink(spool->directory_fd, part);
        return false;
    }
    spool->begun++;
    call->reply.box = part->box;
    call->reply.offset = store_offset(spool->shelf.traits.type, &part->box);
    call->fd = dup(spool->part_fd);
    return true;
}

static bool
commit_spool(struct call *call, struct spool *spool, GError **error)
{
    if (spool->begun < spool->parts->len || strcmp(call->key.text, spool->shelf.key.text) != 0 ||
        call->request->version != spool->shelf.version)
        return refuse(error, EINVAL, "not all its parts have been written");
    if (!seal_part(spool, error))
        return false;
    if (spool->is_export) {
        g_autofree char *path =
            store_export(&spool->shelf, spool->directory_fd, &spool->whole, error);
        return path && g_byte_array_append(call->payload, (guint8 *)path, (guint)strlen(path));
    }

    struct variable *variable = admit(call, error);
    if (!variable)
        return false;
    for (guint i = 0; i < spool->parts->len; i++)
        add_piece(variable, spool->shelf.version, part_of(spool, i), NULL);
    supersede(&call->key, spool->shelf.version, &spool->whole);
    g_mutex_unlock(&staged.lock);
    staged.counters.stored_bytes += sw_request_bytes(call->request);
    spool->begun = 0; /* the files are no longer its own */
    return true;
}

bool
write_commit(struct call *call, GError **error)
{
    struct ticket *ticket = ticket_find(call, error);
    if (!ticket)
        return false;

    bool done = ticket->spool    ? commit_spool(call, ticket->spool, error)
                : ticket->extent ? commit_memory(call, ticket, error)
                                 : refuse(error, EINVAL, "that is no buffer");
    staged.counters.puts += done;
    ticket_end(call->session, ticket->number);
    return done;
}

void
spool_abandon(struct spool *spool)
{
    if (!spool)
        return;
    sw_close(&spool->part_fd);
    for (guint i = 0; i < spool->begun; i++)
        store_unlink(spool->directory_fd, part_of(spool, i));
    sw_close(&spool->directory_fd);
    g_array_unref(spool->parts);
    g_free(spool);
}
