/*
 * POSIX AIO. glibc's threads make calls that cannot be interposed, so a large request is carried
 * out when it is submitted, as Linux does with its own AIO on a buffered file.
 */
#ifndef SW_CLIENT_PRELOAD_AIO_H
#define SW_CLIENT_PRELOAD_AIO_H

#include <stdbool.h>

struct aiocb;

/* Returns false if the request is left to glibc. */
bool aio_bypass(struct aiocb *request, bool writes);

/* glibc keeps a descriptor's requests in order, so none may pass one that it has been given. */
void aio_note_queued(int fd);
void aio_note_closed(int fd);

#endif
