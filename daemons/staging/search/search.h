/* Finding which pieces supply a box. */
#ifndef SW_DAEMONS_STAGING_SEARCH_SEARCH_H
#define SW_DAEMONS_STAGING_SEARCH_SEARCH_H

#include "daemons/staging/broker.h"

/* cover.c: decides which piece supplies each region of a box. */

/* `piece` is NULL for a region that no piece has. */
typedef void cover_visitor(const struct spillway_box *region, const struct spillway_box *piece,
                           void *context);

/* Divides the box into regions. Where pieces overlap, the earlier in the list wins. */
void cover_box(const struct spillway_box *box, const struct spillway_box *const *pieces,
               size_t count, cover_visitor *visit, void *context);

/*
 * grid.c: a spatial index, as keys for any ordered map. A level is a grid whose cells have sides
 * that are powers of two. A box belongs to the level with the smallest cells that are as large as
 * it, and its key is that level and the cell of its lower corner. A search visits, in each level
 * that is in use, the cells that the wanted box touches and those just below, so its cost depends
 * on the pieces near that box and not on the total.
 */

struct grid_key {
    uint64_t level; /* a byte for each dimension: the logarithm of a cell's side */
    uint64_t cells[SPILLWAY_MAX_DIMENSIONS];
};

struct grid_key grid_key(const struct spillway_box *box);
int grid_compare(const struct grid_key *a, const struct grid_key *b);

/* Visits inclusive ranges of keys that hold all the level's boxes that overlap this one. */
typedef void grid_visitor(const struct grid_key *first, const struct grid_key *last, void *context);
void grid_each_range(uint64_t level, const struct spillway_box *box, grid_visitor *visit,
                     void *context);

/* A key as text of a fixed length, which sorts as grid_compare does. */
struct grid_text {
    char text[16 * (SPILLWAY_MAX_DIMENSIONS + 1) + 1];
};
struct grid_text grid_text(const struct grid_key *key, size_t dimensions);

/*
 * lookup.c: finds variables, versions and boxes by combining the piece table, the index and the
 * volume. Called without broker.lock.
 */

/* Where the elements of a box are. */
typedef struct lookup {
    GArray *fragments; /* of struct sw_fragment: the regions in this node's memory or in files */
    GPtrArray *held;   /* the pieces in memory that they use, with a reference each */
    GArray *files;     /* of struct piece_record: the files that they use */
    GArray *remote;    /* of struct piece_record: pieces that are only in another node's memory */
    struct spillway_box missing; /* the bounds of the elements that no piece has */
    uint64_t missing_elements;
    bool lacks_index; /* Redis is unreachable, so other nodes' memory was not considered */
} lookup_t;

void lookup_clear(struct lookup *lookup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(lookup_t, lookup_clear)

/* *lookup starts as zeros, or holds an earlier result, which is replaced. */
void lookup_box(const struct version_ref *ref, const struct spillway_box *box,
                struct lookup *lookup);

/* The records of a version's pieces on all nodes. The caller has flushed the publisher. */
GArray *lookup_records(const struct version_ref *ref);

/* The numbers of a variable's versions in the range, on all nodes, in order. */
GArray *lookup_versions(const struct key *key, uint64_t first, uint64_t last);

/* A variable's metadata: from the piece table only, or if need be from the volume. */
bool lookup_cached_variable(const struct key *key, struct metadata *metadata);
bool lookup_variable(const struct key *key, struct metadata *metadata);

/* metadata_get and metadata_claim, which also copy their result to the piece table. */
int lookup_reload_variable(const struct key *key, struct metadata *metadata);
bool lookup_claim_variable(const struct key *key, const struct metadata *wanted, bool sets_keep,
                           struct metadata *metadata, GError **error);

#endif
