#include "daemons/staging/memory/memory.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/volume/volume.h"
#include "lib/program/foreach.h"

#define WORKERS 4

static GCond spill_ended;

struct gather_context {
    const struct extent *extent;
    char *buffer;
};

/*
 * Reads through the descriptor and not a mapping: the owner of the memory can truncate it, which
 * would kill the broker with SIGBUS.
 */
static int
gather_run(uint64_t to_offset, uint64_t from_offset, uint64_t bytes, void *context)
{
    const struct gather_context *gather_context = context;

    return sw_read_padded(gather_context->extent->arena->fd, gather_context->buffer + to_offset,
                          bytes, gather_context->extent->offset + from_offset);
}

static bool
write_next_part(struct spool *spool, const struct piece *piece, GError **error)
{
    const struct spillway_box *box = &record_at(spool->parts, spool->begun)->box;
    uint32_t type = spool->ref.metadata.type;
    size_t bytes = sw_box_bytes(box, type);
    g_autofree char *buffer = g_malloc(bytes);
    int fd = spool_begin_part(spool, error);
    if (fd < 0)
        return false;

    int rc = sw_box_each_run(box, &piece->record.box, box, sw_type_of(type)->bytes, gather_run,
                             &(struct gather_context){piece->extent, buffer});
    rc = rc < 0 ? rc : sw_write_all(fd, buffer, bytes, store_offset(type, box));
    if (rc < 0)
        return store_fail(error, rc, "write a file");
    broker.counters.stored_bytes += bytes;
    return true;
}

/*
 * If the piece was deleted during the spill, its files are dropped. If it was overwritten they are
 * kept, because older files that they replace may already have been removed.
 */
static void
publish_parts(struct spool *spool, const struct piece *piece)
{
    spool->is_kept = piece->version || piece->is_overwritten;
    for (guint i = 0; spool->is_kept && i < spool->parts->len; i++) {
        if (piece->version)
            piece_table_add(piece->version->variable, spool->ref.version,
                            record_at(spool->parts, i), NULL, true, true);
        publisher_add(&spool->ref, record_at(spool->parts, i));
    }
    publisher_remove(&spool->ref.key, spool->ref.version, &piece->record);
}

bool
spill_piece(struct piece *piece, GError **error)
{
    while (piece->is_spilling)
        g_cond_wait(&spill_ended, &broker.lock);
    if (piece->is_stored || !piece->version)
        return true;

    struct version_ref ref = piece_table_ref(piece->version);
    g_autoptr(GError) failure = NULL;
    piece->is_spilling = true;
    g_mutex_unlock(&broker.lock);
    struct spool *spool = spool_create(&ref, &piece->record, false, &failure);
    bool written = spool != NULL;
    while (written && spool->begun < spool->parts->len)
        written = write_next_part(spool, piece, &failure);
    written = written && spool_commit(spool, &failure);

    g_mutex_lock(&broker.lock);
    piece->is_stored = written;
    if (written)
        publish_parts(spool, piece);
    g_mutex_unlock(&broker.lock);
    spool_destroy(spool);

    g_mutex_lock(&broker.lock);
    piece->is_spilling = false;
    g_cond_broadcast(&spill_ended);
    if (written || !piece->version)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static void
spill_queued(gpointer piece, gpointer unused)
{
    g_autoptr(GError) error = NULL;

    LOCK_SCOPE(&broker.lock);
    if (!spill_piece(piece, &error))
        g_warning("cannot spill a piece that another node has asked for: %s", error->message);
    piece_unref(piece);
}

bool
spill_in_background(const struct key *key, uint64_t version, const struct piece_record *record)
{
    static GThreadPool *pool;
    g_autoptr(GPtrArray) pieces =
        piece_table_search(piece_table_version(key, version), &record->box);

    if (!pool)
        pool = g_thread_pool_new(spill_queued, NULL, WORKERS, FALSE, NULL);
    SW_FOREACH_POINTER (struct piece, piece, pieces) {
        if (piece->record.timestamp == record->timestamp && !piece->is_stored) {
            if (!piece->is_spilling)
                g_thread_pool_push(pool, piece_ref(piece), NULL);
            return true;
        }
    }
    return false;
}

bool
spill_all(uint64_t *count, GError **error)
{
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(piece_unref);
    const GQueue *queues[] = {&piece_table_unread, &piece_table_read};
    bool stored = true;

    for (size_t i = 0; i < SW_COUNT(queues); i++) {
        for (const GList *link = queues[i]->head; link; link = link->next) {
            if (!((const struct piece *)link->data)->is_stored)
                g_ptr_array_add(pieces, piece_ref(link->data));
        }
    }
    *count = pieces->len;
    for (guint i = 0; i < pieces->len; i++)
        stored = spill_piece(pieces->pdata[i], stored ? error : NULL) && stored;
    return stored;
}

/* It marks the second newest version too, as the newest may still be incomplete. */
bool
spill_mark_durable(GError **error)
{
    g_autoptr(GArray) refs = g_array_new(FALSE, FALSE, sizeof(struct version_ref));
    g_autoptr(GList) variables = piece_table_variables();
    bool marked = true;

    for (const GList *item = variables; item; item = item->next) {
        const struct variable *variable = item->data;
        GTreeNode *node = g_tree_node_last(variable->versions);

        for (int i = 0; node && i < 2; i++, node = g_tree_node_previous(node)) {
            struct version_ref ref = piece_table_ref(g_tree_node_key(node));
            g_array_append_val(refs, ref);
        }
    }
    g_mutex_unlock(&broker.lock);
    for (guint i = 0; marked && i < refs->len; i++)
        marked = store_mark_durable(&g_array_index(refs, struct version_ref, i), error);
    g_mutex_lock(&broker.lock);
    return marked;
}

/*
 * Prefers a piece that only the table references, as evicting that frees its memory. Otherwise it
 * returns one that is being spilled, whose extra reference will soon go.
 */
static struct piece *
choose_victim(bool unread_too)
{
    const GQueue *queues[] = {&piece_table_read, &piece_table_unread};
    struct piece *spilling = NULL;

    for (size_t i = 0; i < (unread_too ? 2U : 1U); i++) {
        for (const GList *link = queues[i]->head; link; link = link->next) {
            struct piece *piece = link->data;

            if (piece->references == 1)
                return piece;
            spilling = piece->is_spilling ? piece : spilling;
        }
    }
    return spilling;
}

static bool
evict(struct piece *piece)
{
    g_autoptr(GError) error = NULL;
    bool stored = spill_piece(piece_ref(piece), &error);

    if (stored && piece->version)
        piece_table_remove(piece);
    piece_unref(piece);
    return stored;
}

struct extent *
spill_allocate(struct arena *arena, uint64_t bytes, uint64_t writer)
{
    struct extent *extent = NULL;
    struct piece *victim;

    if (arena_size_class(bytes) > broker.config.staging_memory_bytes)
        return NULL;
    preallocation_await(arena, bytes, writer);
    while (!(extent = arena_allocate(arena, bytes, writer))) {
        if (!(victim = choose_victim(writer != NO_SESSION)) || !evict(victim))
            return NULL;
    }
    if (extent->writer != 0)
        return extent;

    g_mutex_unlock(&broker.lock);
    int rc = arena_allocate_pages(extent);
    g_mutex_lock(&broker.lock);
    if (rc == 0)
        extent->writer = NO_SESSION;
    else
        arena_free(g_steal_pointer(&extent));
    return extent;
}

struct extent *
spill_allocate_copy(const struct version_ref *ref, const struct spillway_box *box)
{
    struct arena *arena =
        piece_table_find(&ref->key)
            ? arena_find_or_create(ref->metadata.owner, key_group(&ref->key), NULL)
            : NULL;

    return arena ? spill_allocate(arena, sw_box_bytes(box, ref->metadata.type), NO_SESSION) : NULL;
}

bool
spill_add_copy(const struct version_ref *ref, const struct piece_record *record,
               struct extent *extent, bool is_whole)
{
    struct variable *variable = piece_table_find(&ref->key);
    bool is_wanted = is_whole && variable && metadata_match(&variable->metadata, &ref->metadata);

    if (is_wanted)
        piece_table_add(variable, ref->version, record, extent, false, true);
    else
        arena_free(extent);
    return is_wanted;
}
