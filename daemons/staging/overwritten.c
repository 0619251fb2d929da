#include "daemons/staging/overwritten.h"

#include "daemons/staging/index.h"
#include "daemons/staging/lookup.h"
#include "daemons/staging/cover.h"

#include <inttypes.h>

struct task {
    struct shelf shelf;
    struct spillway_box bounds;
};

static GMutex lock;
static GHashTable *waiting; /* of tasks, by "KEY VERSION" */

/* The newest first, and a file before the piece in memory that it was written from. */
static int
compare_records(gconstpointer first, gconstpointer second)
{
    const struct record *a = first;
    const struct record *b = second;

    return a->stamp != b->stamp ? sw_order(b->stamp, a->stamp) : sw_order(a->node, b->node);
}

static void
note_visible(const struct spillway_box *region, const struct spillway_box *piece, void *visible)
{
    g_hash_table_add(visible, (gpointer)piece);
}

/* The files within the bounds of which later files, or with counts_memory any pieces, leave
 * nothing. */
static GArray *
find_hidden(GArray *records, const struct spillway_box *bounds, bool counts_memory)
{
    g_autoptr(GHashTable) visible = g_hash_table_new(NULL, NULL);
    g_autofree const struct spillway_box **boxes = g_new(const struct spillway_box *, records->len);
    GArray *hidden = g_array_new(FALSE, FALSE, sizeof(struct record));
    size_t count = 0;

    g_array_sort(records, compare_records);
    for (guint i = 0; i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);

        if ((record->node == 0 || counts_memory) && record->box.dimensions == bounds->dimensions)
            boxes[count++] = &record->box;
    }
    sw_cover(bounds, boxes, count, note_visible, visible);
    for (size_t i = 0; i < count; i++) {
        const struct record *record = (const struct record *)boxes[i];

        if (record->node == 0 && sw_box_contains(bounds, boxes[i]) &&
            !g_hash_table_contains(visible, boxes[i]))
            g_array_append_vals(hidden, record, 1);
    }
    return hidden;
}

/* The index only suggests it: the volume's own files decide what is removed there. */
static void
remove_hidden(const struct task *task, const GArray *suggested)
{
    g_autoptr(GArray) files = store_pieces(&task->shelf, NULL);
    g_autoptr(GArray) hidden = files ? find_hidden(files, &task->bounds, false) : NULL;

    if (!hidden || !index_remove_all(&task->shelf.key, task->shelf.version, suggested))
        return;
    for (guint i = 0; i < hidden->len; i++)
        store_unlink(&task->shelf, &g_array_index(hidden, struct record, i));
}

/* Each comes back here as a file, once its node has written it. */
static void
request_replacements(const struct shelf *shelf, const GArray *records, const GArray *hidden)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(struct record));

    for (guint i = 0; i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);
        bool replaces = false;

        for (guint j = 0; record->node != 0 && !replaces && j < hidden->len; j++) {
            const struct record *file = &g_array_index(hidden, struct record, j);

            replaces = record->stamp > file->stamp && sw_box_overlaps(&record->box, &file->box);
        }
        if (replaces)
            g_array_append_vals(wanted, record, 1);
    }
    request_storing(shelf, wanted);
}

static bool
search(const struct task *task, GArray *records)
{
    g_array_set_size(records, 0);
    return index_search(&task->shelf.key, task->shelf.version, &task->bounds, records) !=
           INDEX_UNREACHABLE;
}

/* Without Redis it does nothing: the node publishes its pieces again when that is back. */
static void
run(gpointer name, gpointer unused)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));

    g_mutex_lock(&lock);
    g_autofree struct task *task = g_hash_table_lookup(waiting, name);
    g_hash_table_remove(waiting, name);
    g_mutex_unlock(&lock);
    if (staged.stopping || !index_has_files(&task->shelf.key, task->shelf.version) ||
        !search(task, records) || records->len < 2)
        return;

    /* Other pieces may have overwritten the rest of a file. */
    for (guint i = 0; i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);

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
        request_replacements(&task->shelf, records, by_any);
}

void
overwritten_free_later(const struct shelf *shelf, const struct spillway_box *box)
{
    static GThreadPool *pool;
    g_autofree char *name = g_strdup_printf("%s %" PRIu64, shelf->key.text, shelf->version);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!pool) {
        pool = g_thread_pool_new(run, NULL, 1, FALSE, NULL);
        waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    struct task *task = g_hash_table_lookup(waiting, name);
    if (task && task->bounds.dimensions == box->dimensions) {
        sw_box_include(&task->bounds, box);
    } else if (!task) {
        g_hash_table_insert(waiting, name,
                            g_memdup2(&(struct task){*shelf, *box}, sizeof(struct task)));
        g_thread_pool_push(pool, g_steal_pointer(&name), NULL);
    }
}
