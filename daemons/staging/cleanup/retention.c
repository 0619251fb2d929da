#include "daemons/staging/cleanup/cleanup.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/search/search.h"
#include "daemons/staging/volume/volume.h"

void
retention_apply(const struct variable *variable)
{
    uint64_t oldest = piece_table_oldest_kept(variable);

    if (variable->metadata.keep != 0)
        publisher_apply_retention(variable);
    if (oldest > 0)
        piece_table_delete(&(struct deletion){variable->key, 0, oldest - 1, UINT64_MAX}, NULL);
}

struct summary {
    uint64_t elements;
    uint64_t newest_timestamp;
};

static struct summary
summarize(const GArray *records)
{
    struct summary summary = {0};

    for (guint i = 0; i < records->len; i++) {
        const struct piece_record *record = record_at(records, i);

        summary.elements += sw_box_elements(&record->box);
        summary.newest_timestamp = sw_max(summary.newest_timestamp, record->timestamp);
    }
    return summary;
}

static struct summary
summarize_index(const struct key *key, uint64_t version)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));

    return index_search(key, version, NULL, records) != INDEX_UNREACHABLE ? summarize(records)
                                                                          : (struct summary){0};
}

static bool
was_put_here(const struct key *key, uint64_t number)
{
    LOCK_SCOPE(&broker.lock);
    const struct version *version = piece_table_version(key, number);

    return version && version->put_elements > 0;
}

/*
 * Raises ref->version if other nodes have newer versions. Such a version counts only if it has a
 * signed piece, and *until_ns is lowered to that piece's timestamp, so that an old entry which
 * someone replays into Redis cannot delete newer data.
 */
static void
count_all_nodes(struct version_ref *ref, const GArray *numbers, uint64_t *until_ns)
{
    const uint64_t *versions = (const uint64_t *)(const void *)numbers->data;
    uint64_t limit_ns = *until_ns;
    uint64_t count = 0;
    guint i = numbers->len;

    if (numbers->len <= ref->metadata.keep)
        return;
    while (count < ref->metadata.keep && i > 0 && versions[i - 1] > ref->version) {
        i--;
        uint64_t timestamp = was_put_here(&ref->key, versions[i])
                                 ? limit_ns
                                 : summarize_index(&ref->key, versions[i]).newest_timestamp;
        count += timestamp != 0;
        limit_ns = timestamp != 0 ? sw_min(limit_ns, timestamp) : limit_ns;
    }
    if (count < ref->metadata.keep)
        return;
    if (count == 1 && i > 0 &&
        summarize_index(&ref->key, versions[i]).elements <
            summarize_index(&ref->key, versions[i - 1]).elements)
        i--;
    ref->version = sw_max(ref->version, versions[i]);
    *until_ns = limit_ns;
}

/*
 * Appends, in order, the durable versions before kept->version that must stay. False if the volume
 * fails.
 */
static bool
find_last_durable(const struct version_ref *kept, GArray *spared)
{
    g_autoptr(GArray) numbers = scan_versions(&kept->key, NULL);
    struct version_ref durable[2] = {*kept, *kept}; /* the newest, and the one before */
    size_t count = 0;

    for (guint i = numbers ? numbers->len : 0; i > 0 && count < SW_COUNT(durable); i--) {
        durable[count].version = g_array_index(numbers, uint64_t, i - 1);
        count += store_is_durable(&durable[count]);
    }
    if (count == 2 && durable[1].version < kept->version) {
        g_autoptr(GArray) newer = scan_pieces(&durable[0], NULL);
        g_autoptr(GArray) older = scan_pieces(&durable[1], NULL);

        if (!newer || !older || summarize(newer).elements < summarize(older).elements)
            g_array_append_val(spared, durable[1].version);
    }
    if (count > 0 && durable[0].version < kept->version)
        g_array_append_val(spared, durable[0].version);
    return numbers != NULL;
}

static void
remove_files(gpointer item, gpointer unused)
{
    g_autofree struct deletion *deletion = item;
    g_autoptr(GError) error = NULL;

    if (!deletions_remove_files(deletion, &error))
        g_warning("%s", error->message);
}

/* Removing files can be slow, so a thread does it and the publisher goes on. */
static void
delete_versions(const struct deletion *deletion, bool has_files)
{
    static GThreadPool *pool;

    g_mutex_lock(&broker.lock);
    piece_table_delete(deletion, NULL);
    g_mutex_unlock(&broker.lock);
    (void)index_delete(deletion);
    if (!pool)
        pool = g_thread_pool_new(remove_files, NULL, 1, FALSE, NULL);
    if (has_files)
        g_thread_pool_push(pool, g_memdup2(deletion, sizeof(*deletion)), NULL);
}

void
retention_apply_everywhere(const struct version_ref *ref, uint64_t until_ns)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) spared = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    bool has_files = !index_versions(&ref->key, 0, SPILLWAY_ALL_VERSIONS, numbers);
    struct version_ref kept = *ref;
    guint old = 0;

    count_all_nodes(&kept, numbers, &until_ns);
    for (; old < numbers->len && g_array_index(numbers, uint64_t, old) < kept.version; old++)
        has_files = has_files || index_has_files(&kept.key, g_array_index(numbers, uint64_t, old));
    if (kept.version == 0 || (old == 0 && !has_files))
        return;
    /* Files are removed only if the volume still records the same retention. */
    if (has_files &&
        (lookup_reload_variable(&kept.key, &kept.metadata) < 0 ||
         kept.metadata.keep != ref->metadata.keep || !find_last_durable(&kept, spared)))
        return;

    g_array_append_val(spared, kept.version);
    for (uint64_t i = 0, first = 0; i < spared->len; i++) {
        uint64_t end = g_array_index(spared, uint64_t, i);

        if (first < end)
            delete_versions(&(struct deletion){kept.key, first, end - 1, until_ns}, has_files);
        first = end + 1;
    }
}
