/*
 * fwrite and fread. A stream's own calls to the kernel cannot be interposed, so these take the
 * steps that glibc takes. A write fills the buffer, flushes it, writes whole buffers' worth
 * straight from the caller's memory, and buffers the rest; a read is the reverse. The file, the
 * position and the buffer end up as they would have, which shows in ftell, fstat, a fork and a
 * kill.
 */
#ifndef SW_CLIENT_PRELOAD_STREAM_H
#define SW_CLIENT_PRELOAD_STREAM_H

#include <stdbool.h>
#include <stdio.h>

/* Gives the number of bytes moved. Returns false, having changed nothing, if it declines. */
bool stream_transfer(FILE *stream, bool writes, char *bytes, size_t length, size_t *moved);

#endif
