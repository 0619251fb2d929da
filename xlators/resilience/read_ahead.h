/*
 * Read-ahead of coded chunks. Once most of a chunk has been read, the next is fetched whole, with
 * one call to each of k holders. A group never changes, so its bytes need no invalidation.
 */
#ifndef SW_XLATORS_RESILIENCE_READ_AHEAD_H
#define SW_XLATORS_RESILIENCE_READ_AHEAD_H

#include "xlators/resilience/map.h"

struct res_read_ahead *res_read_ahead_create(xlator_t *this);

/* Accepts NULL. */
void res_read_ahead_destroy(struct res_read_ahead *read_ahead);

/*
 * Counts a read of so many pages. If the group was read ahead, returns its bytes, which last as
 * long as `holder`. Unless it `waits` for a fetch that is under way, a miss does not count.
 */
char *res_read_ahead_get(struct res_file *file, const struct sw_shard_io *io, unsigned pages,
                         bool waits, struct iobref *holder);

/* Frees the chunks that nobody has read lately. */
void res_read_ahead_expire(struct res_read_ahead *read_ahead);

#endif
