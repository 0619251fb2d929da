/*
 * Small reads that follow a pattern. The brick is told of each such run, and a later run takes its
 * blocks from the parts of a partial replica, which the kernel reads ahead. See
 * docs/design/layout.md.
 */
#ifndef SW_CLIENT_PRELOAD_STRIDED_H
#define SW_CLIENT_PRELOAD_STRIDED_H

#include "client/preload/transfer.h"

/* Makes no system call. */
bool strided_is_ignored(int fd);

/* Returns whether it has made the read, from the file or from a replica. */
bool strided_read(struct transfer transfer, ssize_t *result);

/* Before the descriptor is closed; or with a negative one, before the process exits. */
void strided_end(int fd);

#endif
