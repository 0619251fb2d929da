/* The C library's calls that libspillway-preload interposes. See docs/guide/preload.md. */
#undef _FILE_OFFSET_BITS /* or the headers would give two of these one name */
#undef _FORTIFY_SOURCE

#include "client/preload/aio.h"
#include "client/preload/bypass.h"
#include "client/preload/deferral.h"
#include "client/preload/lease_table.h"
#include "client/preload/next.h"
#include "client/preload/position.h"
#include "client/preload/small_writes.h"
#include "client/preload/stream.h"
#include "client/preload/window.h"

#include <aio.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

_Static_assert(sizeof(off_t) == sizeof(off64_t),
               "the calls that end in 64 are the same as those that do not");

__attribute__((destructor)) static void
finish(void)
{
    bypass_end_reads(ALL_FILES);
    bypass_end_leases(ALL_FILES);
}

static void
before_fork(void)
{
    position_mark_all(NULL);
    bypass_end_leases(ALL_FILES);
}

__attribute__((constructor)) static void
start(void)
{
    position_mark_all(NULL);
    lease_table_start();
    window_configure();
    if (pthread_atfork(before_fork, NULL, lease_table_start) == 0)
        bypass_configure();
}

static bool
try(struct transfer transfer, ssize_t *count)
{
    if (bypass(transfer, count))
        return true;
    if (transfer.writes)
        bypass_before_write(transfer.fd);
    return !transfer.writes && !transfer.parts && bypass_small_read(transfer, count);
}

/* As for preadv2, the offset -1 is the position. */
static bool
try_vector(int fd, bool writes, const struct iovec *parts, int count, off_t offset, ssize_t *moved)
{
    return offset >= -1 && count > 0 && parts &&
           try((struct transfer){fd, writes, NULL, 0, (uint64_t)offset, parts, count}, moved);
}

static bool
try_stream(FILE *stream, bool writes, void *buffer, size_t size, size_t count, size_t *items)
{
    size_t length;

    if (__builtin_mul_overflow(size, count, &length) ||
        !stream_transfer(stream, writes, buffer, length, items))
        return false;
    *items /= size;
    return true;
}

/* Returns whether written bytes have been lost. */
static bool
before_close(int fd)
{
    bypass_end_leases(fd);
    bypass_end_reads(fd);
    small_writes_disable(fd);
    aio_note_closed(fd);
    return bypass_take_loss(fd);
}

static int
report(bool has_lost, int result)
{
    if (has_lost)
        errno = EIO;
    return has_lost ? -1 : result;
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

ssize_t
readv(int fd, const struct iovec *parts, int count)
{
    ssize_t moved;

    return try_vector(fd, false, parts, count, -1, &moved) ? moved : NEXT(readv)(fd, parts, count);
}

ssize_t
writev(int fd, const struct iovec *parts, int count)
{
    ssize_t moved;

    return try_vector(fd, true, parts, count, -1, &moved) ? moved : NEXT(writev)(fd, parts, count);
}

ssize_t
preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
    ssize_t moved;

    return offset >= 0 && try_vector(fd, false, parts, count, offset, &moved)
               ? moved
               : NEXT(preadv)(fd, parts, count, offset);
}

ssize_t
pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    ssize_t moved;

    return offset >= 0 && try_vector(fd, true, parts, count, offset, &moved)
               ? moved
               : NEXT(pwritev)(fd, parts, count, offset);
}

ssize_t
preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    ssize_t moved;

    return flags == 0 && try_vector(fd, false, parts, count, offset, &moved)
               ? moved
               : NEXT(preadv2)(fd, parts, count, offset, flags);
}

ssize_t
pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    ssize_t moved;

    if (flags != 0) /* they may ask to append, or to sync */
        bypass_end_leases(fd);
    return flags == 0 && try_vector(fd, true, parts, count, offset, &moved)
               ? moved
               : NEXT(pwritev2)(fd, parts, count, offset, flags);
}

size_t
fread(void *buffer, size_t size, size_t count, FILE *stream)
{
    size_t items;

    return try_stream(stream, false, buffer, size, count, &items)
               ? items
               : NEXT(fread)(buffer, size, count, stream);
}

size_t
fwrite(const void *buffer, size_t size, size_t count, FILE *stream)
{
    size_t items;

    return try_stream(stream, true, (void *)buffer, size, count, &items)
               ? items
               : NEXT(fwrite)(buffer, size, count, stream);
}

int
aio_read(struct aiocb *request)
{
    return aio_bypass(request, false) ? 0 : NEXT(aio_read)(request);
}

int
aio_write(struct aiocb *request)
{
    return aio_bypass(request, true) ? 0 : NEXT(aio_write)(request);
}

int
lio_listio(int mode, struct aiocb *const requests[restrict], int count, struct sigevent *event)
{
    for (int i = 0; i < count; i++) {
        if (requests[i])
            aio_note_queued(requests[i]->aio_fildes);
    }
    return NEXT(lio_listio)(mode, requests, count, event);
}

int
fsync(int fd)
{
    bypass_settle(fd);
    return report(bypass_take_loss(fd), NEXT(fsync)(fd));
}

int
fdatasync(int fd)
{
    bypass_settle(fd);
    return report(bypass_take_loss(fd), NEXT(fdatasync)(fd));
}

int
close(int fd)
{
    bool has_lost = before_close(fd);

    return report(has_lost, NEXT(close)(fd));
}

int
fclose(FILE *stream)
{
    int error = errno;
    int fd = fileno(stream);

    errno = error;
    bool has_lost = fd >= 0 && before_close(fd);
    return report(has_lost, NEXT(fclose)(stream));
}

/* The rest are left to the kernel, once it has the file's size: see deferral.h. */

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
__typeof__(preadv64) preadv64 __attribute__((alias("preadv")));
__typeof__(preadv64v2) preadv64v2 __attribute__((alias("preadv2")));
__typeof__(aio_read64) aio_read64 __attribute__((alias("aio_read")));
__typeof__(aio_write64) aio_write64 __attribute__((alias("aio_write")));
__typeof__(lio_listio64) lio_listio64 __attribute__((alias("lio_listio")));
__typeof__(pwritev64) pwritev64 __attribute__((alias("pwritev")));
__typeof__(pwritev64v2) pwritev64v2 __attribute__((alias("pwritev2")));
__typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
__typeof__(sendfile64) sendfile64 __attribute__((alias("sendfile")));
__typeof__(posix_fadvise64) posix_fadvise64 __attribute__((alias("posix_fadvise")));
__typeof__(fcntl64) fcntl64 __attribute__((alias("fcntl")));
