/* The C library's calls that libspillway-preload interposes. See docs/guide/preload.md. */
#undef _FILE_OFFSET_BITS /* or the headers would give two of these one name */
#undef _FORTIFY_SOURCE

#include "client/preload/bypass.h"
#include "client/preload/deferral.h"
#include "client/preload/lease_table.h"
#include "client/preload/position.h"
#include "client/preload/stream.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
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

__attribute__((destructor)) static void
end_leases(void)
{
    bypass_end_leases(ALL_FILES);
}

static void
before_fork(void)
{
    position_mark_inherited();
    end_leases();
}

__attribute__((constructor)) static void
start(void)
{
    position_mark_inherited();
    lease_table_start();
    if (pthread_atfork(before_fork, NULL, lease_table_start) == 0)
        bypass_configure();
}

static bool
try(struct transfer transfer, ssize_t *count)
{
    if (bypass_is_large(transfer.length) && bypass(transfer, count))
        return true;
    if (transfer.writes)
        bypass_before_write(transfer.fd);
    return false;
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

/* The rest are left to the kernel, once it has the file's size: see deferral.h. */

ssize_t
writev(int fd, const struct iovec *parts, int count)
{
    bypass_before_write(fd);
    return NEXT(writev)(fd, parts, count);
}

ssize_t
pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    bypass_before_write(fd);
    return NEXT(pwritev)(fd, parts, count, offset);
}

ssize_t
pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    if (flags & RWF_APPEND)
        bypass_end_leases(fd);
    bypass_before_write(fd);
    return NEXT(pwritev2)(fd, parts, count, offset, flags);
}

/* The argument is an int or a pointer, and either is passed in the same register. */
int
fcntl(int fd, int command, ...)
{
    va_list arguments;

    va_start(arguments, command);
    uintptr_t argument = va_arg(arguments, uintptr_t);
    va_end(arguments);
    if (command == F_SETFL && (argument & O_APPEND))
        bypass_end_leases(fd);
    return NEXT(fcntl)(fd, command, argument);
}

int
close(int fd)
{
    bypass_end_leases(fd);
    return NEXT(close)(fd);
}

int
fclose(FILE *stream)
{
    int error = errno;

    if (!lease_table_is_empty())
        bypass_end_leases(fileno(stream));
    errno = error;
    return NEXT(fclose)(stream);
}

void *
mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    static _Atomic(__typeof__(mmap) *) found;
    static _Atomic bool was_sought; /* dlsym can call an allocator that calls mmap */

    if (!found && !atomic_exchange(&was_sought, true))
        found = NEXT(mmap);
    if (!(flags & MAP_ANONYMOUS))
        deferral_before_mapping(fd);
    return found ? atomic_load(&found)(address, length, protection, flags, fd, offset)
                 : (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}

ssize_t
sendfile(int out_fd, int in_fd, off_t *offset, size_t length)
{
    deferral_before_use_of_size(in_fd);
    return NEXT(sendfile)(out_fd, in_fd, offset, length);
}

ssize_t
splice(int in_fd, off64_t *in_offset, int out_fd, off64_t *out_offset, size_t length,
       unsigned flags)
{
    deferral_before_use_of_size(in_fd);
    return NEXT(splice)(in_fd, in_offset, out_fd, out_offset, length, flags);
}

ssize_t
copy_file_range(int in_fd, off64_t *in_offset, int out_fd, off64_t *out_offset, size_t length,
                unsigned flags)
{
    deferral_before_use_of_size(in_fd);
    return NEXT(copy_file_range)(in_fd, in_offset, out_fd, out_offset, length, flags);
}

/* It may drop the pages by which deferral.c knows of writes that the mount still holds. */
int
posix_fadvise(int fd, off_t offset, off_t length, int advice)
{
    if (advice == POSIX_FADV_DONTNEED && !lease_table_is_empty())
        deferral_before_use_of_size(fd);
    return NEXT(posix_fadvise)(fd, offset, length, advice);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__typeof__(pread64) pread64 __attribute__((alias("pread")));
__typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
__typeof__(pwritev64) pwritev64 __attribute__((alias("pwritev")));
__typeof__(pwritev64v2) pwritev64v2 __attribute__((alias("pwritev2")));
__typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
__typeof__(sendfile64) sendfile64 __attribute__((alias("sendfile")));
__typeof__(posix_fadvise64) posix_fadvise64 __attribute__((alias("posix_fadvise")));
__typeof__(fcntl64) fcntl64 __attribute__((alias("fcntl")));
