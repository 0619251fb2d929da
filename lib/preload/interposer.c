/* The C library's calls that libspillway-preload stands in for. See docs/jobs.md. */
#undef _FILE_OFFSET_BITS /* or the headers would give two of these one name */
#undef _FORTIFY_SOURCE

#include "lib/preload/bypass.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/syscall.h>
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

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
static __typeof__(mmap) *next_mmap;

__attribute__((constructor)) static void
start(void)
{
    next_mmap = NEXT(mmap);
    bypass_configure();
}

static ssize_t
try(int fd, bool writes, void *buffer, size_t length, uint64_t offset)
{
    return bypass_is_large(length) ? bypass((struct transfer){fd, writes, buffer, length, offset})
                                   : -1;
}

ssize_t
read(int fd, void *buffer, size_t length)
{
    ssize_t count = try(fd, false, buffer, length, AT_POSITION);

    return count >= 0 ? count : NEXT(read)(fd, buffer, length);
}

ssize_t
write(int fd, const void *buffer, size_t length)
{
    ssize_t count = try(fd, true, (void *)buffer, length, AT_POSITION);

    return count >= 0 ? count : NEXT(write)(fd, buffer, length);
}

ssize_t
pread(int fd, void *buffer, size_t length, off_t offset)
{
    ssize_t count = offset < 0 ? -1 : try(fd, false, buffer, length, (uint64_t)offset);

    return count >= 0 ? count : NEXT(pread)(fd, buffer, length, offset);
}

ssize_t
pwrite(int fd, const void *buffer, size_t length, off_t offset)
{
    ssize_t count = offset < 0 ? -1 : try(fd, true, (void *)buffer, length, (uint64_t)offset);

    return count >= 0 ? count : NEXT(pwrite)(fd, buffer, length, offset);
}

/* A stream's own calls to the kernel cannot be seen. Returns the bytes done; the stream does the
 * rest. */
static size_t
try_stream(FILE *stream, const void *buffer, size_t length)
{
    int fd = fileno(stream);
    off_t offset = fd >= 0 && __fwritable(stream) && fflush(stream) == 0 ? ftello(stream) : -1;
    ssize_t count = offset < 0 ? -1 : try(fd, true, (void *)buffer, length, (uint64_t)offset);

    return count > 0 && fseeko(stream, offset + count, SEEK_SET) == 0 ? (size_t)count : 0;
}

size_t
fwrite(const void *buffer, size_t size, size_t count, FILE *stream)
{
    size_t length;

    if (__builtin_mul_overflow(size, count, &length) || !bypass_is_large(length))
        return NEXT(fwrite)(buffer, size, count, stream);
    flockfile(stream);
    size_t done = try_stream(stream, buffer, length);
    done += NEXT(fwrite)((const char *)buffer + done, 1, length - done, stream);
    funlockfile(stream);
    return done / size;
}

/* dlsym may allocate, and an allocator may map. */
void *
mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    if (!(flags & MAP_ANONYMOUS))
        bypass_exclude(fd);
    return next_mmap ? next_mmap(address, length, protection, flags, fd, offset)
                     : (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__typeof__(pread64) pread64 __attribute__((alias("pread")));
__typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
__typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
