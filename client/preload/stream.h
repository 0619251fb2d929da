/*
 * A large fwrite. A stream's own calls to the kernel cannot be interposed, so this takes the steps
 * that glibc takes: it fills the buffer, flushes it, writes whole buffers' worth straight from the
 * caller's memory, and buffers the rest. The file, the position and the buffer end up as they would
 * have, which shows in ftell, fstat, a fork and a kill.
 */
#ifndef SW_CLIENT_PRELOAD_STREAM_H
#define SW_CLIENT_PRELOAD_STREAM_H

#include <stdbool.h>
#include <stdio.h>

/* Gives the number of bytes taken. Returns false, having changed nothing, if it declines. */
bool stream_write(FILE *stream, const char *bytes, size_t length, size_t *taken);

#endif
