/*
 * Shared memory: one sparse segment for each owner and group, which clients map once. Freed extents
 * keep their pages for a while, as new ones cost several times the copy that fills them. All of
 * this needs staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_ARENA_H
#define SW_DAEMONS_STAGING_ARENA_H

#include "daemons/staging/staged.h"

#define ARENA_IDLE_NS (60 * SW_SECOND_NS)
#define NO_SESSION 1 /* as an extent's writer: no session has that number */

struct arena {
    uint32_t owner;
    uint32_t group;
    int fd;
    uint64_t size;
    GArray *holes; /* of struct hole, in order */
    GQueue idle;   /* of struct extent, the most lately freed first */
};

struct extent {
    struct arena *arena;
    uint64_t offset;
    uint64_t bytes;
    uint64_t writer; /* the session that has its pages mapped; 0 if they are yet to be allocated */
    uint64_t freed_ns;
};

struct arena *arena_find(uint32_t owner, uint32_t group);
struct arena *arena_of(uint32_t owner, uint32_t group, GError **error);

/* A descriptor for a client, which the caller closes. */
int arena_share(const struct arena *arena, bool writable);

/* What so many bytes take. Sizes within a sixteenth are often the same, so that extents fit again.
 */
uint64_t arena_size_class(uint64_t bytes);

/* An extent that has its pages already; or NULL. */
struct extent *arena_reuse(struct arena *arena, uint64_t bytes, uint64_t writer);

/* Any extent, as far as the budget allows; or NULL. */
struct extent *arena_take(struct arena *arena, uint64_t bytes, uint64_t writer);

/* Without the lock: gives a new extent its pages, so that no client dies of SIGBUS. */
int arena_furnish(const struct extent *extent);

void arena_give(struct extent *extent);

/* Frees the pages of extents that have been idle since before the time. */
void arenas_trim(uint64_t before_ns);

uint64_t arenas_used_bytes(void);
uint64_t arenas_idle_bytes(void);

#endif
