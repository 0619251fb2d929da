#include "daemons/staging/retention.h"

#include "daemons/staging/deletions.h"
#include "daemons/staging/index.h"
#include "daemons/staging/lookup.h"
#include "daemons/staging/publisher.h"

void
retention_apply(const struct variable *variable)
{
    uint64_t oldest = catalog_oldest_kept(variable);

    if (variable->traits.keep != 0)
        publish_retention(variable);
    if (oldest > 0)
        catalog_forget(&variable->key, 0, oldest - 1, UINT64_MAX, NULL);
}

struct summary {
    uint64_t elements;
    uint64_t newest_stamp;
};

static struct summary
summarize(const GArray *records)
{
    struct summary summary = {0};

    for (guint i = 0; i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);

        summary.elements += sw_box_elements(&record->box);
        summary.newest_stamp = sw_max(summary.newest_stamp, record->stamp);
    }
    return summary;
}

static struct summary
summarize_index(const struct key *key, uint64_t version)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));

    return index_search(key, version, NULL, records) != INDEX_UNREACHABLE ? summarize(records)
                                                                          : (struct summary){0};
}

static bool
was_put_here(const struct key *key, uint64_t number)
{
    LOCK_STAGED();
    const struct version *version = catalog_version(catalog_find(key), number);

    return version && version->put_elements > 0;
}

/*
 * Other nodes may have newer versions than this one has. Such a version counts only if it has a
 * signed piece, and only against what was put before that piece: so an old entry that someone has
 * written to Redis again deletes nothing new.
 */
static void
count_all_nodes(struct shelf *shelf, const GArray *numbers, uint64_t *until_ns)
{
    const uint64_t *versions = (const uint64_t *)(const void *)numbers->data;
    uint64_t limit_ns = *until_ns;
    uint64_t count = 0;
    guint i = numbers->len;

    if (numbers->len <= shelf->traits.keep)
        return;
    while (count < shelf->traits.keep && i > 0 && versions[i - 1] > shelf->version) {
        i--;
        uint64_t stamp = was_put_here(&shelf->key, versions[i])
                             ? limit_ns
                             : summarize_index(&shelf->key, versions[i]).newest_stamp;
        count += stamp != 0;
        limit_ns = stamp != 0 ? sw_min(limit_ns, stamp) : limit_ns;
    }
    if (count < shelf->traits.keep)
        return;
    if (count == 1 && i > 0 &&
        summarize_index(&shelf->key, versions[i]).elements <
            summarize_index(&shelf->key, versions[i - 1]).elements)
        i--;
    shelf->version = sw_max(shelf->version, versions[i]);
    *until_ns = limit_ns;
}

/* Appends, in order, the durable versions before the shelf's that must stay. False if that is
 * unknown. */
static bool
find_last_durable(const struct shelf *kept, GArray *spared)
{
    g_autoptr(GArray) numbers = store_versions(&kept->key, NULL);
    struct shelf durable[2] = {*kept, *kept}; /* the newest, and the one before */
    size_t count = 0;

    for (guint i = numbers ? numbers->len : 0; i > 0 && count < SW_COUNT(durable); i--) {
        durable[count].version = g_array_index(numbers, uint64_t, i - 1);
        count += store_is_durable(&durable[count]);
    }
    if (count == 2 && durable[1].version < kept->version) {
        g_autoptr(GArray) newer = store_pieces(&durable[0], NULL);
        g_autoptr(GArray) older = store_pieces(&durable[1], NULL);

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

    if (!store_forget(&deletion->key, deletion->first, deletion->last, deletion->until_ns, &error))
        g_warning("%s", error->message);
}

/* Work in the volume can be slow, so it is left to a thread. */
static void
delete_versions(const struct deletion *deletion, bool has_files)
{
    static GThreadPool *pool;

    g_mutex_lock(&staged.lock);
    catalog_forget(&deletion->key, deletion->first, deletion->last, deletion->until_ns, NULL);
    g_mutex_unlock(&staged.lock);
    (void)index_forget(&deletion->key, deletion->first, deletion->last, deletion->until_ns);
    if (!pool)
        pool = g_thread_pool_new(remove_files, NULL, 1, FALSE, NULL);
    if (has_files)
        g_thread_pool_push(pool, g_memdup2(deletion, sizeof(*deletion)), NULL);
}

void
retention_apply_everywhere(const struct shelf *shelf, uint64_t until_ns)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) spared = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    bool has_files = !index_versions(&shelf->key, 0, SPILLWAY_ALL_VERSIONS, numbers);
    struct shelf kept = *shelf;
    guint old = 0;

    count_all_nodes(&kept, numbers, &until_ns);
    for (; old < numbers->len && g_array_index(numbers, uint64_t, old) < kept.version; old++)
        has_files = has_files || index_has_files(&kept.key, g_array_index(numbers, uint64_t, old));
    if (kept.version == 0 || (old == 0 && !has_files))
        return;
    /* Files go only by the retention that the volume records now. */
    if (has_files && (reload_variable(&kept.key, &kept.traits) < 0 ||
                      kept.traits.keep != shelf->traits.keep || !find_last_durable(&kept, spared)))
        return;

    g_array_append_val(spared, kept.version);
    for (uint64_t i = 0, first = 0; i < spared->len; i++) {
        uint64_t end = g_array_index(spared, uint64_t, i);

        if (first < end)
            delete_versions(&(struct deletion){kept.key, first, end - 1, until_ns}, has_files);
        first = end + 1;
    }
}
