/*
 * A descriptor's position. The kernel locks it for a whole call, and we cannot. So a call at a
 * position that another process may share is left to the kernel. Between this process's threads, a
 * call claims its range by one seek before it moves any byte.
 */
#ifndef SW_CLIENT_PRELOAD_POSITION_H
#define SW_CLIENT_PRELOAD_POSITION_H

#include "client/preload/transfer.h"

typedef void position_visitor(int fd, const struct statx *status);

/*
 * Marks the file, or all that are open now, since another process has, or will have, the
 * descriptor. `visit` may be NULL, and is called for each that may be on a volume.
 */
void position_mark(int fd, position_visitor *visit);
void position_mark_all(position_visitor *visit);
bool position_may_be_shared(const struct statx *status);

/* Makes this process's large calls at a position of the file take turns. */
void position_lock(const struct statx *status);
void position_unlock(const struct statx *status);

/* Advances the position by the transfer's length, and sets its offset to the old position. */
bool position_claim(struct transfer *transfer);

/* Moves the position back over the bytes that were not transferred. Keeps errno. */
void position_return_unused(const struct transfer *transfer, size_t moved);

#endif
