#include "client/preload/bypass.h"

#include "client/preload/pagecache.h"
#include "client/preload/position.h"
#include "client/preload/rangelock.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_MIN_BYTES (512 * SW_KIB)
#define MAX_BYTES (2 * SW_GIB - page_bytes) /* as in the kernel */
#define STATX_FIELDS (STATX_TYPE | STATX_MODE | STATX_INO | STATX_SIZE)

static uint64_t min_bytes = UINT64_MAX;
static uint64_t page_bytes;
static bool waits_for_connection;
static _Thread_local bool in_bypass; /* a call from a signal handler must not enter again */

void
bypass_configure(void)
{
    const char *given = getenv("SPILLWAY_PRELOAD_FROM");

    page_bytes = (uint64_t)getpagesize();
    waits_for_connection = given && *given;
    if (!waits_for_connection)
        min_bytes = DEFAULT_MIN_BYTES;
    else if (sw_parse_size(given, &min_bytes) < 0 || min_bytes == 0) {
        min_bytes = UINT64_MAX;
        (void)fputs("spillway: SPILLWAY_PRELOAD_FROM must be a size such as 512K, so all I/O goes "
                    "through the mount\n",
                    stderr);
    }
}

bool
bypass_is_large(size_t length)
{
    return length >= min_bytes;
}

/* False for a call that the kernel would refuse, or for which it does more than move bytes. */
static bool
is_plain(const struct transfer *transfer, const struct statx *status)
{
    int flags = fcntl(transfer->fd, F_GETFL);
    struct rlimit limit;

    if (flags < 0 || (flags & O_PATH) ||
        ((flags & O_ACCMODE) != O_RDWR &&
         (flags & O_ACCMODE) != (transfer->writes ? O_WRONLY : O_RDONLY)))
        return false;
    if (flags & O_DIRECT) {
        uint64_t offset = transfer->offset == AT_POSITION
                              ? (uint64_t)lseek(transfer->fd, 0, SEEK_CUR)
                              : transfer->offset;

        if (offset % page_bytes != 0 || transfer->length % page_bytes != 0)
            return false;
    }
    return !transfer->writes ||
           (!(flags & (O_APPEND | O_DSYNC)) && !(status->stx_mode & (S_ISUID | S_ISGID)) &&
            getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY);
}

/* Uses cached attributes, so it sends no request. FUSE devices have the major number 0. */
static bool
is_eligible(const struct transfer *transfer, struct statx *status)
{
    return statx(transfer->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_FIELDS, status) == 0 &&
           S_ISREG(status->stx_mode) && status->stx_dev_major == 0 && is_plain(transfer, status) &&
           (transfer->offset != AT_POSITION || !position_may_be_shared(status));
}

bool
bypass_is_possible(const struct transfer *transfer)
{
    int error = errno;
    struct statx status;
    bool possible = is_eligible(transfer, &status);

    errno = error;
    return possible;
}

/* The kernel answers a bad address with EFAULT, where libgfapi would crash. */
static bool
is_addressable(const struct transfer *transfer)
{
    uintptr_t first = sw_round_down((uintptr_t)transfer->buffer, page_bytes);

    return madvise((void *)first, (uintptr_t)transfer->buffer - first + transfer->length,
                   transfer->writes ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0;
}

/* Asking the mount for the size makes it send the writes that it still holds back. */
static bool
flush_mount(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_FIELDS, status) == 0;
}

static struct transfer
part_of(const struct transfer *whole, uint64_t from, uint64_t to)
{
    return (struct transfer){whole->fd, whole->writes, whole->buffer + (from - whole->offset),
                             to - from, from};
}

static ssize_t
through_mount(struct transfer part)
{
    return part.length == 0 ? 0
                            : syscall(part.writes ? SYS_pwrite64 : SYS_pread64, part.fd,
                                      part.buffer, part.length, part.offset);
}

/* As in the kernel, an error after some bytes gives a short count. */
static ssize_t
add_counts(ssize_t first, ssize_t second)
{
    return second >= 0 ? first + second : first > 0 ? first : -1;
}

static ssize_t
read_range(struct gfapi_file *file, const struct transfer *transfer)
{
    uint64_t start = transfer->offset;
    uint64_t end = start + transfer->length;
    uint64_t middle = pagecache_end(transfer->fd, start, end);
    struct transfer rest = part_of(transfer, middle, end);
    struct statx status;

    ssize_t head = through_mount(part_of(transfer, start, middle));
    if (head != (ssize_t)(middle - start) || middle == end)
        return head;
    ssize_t count = flush_mount(transfer->fd, &status) ? gfapi_io_transfer(file, &rest) : -1;
    return add_counts(head, count >= 0 ? count : through_mount(rest));
}

static ssize_t
write_range(struct gfapi_file *file, const struct transfer *transfer)
{
    int fd = transfer->fd;
    uint64_t start = transfer->offset;
    uint64_t end = start + transfer->length;
    uint64_t tail = sw_round_down(end - 1, page_bytes);
    struct statx status;

    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_FIELDS, &status) < 0)
        return through_mount(*transfer);
    /* The mount may still hold earlier writes to these bytes, and may answer a stat from its cache
     * without sending them. A write empties that cache, so an overwrite always has a head. */
    bool overwrites = start < status.stx_size;
    uint64_t middle = sw_round_up(
        sw_max(pagecache_end(fd, start, sw_max(start, tail)), start + overwrites), page_bytes);
    if (middle >= tail)
        return through_mount(*transfer);

    ssize_t head = through_mount(part_of(transfer, start, middle));
    if (head != (ssize_t)(middle - start))
        return head;
    struct transfer pages = part_of(transfer, middle, sw_round_down(end, page_bytes));
    if ((overwrites && !flush_mount(fd, &status)) || gfapi_io_transfer(file, &pages) < 0 ||
        pagecache_end(fd, middle, tail) > middle)
        return through_mount(*transfer);

    ssize_t count = through_mount(part_of(transfer, tail, end));
    if (count < 0)
        return -1;
    if (pagecache_has_pages(fd, middle, tail))
        return through_mount(*transfer);
    /* Left in the cache, the tail would keep the next write of these bytes on the mount. */
    if (end % page_bytes == 0)
        (void)posix_fadvise(fd, (off_t)tail, (off_t)page_bytes, POSIX_FADV_DONTNEED);
    return (ssize_t)(tail - start) + count;
}

static ssize_t
transfer_range(struct gfapi_file *file, const struct transfer *transfer, const struct statx *status)
{
    if (transfer->offset > INT64_MAX - transfer->length)
        return through_mount(*transfer);
    if (!transfer->writes)
        return read_range(file, transfer);

    int lock = rangelock_take(status, transfer->offset, transfer->length);
    ssize_t count = lock >= 0 ? write_range(file, transfer) : through_mount(*transfer);
    rangelock_release(lock);
    return count;
}

/* A read is cut to the file's size, so that it neither claims nor touches more than it fills. */
static bool
trim_read(struct transfer *transfer)
{
    uint64_t offset = transfer->offset == AT_POSITION ? (uint64_t)lseek(transfer->fd, 0, SEEK_CUR)
                                                      : transfer->offset;
    struct statx status;

    if (offset > INT64_MAX - transfer->length || !flush_mount(transfer->fd, &status))
        return false;
    /* With O_DIRECT the mount may refuse a part of a page. */
    if (offset + transfer->length > status.stx_size && (fcntl(transfer->fd, F_GETFL) & O_DIRECT))
        return false;
    transfer->length = sw_min(transfer->length, sw_sub_sat(status.stx_size, offset));
    return transfer->length > 0;
}

static bool
make_call(struct gfapi_file *file, struct transfer *transfer, const struct statx *status,
          ssize_t *result)
{
    bool at_position = transfer->offset == AT_POSITION;

    if ((!transfer->writes && !trim_read(transfer)) || !is_addressable(transfer) ||
        (at_position && !position_claim(transfer)))
        return false;
    *result = transfer_range(file, transfer, status);
    if (at_position)
        position_return_unused(transfer, *result < 0 ? 0 : (size_t)*result);
    return true;
}

bool
bypass(struct transfer transfer, ssize_t *result)
{
    bool at_position = transfer.offset == AT_POSITION;
    int error = errno;
    struct statx status;
    bool made = false;
    int cancellation;

    if (in_bypass || transfer.length > SSIZE_MAX)
        return false;
    transfer.length = sw_min(transfer.length, MAX_BYTES);
    pthread_testcancel();
    in_bypass = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct gfapi_file *file = is_eligible(&transfer, &status)
                                  ? gfapi_io_acquire(&transfer, &status, waits_for_connection)
                                  : NULL;
    if (file) {
        if (at_position)
            position_lock(&status);
        made = make_call(file, &transfer, &status, result);
        error = made && *result < 0 ? errno : error;
        if (at_position)
            position_unlock(&status);
        gfapi_io_release(file);
    }
    pthread_setcancelstate(cancellation, NULL);
    in_bypass = false;
    errno = error;
    return made;
}
