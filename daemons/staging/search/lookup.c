#include "daemons/staging/search/search.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/volume/volume.h"
#include "lib/program/foreach.h"

/* Keeps an older read of the volume's metadata from replacing a newer one in the piece table. */
static GMutex metadata_lock;

static void
cache_metadata(const struct key *key, const struct metadata *metadata)
{
    LOCK_SCOPE(&broker.lock);
    piece_table_declare(key, metadata);
}

int
lookup_reload_variable(const struct key *key, struct metadata *metadata)
{
    LOCK_SCOPE(&metadata_lock);
    int rc = metadata_get(key, metadata);

    if (rc == 0)
        cache_metadata(key, metadata);
    return rc;
}

bool
lookup_claim_variable(const struct key *key, const struct metadata *wanted, bool sets_keep,
                      struct metadata *metadata, GError **error)
{
    LOCK_SCOPE(&metadata_lock);
    int rc = metadata_claim(key, wanted, sets_keep, metadata);

    if (rc == 0)
        cache_metadata(key, metadata);
    return rc == 0 || store_fail(error, rc, "record a variable");
}

bool
lookup_cached_variable(const struct key *key, struct metadata *metadata)
{
    LOCK_SCOPE(&broker.lock);
    const struct variable *variable = piece_table_find(key);

    *metadata = variable ? variable->metadata : (struct metadata){0};
    return variable != NULL;
}

bool
lookup_variable(const struct key *key, struct metadata *metadata)
{
    return (lookup_cached_variable(key, metadata) && metadata->type != 0) ||
           lookup_reload_variable(key, metadata) == 0;
}

/*
 * Returns whether Redis answered. Unless the index is complete, the files are listed from the
 * volume instead.
 */
static bool
search_everywhere(const struct version_ref *ref, const struct spillway_box *box, GArray *records)
{
    enum index_state state = index_search(&ref->key, ref->version, box, records);
    g_autoptr(GArray) files = state == INDEX_COMPLETE ? NULL : scan_pieces(ref, NULL);

    for (guint i = records->len; i-- > 0;) {
        if (state == INDEX_UNREACHABLE || (files && record_at(records, i)->node == 0))
            g_array_remove_index_fast(records, i);
    }
    if (files)
        g_array_append_vals(records, files->data, files->len);
    return state != INDEX_UNREACHABLE;
}

/* A piece that may supply elements of the box. */
struct candidate {
    struct piece_record record; /* first, as cover_box passes only its box */
    struct piece *piece;        /* if it is in this node's memory */
};

/* The newest first. Of one put: this node's memory, then files, then other nodes' memory. */
static int
compare_candidates(gconstpointer first, gconstpointer second)
{
    const struct candidate *a = first;
    const struct candidate *b = second;

    if (a->record.timestamp != b->record.timestamp)
        return sw_order(b->record.timestamp, a->record.timestamp);
    return !a->piece != !b->piece ? (a->piece ? -1 : 1) : sw_order(a->record.node, b->record.node);
}

/*
 * A prefetched copy is used only while a piece of the same put is known, as the put may have been
 * deleted since.
 */
static GArray *
list_candidates(const struct version_ref *ref, const struct spillway_box *box,
                const GArray *records)
{
    g_autoptr(GPtrArray) pieces =
        piece_table_search(piece_table_version(&ref->key, ref->version), box);
    g_autoptr(GHashTable) timestamps = g_hash_table_new(g_int64_hash, g_int64_equal);
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));

    for (guint i = 0; records && i < records->len; i++) {
        struct piece_record *record = record_at(records, i);

        if (record->node != broker.node && record->box.dimensions == box->dimensions) {
            g_array_append_vals(candidates, &(struct candidate){*record}, 1);
            g_hash_table_add(timestamps, &record->timestamp);
        }
    }
    SW_FOREACH_POINTER (struct piece, piece, pieces) {
        if (piece->is_own)
            g_hash_table_add(timestamps, &piece->record.timestamp);
    }
    SW_FOREACH_POINTER (struct piece, piece, pieces) {
        if (g_hash_table_contains(timestamps, &piece->record.timestamp))
            g_array_append_vals(
                candidates, &(struct candidate){piece->record, piece->extent ? piece : NULL}, 1);
    }
    g_array_sort(candidates, compare_candidates);
    return candidates;
}

struct cover_context {
    struct lookup *lookup;
    uint32_t type;
    GHashTable *used; /* the candidates that supply a region */
};

static void
note_region(const struct spillway_box *region, const struct spillway_box *piece, void *context)
{
    const struct cover_context *cover_context = context;
    const struct candidate *candidate = (const struct candidate *)piece;
    struct lookup *lookup = cover_context->lookup;

    if (!candidate) {
        sw_box_include(&lookup->missing, region);
        lookup->missing_elements += sw_box_elements(region);
        return;
    }
    if (candidate->piece)
        g_array_append_vals(
            lookup->fragments,
            &(struct sw_fragment){*region, *piece, candidate->piece->extent->offset}, 1);
    else if (candidate->record.node == 0)
        g_array_append_vals(lookup->fragments,
                            &(struct sw_fragment){*region, *piece,
                                                  store_offset(cover_context->type, piece),
                                                  candidate->record.timestamp},
                            1);
    if (!g_hash_table_add(cover_context->used, (gpointer)candidate))
        return;
    if (candidate->piece)
        g_ptr_array_add(lookup->held, piece_ref(candidate->piece));
    else
        g_array_append_vals(candidate->record.node == 0 ? lookup->files : lookup->remote,
                            &candidate->record, 1);
}

static void
cover(const struct version_ref *ref, const struct spillway_box *box, const GArray *records,
      struct lookup *lookup)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);

    lookup_clear(lookup);
    *lookup = (struct lookup){g_array_new(FALSE, FALSE, sizeof(struct sw_fragment)),
                              g_ptr_array_new_with_free_func(piece_unref),
                              g_array_new(FALSE, FALSE, sizeof(struct piece_record)),
                              g_array_new(FALSE, FALSE, sizeof(struct piece_record))};
    LOCK_SCOPE(&broker.lock);
    g_autoptr(GArray) candidates = list_candidates(ref, box, records);
    g_autofree const struct spillway_box **boxes =
        g_new(const struct spillway_box *, candidates->len);
    for (guint i = 0; i < candidates->len; i++)
        boxes[i] = &g_array_index(candidates, struct candidate, i).record.box;
    cover_box(box, boxes, candidates->len, note_region,
              &(struct cover_context){lookup, ref->metadata.type, used});
}

static bool
may_be_overlapped(const struct version_ref *ref)
{
    LOCK_SCOPE(&broker.lock);
    const struct version *version = piece_table_version(&ref->key, ref->version);

    return version && version->may_be_overlapped;
}

void
lookup_box(const struct version_ref *ref, const struct spillway_box *box, struct lookup *lookup)
{
    cover(ref, box, NULL, lookup);
    if (lookup->missing_elements == 0 && lookup->files->len == 0 && !may_be_overlapped(ref))
        return;

    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));
    bool answered = search_everywhere(ref, box, records);
    cover(ref, box, records, lookup);
    lookup->lacks_index = !answered;
}

void
lookup_clear(struct lookup *lookup)
{
    if (!lookup->fragments)
        return;
    g_array_unref(lookup->fragments);
    g_array_unref(lookup->files);
    g_array_unref(lookup->remote);
    LOCK_SCOPE(&broker.lock);
    g_clear_pointer(&lookup->held, g_ptr_array_unref);
    lookup->fragments = NULL;
}

GArray *
lookup_records(const struct version_ref *ref)
{
    GArray *records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));

    if (search_everywhere(ref, NULL, records))
        return records;

    LOCK_SCOPE(&broker.lock);
    g_autoptr(GPtrArray) pieces =
        piece_table_search(piece_table_version(&ref->key, ref->version), NULL);
    SW_FOREACH_POINTER (const struct piece, piece, pieces) {
        if (!piece->is_stored)
            g_array_append_vals(records, &piece->record, 1);
    }
    return records;
}

GArray *
lookup_versions(const struct key *key, uint64_t first, uint64_t last)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    guint kept = 0;

    bool is_complete = index_state() == INDEX_COMPLETE;
    is_complete = index_versions(key, first, last, numbers) && is_complete;
    g_autoptr(GArray) stored = is_complete ? NULL : scan_versions(key, NULL);
    for (guint i = 0; stored && i < stored->len; i++) {
        uint64_t number = g_array_index(stored, uint64_t, i);

        if (number >= first && number <= last)
            g_array_append_val(numbers, number);
    }

    g_mutex_lock(&broker.lock);
    const struct variable *variable = piece_table_find(key);
    for (GTreeNode *node = variable ? g_tree_lower_bound(variable->versions, &first) : NULL;
         node && *(const uint64_t *)g_tree_node_key(node) <= last; node = g_tree_node_next(node))
        g_array_append_vals(numbers, g_tree_node_key(node), 1);
    g_mutex_unlock(&broker.lock);

    g_array_sort(numbers, compare_versions);
    for (guint i = 0; i < numbers->len; i++) {
        if (kept == 0 ||
            g_array_index(numbers, uint64_t, i) != g_array_index(numbers, uint64_t, kept - 1))
            g_array_index(numbers, uint64_t, kept++) = g_array_index(numbers, uint64_t, i);
    }
    return g_array_set_size(numbers, kept);
}
