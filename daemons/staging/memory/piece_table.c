#include "daemons/staging/memory/memory.h"

#include "daemons/staging/volume/volume.h"

GQueue piece_table_read;
GQueue piece_table_unread;

static GHashTable *variables;

static int
compare_pieces(gconstpointer a, gconstpointer b)
{
    const struct piece *first = a;
    const struct piece *second = b;
    int order = grid_compare(&first->grid_key, &second->grid_key);

    /* A search key has no version, and sorts before the pieces that have its grid key. */
    return order ? order
                 : sw_order(first->version ? (uintptr_t)a : 0, second->version ? (uintptr_t)b : 0);
}

void
piece_table_init(void)
{
    variables = g_hash_table_new(g_str_hash, g_str_equal);
}

struct variable *
piece_table_find(const struct key *key)
{
    return g_hash_table_lookup(variables, key->text);
}

struct variable *
piece_table_declare(const struct key *key, const struct metadata *metadata)
{
    struct variable *variable = piece_table_find(key);

    if (variable && !metadata_match(&variable->metadata, metadata)) {
        piece_table_delete(&(struct deletion){*key, 0, SPILLWAY_ALL_VERSIONS, UINT64_MAX}, NULL);
        variable = NULL;
    }
    if (!variable) {
        variable = g_new(struct variable, 1);
        *variable = (struct variable){*key, .metadata = *metadata,
                                      .versions = g_tree_new(compare_versions)};
        g_hash_table_add(variables, variable);
    }
    variable->metadata = *metadata;
    return variable;
}

GList *
piece_table_variables(void)
{
    return g_hash_table_get_keys(variables);
}

struct version *
piece_table_version(const struct key *key, uint64_t number)
{
    const struct variable *variable = piece_table_find(key);

    return variable ? g_tree_lookup(variable->versions, &number) : NULL;
}

struct version_ref
piece_table_ref(const struct version *version)
{
    return (struct version_ref){version->variable->key, version->variable->metadata,
                                version->number};
}

/* With several writers, only the index can tell whether the newest version has all its pieces. */
static bool
needs_previous(const struct variable *variable, GTreeNode *newest)
{
    const struct version *version = g_tree_node_key(newest);
    GTreeNode *previous = g_tree_node_previous(newest);

    return previous && (variable->metadata.writer == SEVERAL_WRITERS ||
                        version->put_elements <
                            ((const struct version *)g_tree_node_key(previous))->put_elements);
}

uint64_t
piece_table_oldest_kept(const struct variable *variable)
{
    uint64_t count = (uint64_t)g_tree_nnodes(variable->versions);

    if (variable->metadata.keep == 0 || count < variable->metadata.keep)
        return 0;

    GTreeNode *node = g_tree_node_first(variable->versions);
    for (; count > variable->metadata.keep; count--)
        node = g_tree_node_next(node);
    if (variable->metadata.keep == 1 && needs_previous(variable, node))
        node = g_tree_node_previous(node);
    return *(const uint64_t *)g_tree_node_key(node);
}

static void
enqueue(struct piece *piece, GQueue *queue)
{
    if (piece->queue)
        g_queue_unlink(piece->queue, &piece->link);
    piece->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &piece->link);
}

struct piece *
piece_table_add(struct variable *variable, uint64_t number, const struct piece_record *record,
                struct extent *extent, bool is_own, bool is_stored)
{
    struct version *version = g_tree_lookup(variable->versions, &number);
    struct piece *piece = g_new(struct piece, 1);

    if (!version) {
        version = g_new(struct version, 1);
        *version = (struct version){number, variable, g_tree_new(compare_pieces)};
        g_tree_insert(variable->versions, version, version);
    }
    *piece = (struct piece){grid_key(&record->box), *record, version, 1, extent, is_own, is_stored,
                            .link.data = piece};
    g_tree_insert(version->pieces, piece, piece);
    enqueue(piece, extent ? &piece_table_unread : NULL);
    return piece;
}

struct search {
    GTree *pieces;
    const struct spillway_box *box;
    GPtrArray *found;
};

static GTreeNode *
first_from(GTree *pieces, const struct grid_key *grid_key)
{
    return g_tree_lower_bound(pieces, &(struct piece){*grid_key});
}

static void
search_range(const struct grid_key *first, const struct grid_key *last, void *context)
{
    const struct search *search = context;

    for (GTreeNode *node = first_from(search->pieces, first); node; node = g_tree_node_next(node)) {
        struct piece *piece = g_tree_node_key(node);

        if (grid_compare(&piece->grid_key, last) > 0)
            break;
        if (!search->box || sw_box_overlaps(&piece->record.box, search->box))
            g_ptr_array_add(search->found, piece);
    }
}

GPtrArray *
piece_table_search(const struct version *version, const struct spillway_box *box)
{
    struct search search = {version ? version->pieces : NULL, box, g_ptr_array_new()};

    if (version && !box)
        search_range(&(struct grid_key){0}, &(struct grid_key){UINT64_MAX}, &search);
    for (GTreeNode *node = version && box ? g_tree_node_first(version->pieces) : NULL; node;) {
        uint64_t level = ((const struct piece *)g_tree_node_key(node))->grid_key.level;

        grid_each_range(level, box, search_range, &search);
        node = first_from(version->pieces, &(struct grid_key){level + 1});
    }
    return search.found;
}

void
piece_table_remove(struct piece *piece)
{
    struct version *version = piece->version;

    g_tree_remove(version->pieces, piece);
    piece->version = NULL;
    enqueue(piece, NULL);
    piece_unref(piece);
    if (g_tree_nnodes(version->pieces) == 0) {
        g_tree_remove(version->variable->versions, version);
        g_tree_unref(version->pieces);
        g_free(version);
    }
}

void
piece_table_delete(const struct deletion *deletion, void (*on_piece)(const struct piece *piece))
{
    struct variable *variable = piece_table_find(&deletion->key);
    bool all = deletion->first == 0 && deletion->last == SPILLWAY_ALL_VERSIONS;
    uint64_t first = deletion->first;
    GTreeNode *node;

    while (variable && (node = g_tree_lower_bound(variable->versions, &first))) {
        const struct version *version = g_tree_node_key(node);
        if (version->number > deletion->last)
            break;

        g_autoptr(GPtrArray) pieces = piece_table_search(version, NULL);
        first = version->number + 1;
        for (guint i = 0; i < pieces->len; i++) {
            if (((struct piece *)pieces->pdata[i])->record.timestamp > deletion->until_ns)
                continue;
            if (on_piece)
                on_piece(pieces->pdata[i]);
            piece_table_remove(pieces->pdata[i]);
        }
    }
    if (variable && all && g_tree_nnodes(variable->versions) == 0) {
        g_hash_table_remove(variables, variable);
        g_tree_unref(variable->versions);
        g_free(variable);
    }
}

void
piece_table_mark_read(struct piece *piece)
{
    enqueue(piece, piece->queue ? &piece_table_read : NULL);
}

struct piece *
piece_ref(struct piece *piece)
{
    piece->references++;
    return piece;
}

void
piece_unref(gpointer item)
{
    struct piece *piece = item;

    if (--piece->references > 0)
        return;
    if (piece->extent)
        arena_free(piece->extent);
    g_free(piece);
}
