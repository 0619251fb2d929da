/* The C library's calls that libspillway-preload interposes. See docs/guide/preload.md. */
#undef _FILE_OFFSET_BITS /* or the headers would give two of these one name */
#undef _FORTIFY_SOURCE

#include "client/preload/bypass.h"
#include "client/preload/position.h"
#include "client/preload/stream.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

_Static_assert(sizeof(off_t) == sizeof(off64_t),
               "the calls that end in 64 are the same as those that do not");

/* Another library's constructor can call us before ours has run. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static _Atomic(__typeof__(name) *) next;                                                   \
        if (!next)                                                                                 \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        atomic_load(&next);                                                                        \
    })

__attribute__((constructor)) static void
start(void)
{
    position_mark_inherited();
    if (pthread_atfork(position_mark_inherited, NULL, NULL) == 0)
        bypass_configure();
}

static bool
try(struct transfer transfer, ssize_t *count)
{
    return bypass_is_large(transfer.length) && bypass(transfer, count);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
ssize_t
read(int fd, void *buffer, size_t length)
{
    ssize_t count;

    return try((struct transfer){fd, false, buffer, length, AT_POSITION}, &count)
               ? count
               : NEXT(read)(fd, buffer, length);
}

ssize_t
write(int fd, const void *buffer, size_t length)
{
    ssize_t count;

    return try((struct transfer){fd, true, (void *)buffer, length, AT_POSITION}, &count)
               ? count
               : NEXT(write)(fd, buffer, length);
}

ssize_t
pread(int fd, void *buffer, size_t length, off_t offset)
{
    struct transfer transfer = {fd, false, buffer, length, (uint64_t)offset};
    ssize_t count;

    return offset >= 0 && try(transfer, &count) ? count : NEXT(pread)(fd, buffer, length, offset);
}

ssize_t
pwrite(int fd, const void *buffer, size_t length, off_t offset)
{
    struct transfer transfer = {fd, true, (void *)buffer, length, (uint64_t)offset};
    ssize_t count;

    return offset >= 0 && try(transfer, &count) ? count : NEXT(pwrite)(fd, buffer, length, offset);
}

size_t
fwrite(const void *buffer, size_t size, size_t count, FILE *stream)
{
    size_t length;
    size_t taken;

    return !__builtin_mul_overflow(size, count, &length) && bypass_is_large(length) &&
                   stream_write(stream, buffer, length, &taken)
               ? taken / size
               : NEXT(fwrite)(buffer, size, count, stream);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__typeof__(pread64) pread64 __attribute__((alias("pread")));
__typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
