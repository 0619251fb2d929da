#include "daemons/staging/cleanup/cleanup.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/search/search.h"
#include "daemons/staging/volume/volume.h"
#include "lib/program/foreach.h"

#include <inttypes.h>

struct task {
    struct version_ref ref;
    struct spillway_box bounds;
};

static GMutex lock;
static GHashTable *waiting; /* of tasks, by "KEY VERSION" */

void
overwritten_free_memory(const struct key *key, uint64_t version, const struct piece_record *record)
{
    g_autoptr(GPtrArray) pieces =
        piece_table_search(piece_table_version(key, version), &record->box);

    SW_FOREACH_POINTER (struct piece, piece, pieces) {
        if (piece->record.timestamp >= record->timestamp)
            continue;
        if (!sw_box_contains(&record->box, &piece->record.box)) {
            piece->version->may_be_overlapped |= piece->is_own && record->node != broker.node;
            continue;
        }
        /* A file stays in the index until remove_hidden unlinks it. */
        if (!piece->is_stored)
            publisher_remove_piece(piece);
        piece->is_overwritten = true;
        piece_table_remove(piece);
    }
}

/* The newest first, and a file before the piece in memory that it was written from. */
static int
compare_records(gconstpointer first, gconstpointer second)
{
    const struct piece_record *a = first;
    const struct piece_record *b = second;

    return a->timestamp != b->timestamp ? sw_order(b->timestamp, a->timestamp)
                                        : sw_order(a->node, b->node);
}

static void
note_visible(const struct spillway_box *region, const struct spillway_box *piece, void *visible)
{
    g_hash_table_add(visible, (gpointer)piece);
}

/*
 * Returns the files within the bounds that later files overwrite completely. With counts_memory,
 * later pieces in memory count too.
 */
static GArray *
find_hidden(GArray *records, const struct spillway_box *bounds, bool counts_memory)
{
    g_autoptr(GHashTable) visible = g_hash_table_new(NULL, NULL);
    g_autofree const struct spillway_box **boxes = g_new(const struct spillway_box *, records->len);
    GArray *hidden = g_array_new(FALSE, FALSE, sizeof(struct piece_record));
    size_t count = 0;

    g_array_sort(records, compare_records);
    for (guint i = 0; i < records->len; i++) {
        const struct piece_record *record = record_at(records, i);

        if ((record->node == 0 || counts_memory) && record->box.dimensions == bounds->dimensions)
            boxes[count++] = &record->box;
    }
    cover_box(bounds, boxes, count, note_visible, visible);
    for (size_t i = 0; i < count; i++) {
        const struct piece_record *record = (const struct piece_record *)boxes[i];

        if (record->node == 0 && sw_box_contains(bounds, boxes[i]) &&
            !g_hash_table_contains(visible, boxes[i]))
            g_array_append_vals(hidden, record, 1);
    }
    return hidden;
}

/*
 * The index only suggests the files. What is unlinked is decided from a scan of the volume, so that
 * a wrong index cannot lose data.
 */
static void
remove_hidden(const struct task *task, const GArray *suggested)
{
    g_autoptr(GArray) files = scan_pieces(&task->ref, NULL);
    g_autoptr(GArray) hidden = files ? find_hidden(files, &task->bounds, false) : NULL;

    if (!hidden || !index_remove_all(&task->ref, suggested))
        return;
    for (guint i = 0; i < hidden->len; i++) {
        g_autofree char *path = store_piece_path(&task->ref, record_at(hidden, i));

        (void)unlink(path);
    }
}

/* Asks for the pieces that overwrite these files to be spilled, which queues this task again. */
static void
request_replacements(const struct version_ref *ref, const GArray *records, const GArray *hidden)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(struct piece_record));

    for (guint i = 0; i < records->len; i++) {
        const struct piece_record *record = record_at(records, i);
        bool replaces = false;

        for (guint j = 0; record->node != 0 && !replaces && j < hidden->len; j++) {
            const struct piece_record *file = record_at(hidden, j);

            replaces =
                record->timestamp > file->timestamp && sw_box_overlaps(&record->box, &file->box);
        }
        if (replaces)
            g_array_append_vals(wanted, record, 1);
    }
    index_request_spill(ref, wanted);
}

static bool
search(const struct task *task, GArray *records)
{
    g_array_set_size(records, 0);
    return index_search(&task->ref.key, task->ref.version, &task->bounds, records) !=
           INDEX_UNREACHABLE;
}

/* Without Redis it does nothing: the node publishes its pieces again when that is back. */
static void
run(gpointer name, gpointer unused)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));

    g_mutex_lock(&lock);
    g_autofree struct task *task = g_hash_table_lookup(waiting, name);
    g_hash_table_remove(waiting, name);
    g_mutex_unlock(&lock);
    if (broker.stopping || !index_has_files(&task->ref.key, task->ref.version) ||
        !search(task, records) || records->len < 2)
        return;

    /* Widen the search to whole files, as other pieces may have overwritten the rest of one. */
    for (guint i = 0; i < records->len; i++) {
        const struct piece_record *record = record_at(records, i);

        if (record->node == 0 && record->box.dimensions == task->bounds.dimensions)
            sw_box_include(&task->bounds, &record->box);
    }
    if (!search(task, records))
        return;

    g_autoptr(GArray) by_files = find_hidden(records, &task->bounds, false);
    g_autoptr(GArray) by_any = find_hidden(records, &task->bounds, true);
    if (by_files->len > 0)
        remove_hidden(task, by_files);
    if (by_any->len > by_files->len)
        request_replacements(&task->ref, records, by_any);
}

void
overwritten_free_files(const struct version_ref *ref, const struct spillway_box *box)
{
    static GThreadPool *pool;
    g_autofree char *name = g_strdup_printf("%s %" PRIu64, ref->key.text, ref->version);

    LOCK_SCOPE(&lock);
    if (!pool) {
        pool = g_thread_pool_new(run, NULL, 1, FALSE, NULL);
        waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    struct task *task = g_hash_table_lookup(waiting, name);
    if (task && task->bounds.dimensions == box->dimensions) {
        sw_box_include(&task->bounds, box);
    } else if (!task) {
        g_hash_table_insert(waiting, name,
                            g_memdup2(&(struct task){*ref, *box}, sizeof(struct task)));
        g_thread_pool_push(pool, g_steal_pointer(&name), NULL);
    }
}
