#include "daemons/staging/catalog.h"

#include "daemons/staging/variable_record.h"

GQueue catalog_read;
GQueue catalog_unread;

static GHashTable *variables;

static int
compare_pieces(gconstpointer a, gconstpointer b)
{
    const struct piece *first = a;
    const struct piece *second = b;
    int order = sw_grid_compare(&first->place, &second->place);

    /* A probe has no version, and comes before the pieces in its place. */
    return order ? order
                 : sw_order(first->version ? (uintptr_t)a : 0, second->version ? (uintptr_t)b : 0);
}

void
catalog_start(void)
{
    variables = g_hash_table_new(g_str_hash, g_str_equal);
}

struct variable *
catalog_find(const struct key *key)
{
    return g_hash_table_lookup(variables, key->text);
}

struct variable *
catalog_declare(const struct key *key, const struct traits *traits)
{
    struct variable *variable = catalog_find(key);

    if (variable && !traits_match(&variable->traits, traits)) {
        catalog_forget(key, 0, SPILLWAY_ALL_VERSIONS, UINT64_MAX, NULL);
        variable = NULL;
    }
    if (!variable) {
        variable = g_new(struct variable, 1);
        *variable =
            (struct variable){*key, .traits = *traits, .versions = g_tree_new(compare_numbers)};
        g_hash_table_add(variables, variable);
    }
    variable->traits = *traits;
    return variable;
}

GList *
catalog_variables(void)
{
    return g_hash_table_get_keys(variables);
}

struct version *
catalog_version(const struct variable *variable, uint64_t number)
{
    return variable ? g_tree_lookup(variable->versions, &number) : NULL;
}

/* With several writers, only the index can tell whether the newest version has all its pieces. */
static bool
needs_previous(const struct variable *variable, GTreeNode *newest)
{
    const struct version *version = g_tree_node_key(newest);
    GTreeNode *previous = g_tree_node_previous(newest);

    return previous && (variable->traits.writer == SEVERAL_WRITERS ||
                        version->put_elements <
                            ((const struct version *)g_tree_node_key(previous))->put_elements);
}

uint64_t
catalog_oldest_kept(const struct variable *variable)
{
    uint64_t count = (uint64_t)g_tree_nnodes(variable->versions);

    if (variable->traits.keep == 0 || count < variable->traits.keep)
        return 0;

    GTreeNode *node = g_tree_node_first(variable->versions);
    for (; count > variable->traits.keep; count--)
        node = g_tree_node_next(node);
    if (variable->traits.keep == 1 && needs_previous(variable, node))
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
catalog_add(struct variable *variable, uint64_t number, const struct record *record,
            struct extent *extent, bool is_own, bool is_stored)
{
    struct version *version = catalog_version(variable, number);
    struct piece *piece = g_new(struct piece, 1);

    if (!version) {
        version = g_new(struct version, 1);
        *version = (struct version){number, variable, g_tree_new(compare_pieces)};
        g_tree_insert(variable->versions, version, version);
    }
    *piece =
        (struct piece){sw_grid_key(&record->box), *record, version, 1, extent, is_own, is_stored,
                       .link.data = piece};
    g_tree_insert(version->pieces, piece, piece);
    enqueue(piece, extent ? &catalog_unread : NULL);
    return piece;
}

struct search {
    GTree *pieces;
    const struct spillway_box *box;
    GPtrArray *found;
};

static GTreeNode *
first_from(GTree *pieces, const struct sw_grid_key *place)
{
    return g_tree_lower_bound(pieces, &(struct piece){*place});
}

static void
search_range(const struct sw_grid_key *first, const struct sw_grid_key *last, void *context)
{
    const struct search *search = context;

    for (GTreeNode *node = first_from(search->pieces, first); node; node = g_tree_node_next(node)) {
        struct piece *piece = g_tree_node_key(node);

        if (sw_grid_compare(&piece->place, last) > 0)
            break;
        if (!search->box || sw_box_overlaps(&piece->record.box, search->box))
            g_ptr_array_add(search->found, piece);
    }
}

GPtrArray *
catalog_search(const struct version *version, const struct spillway_box *box)
{
    struct search search = {version ? version->pieces : NULL, box, g_ptr_array_new()};

    if (version && !box)
        search_range(&(struct sw_grid_key){0}, &(struct sw_grid_key){UINT64_MAX}, &search);
    for (GTreeNode *node = version && box ? g_tree_node_first(version->pieces) : NULL; node;) {
        uint64_t level = ((const struct piece *)g_tree_node_key(node))->place.level;

        sw_grid_each_range(level, box, search_range, &search);
        node = first_from(version->pieces, &(struct sw_grid_key){level + 1});
    }
    return search.found;
}

void
catalog_remove(struct piece *piece)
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
catalog_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns,
               void (*note)(const struct piece *piece))
{
    struct variable *variable = catalog_find(key);
    bool all = first == 0 && last == SPILLWAY_ALL_VERSIONS;
    GTreeNode *node;

    while (variable && (node = g_tree_lower_bound(variable->versions, &first))) {
        const struct version *version = g_tree_node_key(node);
        if (version->number > last)
            break;

        g_autoptr(GPtrArray) pieces = catalog_search(version, NULL);
        first = version->number + 1;
        for (guint i = 0; i < pieces->len; i++) {
            if (((struct piece *)pieces->pdata[i])->record.stamp > until_ns)
                continue;
            if (note)
                note(pieces->pdata[i]);
            catalog_remove(pieces->pdata[i]);
        }
    }
    if (variable && all && g_tree_nnodes(variable->versions) == 0) {
        g_hash_table_remove(variables, variable);
        g_tree_unref(variable->versions);
        g_free(variable);
    }
}

void
piece_note_read(struct piece *piece)
{
    enqueue(piece, piece->queue ? &catalog_read : NULL);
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
        arena_give(piece->extent);
    g_free(piece);
}
