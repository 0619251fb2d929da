/* Moving pieces between memory and the volume. These are called with staged.lock, and let go of it
 * meanwhile. */
#ifndef SW_DAEMONS_STAGING_SPILL_H
#define SW_DAEMONS_STAGING_SPILL_H

#include "daemons/staging/catalog.h"
#include "daemons/staging/store.h"

/*
 * Makes room by giving up what has been read, and for a writer also what has not. NULL if that is
 * not enough, or the volume cannot take it.
 */
struct extent *room_allocate(struct arena *arena, uint64_t bytes, uint64_t writer);

/* Writes a piece that is in memory to the volume, unless it is there. The caller has a reference.
 */
bool room_store(struct piece *piece, GError **error);

/* Stores all that is in memory now. */
bool room_store_all(uint64_t *pieces, GError **error);

/* After that: marks each variable's newest versions as durable, so that retention spares them. */
bool room_mark_durable(GError **error);

/* Copies a file into memory, if there is room. */
void room_load(const struct shelf *shelf, const struct record *record);

#endif
