#include "daemons/staging/lookup.h"

#include "daemons/staging/directories.h"
#include "daemons/staging/index.h"
#include "daemons/staging/variable_record.h"
#include "daemons/staging/cover.h"

#include <inttypes.h>

/* Keeps an older reading of the volume from replacing a newer one in the catalog. */
static GMutex reloading;

int
reload_variable(const struct key *key, struct traits *traits)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) in_turn = g_mutex_locker_new(&reloading);
    int rc = traits_get(key, traits);

    LOCK_STAGED();
    if (rc == 0)
        catalog_declare(key, traits);
    return rc;
}

bool
claim_variable(const struct key *key, const struct traits *offered, bool sets_keep,
               struct traits *traits, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) in_turn = g_mutex_locker_new(&reloading);
    struct traits result;
    int rc = traits_claim(key, offered, sets_keep, &result);
    if (rc < 0)
        return refuse_store(error, rc, "record a variable");

    LOCK_STAGED();
    *traits = catalog_declare(key, &result)->traits;
    return true;
}

bool
find_variable(const struct key *key, struct traits *traits)
{
    g_mutex_lock(&staged.lock);
    const struct variable *known = catalog_find(key);
    *traits = known ? known->traits : (struct traits){0};
    g_mutex_unlock(&staged.lock);
    return traits->type != 0 || reload_variable(key, traits) == 0;
}

/* Returns whether Redis answered. Unless the index is complete, the volume says what files there
 * are. */
static bool
search_everywhere(const struct shelf *shelf, const struct spillway_box *box, GArray *records)
{
    enum index_state state = index_search(&shelf->key, shelf->version, box, records);
    g_autoptr(GArray) files = state == INDEX_COMPLETE ? NULL : store_pieces(shelf, NULL);

    for (guint i = records->len; i-- > 0;) {
        if (state == INDEX_UNREACHABLE ||
            (files && g_array_index(records, struct record, i).node == 0))
            g_array_remove_index_fast(records, i);
    }
    if (files)
        g_array_append_vals(records, files->data, files->len);
    return state != INDEX_UNREACHABLE;
}

/* A place to take elements from. */
struct source {
    struct record record; /* first, as the cover knows only its box */
    struct piece *piece;  /* if it is in this node's memory */
};

static int
compare_sources(gconstpointer first, gconstpointer second)
{
    const struct source *a = first;
    const struct source *b = second;

    if (a->record.stamp != b->record.stamp)
        return sw_order(b->record.stamp, a->record.stamp);
    return !a->piece != !b->piece ? (a->piece ? -1 : 1) : sw_order(a->record.node, b->record.node);
}

/* A copy in memory counts as long as what it was copied from does, and ranks like that. */
static GArray *
list_sources(const struct shelf *shelf, const struct spillway_box *box, const GArray *records)
{
    g_autoptr(GPtrArray) pieces =
        catalog_search(catalog_version(catalog_find(&shelf->key), shelf->version), box);
    g_autoptr(GHashTable) stamps = g_hash_table_new(g_int64_hash, g_int64_equal);
    GArray *sources = g_array_new(FALSE, FALSE, sizeof(struct source));

    for (guint i = 0; records && i < records->len; i++) {
        struct record *record = &g_array_index(records, struct record, i);

        if (record->node != staged.node && record->box.dimensions == box->dimensions) {
            g_array_append_vals(sources, &(struct source){*record}, 1);
            g_hash_table_add(stamps, &record->stamp);
        }
    }
    for (guint i = 0; i < pieces->len; i++) {
        struct piece *piece = pieces->pdata[i];

        if (piece->is_own)
            g_hash_table_add(stamps, &piece->record.stamp);
    }
    for (guint i = 0; i < pieces->len; i++) {
        struct piece *piece = pieces->pdata[i];

        if (g_hash_table_contains(stamps, &piece->record.stamp))
            g_array_append_vals(sources,
                                &(struct source){piece->record, piece->extent ? piece : NULL}, 1);
    }
    g_array_sort(sources, compare_sources);
    return sources;
}

struct covering {
    struct finding *finding;
    uint32_t type;
    GHashTable *used; /* sources */
};

static void
note_region(const struct spillway_box *region, const struct spillway_box *piece, void *context)
{
    const struct covering *covering = context;
    const struct source *source = (const struct source *)piece;
    struct finding *finding = covering->finding;

    if (!source) {
        sw_box_include(&finding->missing, region);
        finding->missing_elements += sw_box_elements(region);
        return;
    }
    if (source->piece)
        g_array_append_vals(finding->fragments,
                            &(struct sw_fragment){*region, *piece, source->piece->extent->offset},
                            1);
    else if (source->record.node == 0)
        g_array_append_vals(finding->fragments,
                            &(struct sw_fragment){*region, *piece,
                                                  store_offset(covering->type, piece),
                                                  source->record.stamp},
                            1);
    if (!g_hash_table_add(covering->used, (gpointer)source))
        return;
    if (source->piece)
        g_ptr_array_add(finding->held, piece_ref(source->piece));
    else
        g_array_append_vals(source->record.node == 0 ? finding->files : finding->elsewhere,
                            &source->record, 1);
}

static void
cover(const struct shelf *shelf, const struct spillway_box *box, const GArray *records,
      struct finding *finding)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);

    finding_clear(finding);
    *finding = (struct finding){g_array_new(FALSE, FALSE, sizeof(struct sw_fragment)),
                                g_ptr_array_new_with_free_func(piece_unref),
                                g_array_new(FALSE, FALSE, sizeof(struct record)),
                                g_array_new(FALSE, FALSE, sizeof(struct record))};
    LOCK_STAGED();
    g_autoptr(GArray) sources = list_sources(shelf, box, records);
    g_autofree const struct spillway_box **boxes = g_new(const struct spillway_box *, sources->len);
    for (guint i = 0; i < sources->len; i++)
        boxes[i] = &g_array_index(sources, struct source, i).record.box;
    sw_cover(box, boxes, sources->len, note_region,
             &(struct covering){finding, shelf->traits.type, used});
}

static bool
may_be_overlapped(const struct shelf *shelf)
{
    LOCK_STAGED();
    const struct version *version = catalog_version(catalog_find(&shelf->key), shelf->version);

    return version && version->may_be_overlapped;
}

void
find_box(const struct shelf *shelf, const struct spillway_box *box, struct finding *finding)
{
    cover(shelf, box, NULL, finding);
    if (finding->missing_elements == 0 && finding->files->len == 0 && !may_be_overlapped(shelf))
        return;

    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
    bool answered = search_everywhere(shelf, box, records);
    cover(shelf, box, records, finding);
    finding->lacks_index = !answered;
}

void
finding_clear(struct finding *finding)
{
    if (!finding->fragments)
        return;
    g_array_unref(finding->fragments);
    g_array_unref(finding->files);
    g_array_unref(finding->elsewhere);
    LOCK_STAGED();
    g_clear_pointer(&finding->held, g_ptr_array_unref);
    finding->fragments = NULL;
}

void
request_storing(const struct shelf *shelf, const GArray *records)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < records->len; i++) {
        g_autofree char *event =
            g_strdup_printf("store %s %" PRIu64 " %s", shelf->key.text, shelf->version,
                            record_text(&g_array_index(records, struct record, i)).text);
        index_tell(&batch, event);
    }
    (void)sw_batch_send(&batch);
}

/* With Redis, the caller has flushed this node's own records to it. */
GArray *
find_records(const struct shelf *shelf)
{
    GArray *records = g_array_new(FALSE, FALSE, sizeof(struct record));

    if (search_everywhere(shelf, NULL, records))
        return records;

    LOCK_STAGED();
    g_autoptr(GPtrArray) pieces =
        catalog_search(catalog_version(catalog_find(&shelf->key), shelf->version), NULL);
    for (guint i = 0; i < pieces->len; i++) {
        const struct piece *piece = pieces->pdata[i];

        if (!piece->is_stored)
            g_array_append_vals(records, &piece->record, 1);
    }
    return records;
}

GArray *
find_versions(const struct key *key, uint64_t first, uint64_t last)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    guint kept = 0;

    bool is_complete = index_state() == INDEX_COMPLETE;
    is_complete = index_versions(key, first, last, numbers) && is_complete;
    g_autoptr(GArray) stored = is_complete ? NULL : store_versions(key, NULL);
    for (guint i = 0; stored && i < stored->len; i++) {
        uint64_t number = g_array_index(stored, uint64_t, i);

        if (number >= first && number <= last)
            g_array_append_val(numbers, number);
    }

    g_mutex_lock(&staged.lock);
    const struct variable *variable = catalog_find(key);
    for (GTreeNode *node = variable ? g_tree_lower_bound(variable->versions, &first) : NULL;
         node && *(const uint64_t *)g_tree_node_key(node) <= last; node = g_tree_node_next(node))
        g_array_append_vals(numbers, g_tree_node_key(node), 1);
    g_mutex_unlock(&staged.lock);

    g_array_sort(numbers, compare_numbers);
    for (guint i = 0; i < numbers->len; i++) {
        if (kept == 0 ||
            g_array_index(numbers, uint64_t, i) != g_array_index(numbers, uint64_t, kept - 1))
            g_array_index(numbers, uint64_t, kept++) = g_array_index(numbers, uint64_t, i);
    }
    return g_array_set_size(numbers, kept);
}
