#include "daemons/spillwayd/index.h"

#include "lib/base/io.h"

static guint
hash_gfid(gconstpointer gfid)
{
    return sw_gfid_hash(*(const struct sw_gfid *)gfid);
}

static gboolean
equal_gfids(gconstpointer a, gconstpointer b)
{
    return sw_gfid_equal(*(const struct sw_gfid *)a, *(const struct sw_gfid *)b);
}

/* Also serves for entries, which begin with their gfid. */
GHashTable *
gfid_set_new(void)
{
    return g_hash_table_new_full(hash_gfid, equal_gfids, g_free, NULL);
}

void
gfid_set_add(GHashTable *set, struct sw_gfid gfid)
{
    g_hash_table_add(set, g_memdup2(&gfid, sizeof(gfid)));
}

void
index_init(struct index *index)
{
    *index = (struct index){.entries = gfid_set_new(), .unreadable = gfid_set_new()};
}

void
index_clear(struct index *index)
{
    g_hash_table_unref(index->entries);
    g_hash_table_unref(index->unreadable);
    g_clear_pointer(&index->changed, g_hash_table_unref);
}

struct entry *
index_find(const struct index *index, struct sw_gfid gfid)
{
    return g_hash_table_lookup(index->entries, &gfid);
}

struct entry *
index_first(const struct index *index, enum line line)
{
    return index->lines[line].head ? index->lines[line].head->data : NULL;
}

static enum line
natural_line(const struct entry *entry)
{
    if (entry->busy)
        return LINE_NONE;
    if (!sw_is_drained(entry->state))
        return entry->has_writers ? LINE_OPEN : LINE_CLOSED;
    return entry->ssd_bytes > 0 && entry->size > 0 ? LINE_COLD : LINE_NONE;
}

static void
join(struct index *index, struct entry *entry, enum line line, uint64_t now_ns)
{
    if (entry->line != LINE_NONE)
        g_queue_unlink(&index->lines[entry->line], &entry->link);
    entry->line = line;
    entry->since_ns = now_ns;
    if (line != LINE_NONE)
        g_queue_push_tail_link(&index->lines[line], &entry->link);
}

/* The sign is 1 or -1; unsigned arithmetic wraps to the right total. */
static void
account(struct index *index, const struct entry *entry, uint64_t sign)
{
    index->files[entry->state] += sign;
    index->bytes[entry->state] += sign * entry->size;
    if (!sw_is_drained(entry->state))
        index->dirty_bytes += sign * sw_min(entry->ssd_bytes, entry->size);
}

void
index_update(struct index *index, const struct sw_file_info *info, uint64_t now_ns,
             int64_t used_seconds)
{
    struct entry *entry = index_find(index, info->gfid);
    bool is_file = info->kind == SW_KIND_FILE;

    if (is_file && info->error < 0)
        gfid_set_add(index->unreadable, info->gfid);
    else
        g_hash_table_remove(index->unreadable, &info->gfid);
    if (index->changed && (entry || is_file))
        gfid_set_add(index->changed, info->gfid);
    if (entry)
        account(index, entry, UINT64_MAX);

    if (!is_file || info->error < 0) {
        if (entry)
            join(index, entry, LINE_NONE, now_ns);
        g_hash_table_remove(index->entries, &info->gfid);
        return;
    }
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){.gfid = info->gfid, .link.data = entry, .line = LINE_NONE};
        g_hash_table_add(index->entries, entry);
    }

    /* Reading warms a drained file, but must not put off an undrained one. */
    bool moves = entry->generation != info->generation || sw_is_drained(info->record.state);
    entry->state = info->record.state;
    entry->has_writers = info->has_writers;
    entry->generation = info->generation;
    entry->copy_id = sw_backing_id(&info->record);
    entry->size = info->size;
    entry->ssd_bytes = info->ssd_bytes;
    entry->used_seconds = used_seconds;
    account(index, entry, 1);
    if (entry->line != LINE_RESTING && (moves || entry->line != natural_line(entry)))
        join(index, entry, natural_line(entry), now_ns);
}

void
index_begin_work(struct index *index, struct entry *entry)
{
    entry->busy = true;
    join(index, entry, LINE_NONE, 0);
}

void
index_finish_work(struct index *index, struct entry *entry, bool rest, uint64_t now_ns)
{
    entry->busy = false;
    join(index, entry, rest ? LINE_RESTING : natural_line(entry), now_ns);
}

static int
compare_use(gconstpointer a, gconstpointer b, gpointer unused)
{
    int64_t first = ((const struct entry *)a)->used_seconds;
    int64_t second = ((const struct entry *)b)->used_seconds;

    return (first > second) - (first < second);
}

void
index_sort_cold(struct index *index)
{
    g_queue_sort(&index->lines[LINE_COLD], compare_use, NULL);
}
