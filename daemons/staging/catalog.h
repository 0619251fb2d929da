/* The pieces that were put on this node, and its copies of others. All of this needs staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_CATALOG_H
#define SW_DAEMONS_STAGING_CATALOG_H

#include "daemons/staging/arena.h"
#include "daemons/staging/grid.h"

struct variable {
    struct key key;
    struct traits traits;
    GTree *versions; /* by number */
};

struct version {
    uint64_t number;
    struct variable *variable;
    GTree *pieces;          /* in the order of the grid */
    uint64_t put_elements;  /* of all its puts on this node */
    bool may_be_overlapped; /* by a later put on another node, so a get must ask the index */
};

struct piece {
    struct sw_grid_key place;
    struct record record;
    struct version *version; /* NULL once it has been removed */
    unsigned references;
    struct extent *extent; /* NULL for a file */
    bool is_own;           /* put on this node */
    bool is_stored;        /* the volume has it: it is a file, or in memory it is only a copy */
    bool is_storing;
    bool is_overwritten; /* that is why it has been removed */
    GList link;          /* in one of the two queues, if it is in memory */
    GQueue *queue;
};

/* Pieces in memory, the least needed first. */
extern GQueue catalog_read;
extern GQueue catalog_unread;

void catalog_start(void);

/* A variable is only valid until the lock is let go. */
struct variable *catalog_find(const struct key *key);
GList *catalog_variables(void); /* the caller frees the list */

/* Takes the volume's traits. If they are another variable's, the old one's pieces go. */
struct variable *catalog_declare(const struct key *key, const struct traits *traits);

struct version *catalog_version(const struct variable *variable, uint64_t number);

/* The oldest version that its retention lets it have. */
uint64_t catalog_oldest_kept(const struct variable *variable);

/* Takes the extent. The catalog holds the reference. */
struct piece *catalog_add(struct variable *variable, uint64_t number, const struct record *record,
                          struct extent *extent, bool is_own, bool is_stored);

/* Those that overlap the box, or with NULL all. The array holds no references. */
GPtrArray *catalog_search(const struct version *version, const struct spillway_box *box);

void catalog_remove(struct piece *piece);

/*
 * Removes what was put in these versions up to the time. With all versions, the variable goes too.
 * Unless it is NULL, `note` sees each piece first.
 */
void catalog_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns,
                    void (*note)(const struct piece *piece));

void piece_note_read(struct piece *piece);
struct piece *piece_ref(struct piece *piece);
void piece_unref(gpointer piece);

#endif
