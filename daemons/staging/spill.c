#include "daemons/staging/spill.h"

#include "daemons/staging/directories.h"
#include "daemons/staging/publisher.h"
#include "daemons/staging/spool.h"
#include "lib/staging/npy.h"

#include <fcntl.h>

static GCond store_ended;

struct gathering {
    const struct extent *extent;
    char *buffer;
};

/* Not through a mapping: the memory's owner can truncate it, and so would bring SIGBUS on the
 * daemon. */
static int
gather_run(uint64_t to_offset, uint64_t from_offset, uint64_t bytes, void *context)
{
    const struct gathering *gathering = context;

    return sw_read_padded(gathering->extent->arena->fd, gathering->buffer + to_offset, bytes,
                          gathering->extent->offset + from_offset);
}

static bool
write_next_part(struct spool *spool, const struct piece *piece, GError **error)
{
    const struct spillway_box *box = &spool_part(spool, spool->begun)->box;
    uint32_t type = spool->shelf.traits.type;
    size_t bytes = sw_box_elements(box) * sw_type_of(type)->bytes;
    g_autofree char *buffer = g_malloc(bytes);
    int fd = spool_begin_part(spool, error);
    if (fd < 0)
        return false;

    int rc = sw_box_each_run(box, &piece->record.box, box, sw_type_of(type)->bytes, gather_run,
                             &(struct gathering){piece->extent, buffer});
    rc = rc < 0 ? rc : sw_write_all(fd, buffer, bytes, store_offset(type, box));
    if (rc < 0)
        return refuse_store(error, rc, "write a file");
    staged.counters.stored_bytes += bytes;
    return true;
}

static bool
write_parts(struct spool *spool, const struct piece *piece, GError **error)
{
    while (spool->begun < spool->parts->len) {
        if (!write_next_part(spool, piece, error))
            return false;
    }
    return spool_commit(spool, error);
}

/* The files of a piece that was overwritten meanwhile stay for now: older ones may be gone already.
 */
static void
publish_parts(struct spool *spool, const struct piece *piece)
{
    spool->is_kept = piece->version || piece->is_overwritten;
    for (guint i = 0; spool->is_kept && i < spool->parts->len; i++) {
        if (piece->version)
            catalog_add(piece->version->variable, spool->shelf.version, spool_part(spool, i), NULL,
                        true, true);
        publish_record(&spool->shelf, spool_part(spool, i));
    }
    publish_removal(&spool->shelf.key, spool->shelf.version, &piece->record);
}

bool
room_store(struct piece *piece, GError **error)
{
    while (piece->is_storing)
        g_cond_wait(&store_ended, &staged.lock);
    if (piece->is_stored || !piece->version)
        return true;

    struct shelf shelf = {piece->version->variable->key, piece->version->variable->traits,
                          piece->version->number};
    g_autoptr(GError) failure = NULL;
    piece->is_storing = true;
    g_mutex_unlock(&staged.lock);
    struct spool *spool = spool_create(&shelf, &piece->record, false, &failure);
    bool written = spool && write_parts(spool, piece, &failure);

    g_mutex_lock(&staged.lock);
    piece->is_stored = written;
    if (written)
        publish_parts(spool, piece);
    g_mutex_unlock(&staged.lock);
    spool_destroy(spool);

    g_mutex_lock(&staged.lock);
    piece->is_storing = false;
    g_cond_broadcast(&store_ended);
    if (written || !piece->version)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool
room_store_all(uint64_t *count, GError **error)
{
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(piece_unref);
    const GQueue *queues[] = {&catalog_unread, &catalog_read};
    bool stored = true;

    for (size_t i = 0; i < SW_COUNT(queues); i++) {
        for (const GList *link = queues[i]->head; link; link = link->next) {
            if (!((const struct piece *)link->data)->is_stored)
                g_ptr_array_add(pieces, piece_ref(link->data));
        }
    }
    *count = pieces->len;
    for (guint i = 0; i < pieces->len; i++)
        stored = room_store(pieces->pdata[i], stored ? error : NULL) && stored;
    return stored;
}

/* The one before the newest too, as the newest may still be getting pieces. */
bool
room_mark_durable(GError **error)
{
    g_autoptr(GArray) shelves = g_array_new(FALSE, FALSE, sizeof(struct shelf));
    g_autoptr(GList) variables = catalog_variables();
    bool marked = true;

    for (const GList *item = variables; item; item = item->next) {
        const struct variable *variable = item->data;
        GTreeNode *node = g_tree_node_last(variable->versions);

        for (int i = 0; node && i < 2; i++, node = g_tree_node_previous(node)) {
            struct shelf shelf = {variable->key, variable->traits,
                                  *(const uint64_t *)g_tree_node_key(node)};
            g_array_append_val(shelves, shelf);
        }
    }
    g_mutex_unlock(&staged.lock);
    for (guint i = 0; marked && i < shelves->len; i++)
        marked = store_mark_durable(&g_array_index(shelves, struct shelf, i), error);
    g_mutex_lock(&staged.lock);
    return marked;
}

/* One that nobody holds would free its memory. Failing that, one that is being stored soon may. */
static struct piece *
least_needed(bool unread_too)
{
    const GQueue *queues[] = {&catalog_read, &catalog_unread};
    struct piece *storing = NULL;

    for (size_t i = 0; i < (unread_too ? 2U : 1U); i++) {
        for (const GList *link = queues[i]->head; link; link = link->next) {
            struct piece *piece = link->data;

            if (piece->references == 1)
                return piece;
            storing = piece->is_storing ? piece : storing;
        }
    }
    return storing;
}

static bool
evict(struct piece *piece)
{
    g_autoptr(GError) error = NULL;
    bool stored = room_store(piece_ref(piece), &error);

    if (stored && piece->version)
        catalog_remove(piece);
    piece_unref(piece);
    return stored;
}

struct extent *
room_allocate(struct arena *arena, uint64_t bytes, uint64_t writer)
{
    struct extent *extent = NULL;
    struct piece *victim;

    if (arena_size_class(bytes) > staged.config.staging_memory_bytes)
        return NULL;
    while (!(extent = arena_take(arena, bytes, writer))) {
        if (!(victim = least_needed(writer != NO_SESSION)) || !evict(victim))
            return NULL;
    }
    if (extent->writer != 0)
        return extent;

    g_mutex_unlock(&staged.lock);
    int rc = arena_furnish(extent);
    g_mutex_lock(&staged.lock);
    if (rc == 0)
        extent->writer = NO_SESSION;
    else
        arena_give(g_steal_pointer(&extent));
    return extent;
}

static bool
read_file(const struct shelf *shelf, const struct record *record, const struct extent *extent,
          uint64_t bytes)
{
    g_autofree char *directory = store_path(shelf);
    g_autofree char *path =
        g_build_filename(directory, sw_piece_name(record->stamp, &record->box).text, NULL);
    g_autofree char *buffer = g_malloc(bytes);
    uint64_t offset = store_offset(shelf->traits.type, &record->box);
    SW_AUTO_FD fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size == offset + bytes &&
           sw_read_padded(fd, buffer, bytes, offset) == 0 &&
           sw_write_all(extent->arena->fd, buffer, bytes, extent->offset) == 0;
}

void
room_load(const struct shelf *shelf, const struct record *record)
{
    uint64_t bytes = sw_box_elements(&record->box) * sw_type_of(shelf->traits.type)->bytes;
    const struct variable *known = catalog_find(&shelf->key);
    struct arena *arena =
        known ? arena_of(shelf->traits.owner, key_group(&shelf->key), NULL) : NULL;
    struct extent *extent = arena ? room_allocate(arena, bytes, NO_SESSION) : NULL;
    if (!extent)
        return;

    g_mutex_unlock(&staged.lock);
    bool loaded = read_file(shelf, record, extent, bytes);
    g_mutex_lock(&staged.lock);

    struct variable *variable = catalog_find(&shelf->key);
    if (loaded && variable && variable->traits.owner == shelf->traits.owner) {
        catalog_add(variable, shelf->version, record, extent, false, true);
        staged.counters.prefetched_bytes += bytes;
    } else {
        arena_give(extent);
    }
}
