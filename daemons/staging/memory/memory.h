/* This node's shared memory, and the pieces in it. */
#ifndef SW_DAEMONS_STAGING_MEMORY_MEMORY_H
#define SW_DAEMONS_STAGING_MEMORY_MEMORY_H

#include "daemons/staging/search/search.h"

/*
 * arena.c: the shared memory allocator. An arena is one sparse segment for one owner and group,
 * which each client maps once. A freed extent stays idle with its pages for a while, because new
 * pages cost several times the copy that fills them. All functions but arena_allocate_pages need
 * broker.lock.
 */

#define ARENA_IDLE_NS (60 * SW_SECOND_NS)
#define NO_SESSION 1 /* as an extent's writer: it has pages, but no client has faulted them in */

struct arena {
    uint32_t owner;
    uint32_t group;
    int fd;
    uint64_t size;
    GArray *holes; /* of struct hole: the unused ranges, in order */
    GQueue idle;   /* of struct extent, the most recently freed first */
};

struct extent {
    struct arena *arena;
    uint64_t offset;
    uint64_t bytes;
    uint64_t writer; /* the session that has its pages mapped; 0 if they are yet to be allocated */
    uint64_t freed_ns;
};

struct arena *arena_find(uint32_t owner, uint32_t group);
struct arena *arena_find_or_create(uint32_t owner, uint32_t group, GError **error);

/* A descriptor for a client, which the caller closes. */
int arena_share(const struct arena *arena, bool writable);

/* Rounds up by at most a sixteenth or a page, so that puts of similar sizes can reuse extents. */
uint64_t arena_size_class(uint64_t bytes);

/* An idle extent of that size class, if possible one that the writer has used; or NULL. */
struct extent *arena_reuse(struct arena *arena, uint64_t bytes, uint64_t writer);

/* An idle extent or else a new one; or NULL if that would exceed staging-memory. */
struct extent *arena_allocate(struct arena *arena, uint64_t bytes, uint64_t writer);

/* A new extent of exactly that size, if it fits beside the idle ones too. */
struct extent *arena_allocate_unused(struct arena *arena, uint64_t bytes);

/* Makes the last bytes of the extent one of their own. */
struct extent *arena_split(struct extent *extent, uint64_t bytes);

/* For a size class. */
uint64_t arena_count_idle(const struct arena *arena, uint64_t bytes);
bool arena_has_room(uint64_t bytes);

/* Gives a new extent its pages, so that no client dies of SIGBUS when it writes there. */
int arena_allocate_pages(const struct extent *extent);

void arena_free(struct extent *extent);

/* Frees the pages of extents that have been idle since before the time. */
void arena_trim(uint64_t before_ns);

/* Of all arenas together. */
extern uint64_t arena_used_bytes;
extern uint64_t arena_idle_bytes;

/*
 * preallocation.c: a series of puts that frees no memory gets new idle extents from other threads,
 * while its client copies or computes. Both functions need broker.lock.
 */

/* For an extent that a session has just been given. It uses only memory that nothing else does. */
void preallocation_begin(const struct extent *given);

/* Waits, without the lock, while that is about to supply the extent or has taken its room. */
void preallocation_await(const struct arena *arena, uint64_t bytes, uint64_t session);

/*
 * piece_table.c: this node's table of variables, versions and pieces: those that were put here, and
 * prefetched copies of files. All functions need broker.lock.
 */

struct variable {
    struct key key;
    struct metadata metadata;
    GTree *versions; /* by number */
};

struct version {
    uint64_t number;
    struct variable *variable;
    GTree *pieces;          /* by grid key */
    uint64_t put_elements;  /* of all its puts on this node */
    bool may_be_overlapped; /* by a later put on another node, so a get must ask the index */
};

struct piece {
    struct grid_key grid_key;
    struct piece_record record;
    struct version *version; /* NULL once it has been removed from the table */
    unsigned references;
    struct extent *extent; /* NULL for a file */
    bool is_own;           /* put on this node */
    bool is_stored;        /* the volume has it, so its memory, if any, is only a copy */
    bool is_spilling;      /* a thread is writing it to the volume */
    bool was_sent;         /* to another node, so it will be spilled */
    bool is_overwritten;   /* it was removed by a later put, and not by a deletion */
    GList link;            /* in one of the two queues, if it is in memory */
    GQueue *queue;
};

/* The pieces in memory that have and have not been read, least recently used first. */
extern GQueue piece_table_read;
extern GQueue piece_table_unread;

void piece_table_init(void);

/* A pointer to a variable or a version is only valid until the lock is released. */
struct variable *piece_table_find(const struct key *key);
struct version *piece_table_version(const struct key *key, uint64_t number);
GList *piece_table_variables(void); /* the caller frees the list */
struct version_ref piece_table_ref(const struct version *version);

/*
 * Adds the variable or updates its metadata. A different owner, type or number of dimensions means
 * that it was deleted and created again, so its old pieces are removed.
 */
struct variable *piece_table_declare(const struct key *key, const struct metadata *metadata);

/* The oldest version that the variable's retention keeps, by what this node has; 0 for all. */
uint64_t piece_table_oldest_kept(const struct variable *variable);

/* The piece takes over the extent, and the table holds its only reference. */
struct piece *piece_table_add(struct variable *variable, uint64_t number,
                              const struct piece_record *record, struct extent *extent, bool is_own,
                              bool is_stored);

/* The pieces that overlap the box, or with NULL all. The array holds no references. */
GPtrArray *piece_table_search(const struct version *version, const struct spillway_box *box);

void piece_table_mark_read(struct piece *piece);
void piece_table_remove(struct piece *piece);

/* Calls on_piece, unless it is NULL, before it removes each piece. */
void piece_table_delete(const struct deletion *deletion,
                        void (*on_piece)(const struct piece *piece));

/* A piece's memory is freed with its last reference. */
struct piece *piece_ref(struct piece *piece);
void piece_unref(gpointer piece);

/*
 * spill.c: writing pieces from memory to the volume. These are called with broker.lock, and release
 * it during the I/O.
 */

/*
 * Allocates an extent with its pages. To free memory it evicts pieces that have been read, and
 * then, unless the writer is NO_SESSION, unread ones. NULL if that is not enough or the volume
 * fails.
 */
struct extent *spill_allocate(struct arena *arena, uint64_t bytes, uint64_t writer);

/*
 * For a copy of what the volume or another node has. The second takes over the extent, and adds the
 * copy to the piece table if it is whole and its variable is still there.
 */
struct extent *spill_allocate_copy(const struct version_ref *ref, const struct spillway_box *box);
bool spill_add_copy(const struct version_ref *ref, const struct piece_record *record,
                    struct extent *extent, bool is_whole);

/* Has another thread spill that piece. False if it is gone or has been spilled. */
bool spill_in_background(const struct key *key, uint64_t version,
                         const struct piece_record *record);

/* Writes a piece to the volume unless it is there. The caller holds a reference. */
bool spill_piece(struct piece *piece, GError **error);

/* The same for all pieces in memory, which it counts. */
bool spill_all(uint64_t *count, GError **error);

/*
 * After spill_all: marks each variable's newest versions as durable, so that retention spares them.
 */
bool spill_mark_durable(GError **error);

/*
 * prefetch.c: a client that read a box from the volume will probably read the same box of the next
 * version, so that is loaded into memory as soon as it has been put. Both functions need
 * broker.lock.
 */

/* For a read that was not served from this node's own puts in memory. */
void prefetch_note_read(const struct version_ref *ref, const struct spillway_box *box);

void prefetch_note_put(const struct key *key, uint64_t version, const struct spillway_box *box);

/* waiters.c: threads that wait for a put. */

typedef struct waiter {
    GList link;
    GCond woken;
    bool is_woken;
    const struct key *key;
    uint64_t first; /* the range of versions that it waits for */
    uint64_t last;
    const struct spillway_box *box; /* or NULL for any */
} waiter_t;

/* Call this before the first lookup, so that no put falls between the lookup and the wait. */
void waiters_begin(struct waiter *waiter);
void waiters_end(struct waiter *waiter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(waiter_t, waiters_end)

/*
 * Returns after a matching put, or after a second because events can be lost. False if the deadline
 * had already passed, or the broker is stopping.
 */
bool waiters_wait(struct waiter *waiter, uint64_t deadline_ns);

/* With broker.lock. */
void waiters_wake(const struct key *key, uint64_t version, const struct spillway_box *box);

#endif
