#include "daemons/staged/room.h"

#include "daemons/staged/directories.h"
#include "daemons/staged/publisher.h"
#include "lib/staging/npy.h"

#include <fcntl.h>

#define LOADER 1 /* as an extent's writer: no session has that number */

static GCond store_ended;

static int
add_part(const struct spillway_box *box, void *parts)
{
    g_array_append_vals(parts, &(struct record){*box}, 1);
    return 0;
}

GArray *
room_parts(const struct record *record, uint32_t type)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct record));

    (void)sw_box_each_part(
        &record->box, staged.config.staging_piece_bytes / sw_type_of(type)->bytes, add_part, parts);
    for (guint i = 0; i < parts->len; i++)
        g_array_index(parts, struct record, i).stamp = record->stamp;
    return parts;
}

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
write_file(const struct shelf *shelf, int directory_fd, const struct piece *piece,
           const struct record *part, GError **error)
{
    size_t element_bytes = sw_type_of(shelf->traits.type)->bytes;
    size_t bytes = sw_box_elements(&part->box) * element_bytes;
    g_autofree char *buffer = g_malloc(bytes);
    SW_AUTO_FD fd = store_create(shelf, directory_fd, part, error);
    if (fd < 0)
        return false;

    int rc = sw_box_each_run(&part->box, &piece->record.box, &part->box, element_bytes, gather_run,
                             &(struct gathering){piece->extent, buffer});
    rc =
        rc < 0 ? rc : sw_write_all(fd, buffer, bytes, store_offset(shelf->traits.type, &part->box));
    if (rc < 0)
        return refuse_store(error, rc, "write a file");
    staged.counters.stored_bytes += bytes;
    return store_seal(shelf, fd, &part->box, error);
}

static bool
write_files(const struct shelf *shelf, const struct piece *piece, const GArray *parts,
            GError **error)
{
    SW_AUTO_FD directory_fd = store_open(shelf, error);
    guint done = 0;

    while (
        directory_fd >= 0 && done < parts->len &&
        write_file(shelf, directory_fd, piece, &g_array_index(parts, struct record, done), error))
        done++;
    for (guint i = 0; directory_fd >= 0 && done < parts->len && i <= done; i++)
        store_unlink(directory_fd, &g_array_index(parts, struct record, i));
    return done == parts->len;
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
    g_autoptr(GArray) parts = room_parts(&piece->record, shelf.traits.type);
    piece->is_storing = true;
    g_mutex_unlock(&staged.lock);
    bool written = write_files(&shelf, piece, parts, error);
    g_mutex_lock(&staged.lock);
    piece->is_storing = false;
    piece->is_stored = written;
    g_cond_broadcast(&store_ended);

    for (guint i = 0; written && i < parts->len; i++) {
        const struct record *part = &g_array_index(parts, struct record, i);

        if (piece->version)
            publish_piece(
                catalog_add(piece->version->variable, shelf.version, part, NULL, true, true));
        else
            publish_removal(&shelf.key, shelf.version, part, true);
    }
    if (written)
        publish_removal(&shelf.key, shelf.version, &piece->record, false);
    return written || !piece->version;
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
        if (!(victim = least_needed(writer != LOADER)) || !evict(victim))
            return NULL;
    }
    if (extent->writer != 0)
        return extent;

    g_mutex_unlock(&staged.lock);
    int rc = arena_furnish(extent);
    g_mutex_lock(&staged.lock);
    if (rc == 0)
        extent->writer = LOADER;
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
    struct extent *extent = arena ? room_allocate(arena, bytes, LOADER) : NULL;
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
