/*
 * Which small writes are worth a look. A process makes many, to descriptors of every kind, so this
 * makes no system call. It counts bytes by descriptor number, and is only ever a hint.
 */
#ifndef SW_CLIENT_PRELOAD_SMALL_WRITES_H
#define SW_CLIENT_PRELOAD_SMALL_WRITES_H

#include <stdbool.h>
#include <stddef.h>

/* Counts a write. True once the descriptor has had enough of them to pay for a lease. */
bool small_writes_count(int fd, size_t length);

/* The next ones are worth a look; or not, until there have been enough again. */
void small_writes_enable(int fd);
void small_writes_disable(int fd);

#endif
