#include "client/layout/datatype.h"

#include "lib/common/io.h"

#include <stdlib.h>

#define MAX_DEPTH 32
#define MAX_NODES (1 << 20)
#define MAX_RUNS 65536

/* One block, or else `count` times its item, `stride` apart. */
struct node {
    int64_t offset;
    uint64_t bytes; /* of this node alone */
    uint64_t count;
    int64_t stride;
    const struct node *item;
    uint64_t item_bytes;
    const struct node *next; /* what follows it in the type */
    struct node *older;      /* the list of all nodes, for freeing */
};

struct datatype {
    const struct node *root; /* repeats the type for ever */
    struct node *newest;
    size_t nodes;
    bool failed;
};

struct contents {
    int combiner;
    int *integers;
    MPI_Aint *addresses;
    MPI_Datatype *types;
    int type_count;
};

static struct node *
add_node(struct datatype *tree, struct node value)
{
    struct node *node = tree->nodes++ < MAX_NODES ? malloc(sizeof(*node)) : NULL;

    tree->failed = tree->failed || !node;
    if (node) {
        *node = value;
        node->older = tree->newest;
        tree->newest = node;
    }
    return node;
}

/* Here and below, NULL stands for no bytes. */
static struct node *
repeat(struct datatype *tree, int64_t offset, int64_t count, int64_t stride,
       const struct node *item)
{
    uint64_t item_bytes = 0;

    for (const struct node *node = item; node; node = node->next)
        item_bytes += node->bytes;
    if (count <= 0 || item_bytes == 0)
        return NULL;
    uint64_t bytes = (uint64_t)count * item_bytes;
    if (!item->item && !item->next && (count == 1 || stride == (int64_t)item_bytes))
        return add_node(tree, (struct node){offset + item->offset, bytes});
    return add_node(tree, (struct node){offset, bytes, (uint64_t)count, stride, item, item_bytes});
}

static int64_t
extent_of(MPI_Datatype type)
{
    MPI_Count lower;
    MPI_Count extent = 0;

    (void)PMPI_Type_get_extent_x(type, &lower, &extent);
    return extent;
}

static int
combiner_of(MPI_Datatype type, int counts[3])
{
    int combiner;

#if MPI_VERSION >= 4 /* The older call is fatal for a type that was made with large counts. */
    MPI_Count all[4];
    if (PMPI_Type_get_envelope_c(type, &all[0], &all[1], &all[2], &all[3], &combiner) !=
            MPI_SUCCESS ||
        all[2] > 0)
        return MPI_UNDEFINED;
#endif
    return PMPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner) ==
                   MPI_SUCCESS
               ? combiner
               : MPI_UNDEFINED;
}

static bool
fetch_contents(MPI_Datatype type, struct contents *contents)
{
    int counts[3] = {0};

    *contents = (struct contents){combiner_of(type, counts)};
    if (contents->combiner == MPI_COMBINER_NAMED || contents->combiner == MPI_UNDEFINED)
        return contents->combiner == MPI_COMBINER_NAMED;
    contents->integers = calloc((size_t)counts[0] + 1, sizeof(int));
    contents->addresses = calloc((size_t)counts[1] + 1, sizeof(MPI_Aint));
    contents->types = calloc((size_t)counts[2] + 1, sizeof(MPI_Datatype));
    if (contents->integers && contents->addresses && contents->types &&
        PMPI_Type_get_contents(type, counts[0], counts[1], counts[2], contents->integers,
                               contents->addresses, contents->types) == MPI_SUCCESS)
        contents->type_count = counts[2];
    return contents->type_count > 0;
}

static void
free_contents(struct contents *contents)
{
    for (int i = 0, counts[3]; i < contents->type_count; i++) {
        if (combiner_of(contents->types[i], counts) != MPI_COMBINER_NAMED)
            (void)PMPI_Type_free(&contents->types[i]);
    }
    free(contents->integers);
    free(contents->addresses);
    free(contents->types);
}

static const struct node *
decode_subarray(struct datatype *tree, const int *integers, const struct node *item, int64_t stride)
{
    ptrdiff_t rank = integers[0];
    const int *sizes = integers + 1;

    tree->failed = tree->failed || rank > MAX_DEPTH;
    for (ptrdiff_t i = 0; i < rank; i++) {
        ptrdiff_t d = sizes[3 * rank] == MPI_ORDER_C ? rank - 1 - i : i;

        item = repeat(tree, sizes[2 * rank + d] * stride, sizes[rank + d], stride, item);
        stride *= sizes[d];
    }
    return item;
}

static const struct node *decode(struct datatype *tree, MPI_Datatype type, unsigned depth);

static const struct node *
decode_list(struct datatype *tree, const struct contents *contents, const struct node *item,
            unsigned depth)
{
    int kind = contents->combiner;
    bool one_length = kind == MPI_COMBINER_INDEXED_BLOCK || kind == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_items = kind == MPI_COMBINER_INDEXED || kind == MPI_COMBINER_INDEXED_BLOCK;
    int count = contents->integers[0];
    const int *lengths = contents->integers + 1;
    const struct node *list = NULL;

    for (int i = count - 1; i >= 0 && !tree->failed; i--) {
        MPI_Datatype type = contents->types[kind == MPI_COMBINER_STRUCT ? i : 0];
        int64_t extent = extent_of(type);
        struct node *node = repeat(tree,
                                   in_items ? lengths[(one_length ? 1 : count) + i] * extent
                                            : contents->addresses[i],
                                   lengths[one_length ? 0 : i], extent,
                                   kind == MPI_COMBINER_STRUCT ? decode(tree, type, depth) : item);

        if (node) {
            node->next = list;
            list = node;
        }
    }
    return list;
}

static const struct node *
decode_derived(struct datatype *tree, const struct contents *contents, unsigned depth)
{
    const int *integers = contents->integers;
    const struct node *item =
        contents->combiner == MPI_COMBINER_STRUCT ? NULL : decode(tree, contents->types[0], depth);
    int64_t extent = extent_of(contents->types[0]);

    switch (contents->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return item;
    case MPI_COMBINER_CONTIGUOUS:
        return repeat(tree, 0, integers[0], extent, item);
    case MPI_COMBINER_VECTOR:
        return repeat(tree, 0, integers[0], integers[2] * extent,
                      repeat(tree, 0, integers[1], extent, item));
    case MPI_COMBINER_HVECTOR:
        return repeat(tree, 0, integers[0], contents->addresses[0],
                      repeat(tree, 0, integers[1], extent, item));
    case MPI_COMBINER_SUBARRAY:
        return decode_subarray(tree, integers, item, extent);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return decode_list(tree, contents, item, depth);
    default:
        tree->failed = true;
        return NULL;
    }
}

static const struct node *
decode(struct datatype *tree, MPI_Datatype type, unsigned depth)
{
    struct contents contents = {0};
    const struct node *node = NULL;
    MPI_Count bytes = 0;

    if (PMPI_Type_size_x(type, &bytes) == MPI_SUCCESS && bytes == 0)
        return NULL;
    /* A few named types, such as MPI_SHORT_INT, have a gap. */
    if (tree->failed || depth == MAX_DEPTH || !fetch_contents(type, &contents) ||
        (contents.combiner == MPI_COMBINER_NAMED && bytes != extent_of(type)))
        tree->failed = true;
    else if (contents.type_count == 0)
        node = add_node(tree, (struct node){0, (uint64_t)bytes});
    else
        node = decode_derived(tree, &contents, depth + 1);
    free_contents(&contents);
    return node;
}

struct datatype *
datatype_decode(MPI_Datatype type)
{
    struct datatype *tree = type == MPI_DATATYPE_NULL ? NULL : calloc(1, sizeof(*tree));
    MPI_Count bytes = 0;

    if (tree && PMPI_Type_size_x(type, &bytes) == MPI_SUCCESS && bytes > 0)
        tree->root = repeat(tree, 0, (int64_t)SW_PATTERN_MAX_OFFSET / bytes, extent_of(type),
                            decode(tree, type, 0));
    if (tree && tree->root && !tree->failed)
        return tree;
    datatype_free(tree);
    return NULL;
}

void
datatype_free(struct datatype *tree)
{
    for (struct node *node = tree ? tree->newest : NULL, *older; node; node = older) {
        older = node->older;
        free(node);
    }
    free(tree);
}

bool
datatype_is_contiguous(const struct datatype *tree)
{
    return !tree->root->item && tree->root->offset == 0;
}

struct walk {
    uint64_t skip;
    uint64_t left;
    datatype_visitor *visit;
    void *context;
};

static bool
walk_node(const struct node *node, int64_t origin, struct walk *walk)
{
    for (; node && walk->left > 0; node = node->next) {
        if (walk->skip >= node->bytes) {
            walk->skip -= node->bytes;
        } else if (node->item) {
            uint64_t i = walk->skip / node->item_bytes;

            for (walk->skip %= node->item_bytes; i < node->count && walk->left > 0; i++) {
                if (!walk_node(node->item, origin + node->offset + (int64_t)i * node->stride, walk))
                    return false;
            }
        } else {
            uint64_t length = sw_min(node->bytes - walk->skip, walk->left);

            if (!walk->visit(origin + node->offset + (int64_t)walk->skip, length, walk->context))
                return false;
            walk->skip = 0;
            walk->left -= length;
        }
    }
    return true;
}

bool
datatype_walk(const struct datatype *tree, uint64_t skip, uint64_t bytes, datatype_visitor *visit,
              void *context)
{
    struct walk walk = {skip, bytes, visit, context};

    return walk_node(tree->root, 0, &walk) && walk.left == 0;
}

/* Blocks that touch are joined, and then gathered into evenly spaced runs. */
struct run_list {
    uint64_t origin;
    uint64_t blocks;
    struct sw_pattern block;
    struct sw_pattern *runs;
    size_t count;
};

static bool
end_block(struct run_list *list)
{
    if (list->block.length == 0 ||
        (list->count > 0 && sw_pattern_extend(&list->runs[list->count - 1], &list->block)))
        return ++list->blocks <= SW_PATTERN_MAX_BLOCKS;
    if (list->count == MAX_RUNS || !sw_pattern_is_valid(&list->block))
        return false;
    list->runs[list->count++] = list->block;
    return true;
}

static bool
add_to_runs(int64_t offset, uint64_t length, void *context)
{
    struct run_list *list = context;
    uint64_t start = list->origin + (uint64_t)offset;

    if (list->block.length == 0 || start != list->block.offset + list->block.length) {
        if (start > SW_PATTERN_MAX_OFFSET || !end_block(list))
            return false;
        list->block = (struct sw_pattern){start};
    }
    list->block.length += length;
    return true;
}

bool
datatype_to_pattern(const struct datatype *tree, uint64_t origin, uint64_t skip, uint64_t bytes,
                    struct sw_pattern *pattern)
{
    struct run_list list = {origin, .runs = malloc(MAX_RUNS * sizeof(*pattern))};
    bool found = list.runs && datatype_walk(tree, skip, bytes, add_to_runs, &list) &&
                 end_block(&list) && sw_pattern_fold(list.runs, list.count, 0) == 1;

    if (found)
        *pattern = list.runs[0];
    free(list.runs);
    return found && sw_pattern_is_valid(pattern);
}
