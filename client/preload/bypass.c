#include "client/preload/bypass.h"

#include "client/preload/deferral.h"
#include "client/preload/gfapi_io.h"
#include "client/preload/lease_table.h"
#include "client/preload/pagecache.h"
#include "client/preload/position.h"
#include "client/preload/rangelock.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_MIN_BYTES (512 * SW_KIB)
#define MAX_BYTES (2 * SW_GIB - page_bytes) /* as in the kernel */

/* A call's ways around the mount. It has at least one. */
struct route {
    struct statx status;
    struct lease *lease;
    struct gfapi_file *gfapi;
};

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

/* Sends no request. */
static bool
is_eligible(const struct transfer *transfer, struct statx *status)
{
    return may_be_on_volume(transfer->fd, status) && is_plain(transfer, status) &&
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

/* Asking the mount for the size makes it send the writes that it still holds back. */
static bool
flush_mount(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATUS_FIELDS, status) == 0;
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

/* The brick grants nothing for bytes that are on the PFS, for instance. */
static ssize_t
around_mount(struct route *route, struct transfer part)
{
    if (route->lease && lease_transfer(route->lease, &part))
        return (ssize_t)part.length;
    if (!route->gfapi && transfer_fault_in(&part))
        route->gfapi = gfapi_io_acquire(&part, &route->status, waits_for_connection);
    return route->gfapi ? gfapi_io_transfer(route->gfapi, &part) : -1;
}

static ssize_t
read_range(struct route *route, const struct transfer *transfer)
{
    uint64_t start = transfer->offset;
    uint64_t end = start + transfer->length;
    uint64_t middle = pagecache_end(transfer->fd, start, end);
    struct transfer rest = part_of(transfer, middle, end);
    struct statx status;

    ssize_t head = through_mount(part_of(transfer, start, middle));
    if (head != (ssize_t)(middle - start) || middle == end)
        return head;
    ssize_t count = get_status(transfer->fd, &status) ? around_mount(route, rest) : -1;
    return add_counts(head, count >= 0 ? count : through_mount(rest));
}

static uint64_t
start_of_tail(const struct transfer *transfer)
{
    return sw_max(transfer->offset,
                  sw_round_down(transfer->offset + transfer->length - 1, page_bytes));
}

/* Ends a write whose bytes from `middle` up to its tail are on the brick. */
static ssize_t
write_tail(struct route *route, const struct transfer *transfer, uint64_t middle)
{
    int fd = transfer->fd;
    uint64_t end = transfer->offset + transfer->length;
    uint64_t tail = start_of_tail(transfer);

    if (pagecache_end(fd, middle, tail) > middle)
        return through_mount(*transfer);
    if (route->lease)
        deferral_prepare(route->lease);
    ssize_t count = through_mount(part_of(transfer, tail, end));
    if (count < 0)
        return -1;
    if (pagecache_has_pages(fd, middle, tail))
        return through_mount(*transfer);

    /* Left in the cache, the tail would keep the next write of these bytes on the mount. */
    if (route->lease || end % page_bytes == 0)
        (void)syscall(SYS_fadvise64, fd, sw_round_down(tail, page_bytes), page_bytes,
                      POSIX_FADV_DONTNEED);
    if (route->lease)
        deferral_allow(route->lease, end);
    return (ssize_t)(tail - transfer->offset) + count;
}

static ssize_t
write_in_three_ranges(struct route *route, const struct transfer *transfer, uint64_t kernel_size)
{
    int fd = transfer->fd;
    uint64_t start = transfer->offset;
    uint64_t end = start + transfer->length;
    uint64_t tail = start_of_tail(transfer);
    struct statx status;

    /* The mount may still hold earlier writes to these bytes, and may answer a stat from its cache
     * without sending them. A write empties that cache, so an overwrite always has a head. */
    bool overwrites = start < kernel_size;
    uint64_t middle =
        sw_round_up(sw_max(pagecache_end(fd, start, tail), start + overwrites), page_bytes);
    if (middle >= tail)
        return through_mount(*transfer);

    ssize_t head = through_mount(part_of(transfer, start, middle));
    if (head != (ssize_t)(middle - start))
        return head;
    /* A lease writes the tail's bytes too, so that a later write cannot leave a gap before it. */
    uint64_t middle_end = route->lease ? end : sw_round_down(end, page_bytes);
    if ((overwrites && !flush_mount(fd, &status)) ||
        around_mount(route, part_of(transfer, middle, middle_end)) < 0)
        return through_mount(*transfer);
    return write_tail(route, transfer, middle);
}

static ssize_t
write_range(struct route *route, const struct transfer *transfer)
{
    struct lease *lease = route->lease;
    struct statx status;

    if (!get_cached_status(transfer->fd, &status))
        return through_mount(*transfer);
    if (lease && deferral_is_allowed(lease, transfer, &status) && lease_transfer(lease, transfer))
        return deferral_was_observed(lease) ? write_tail(route, transfer, transfer->offset)
                                            : (ssize_t)transfer->length;
    if (lease)
        deferral_prepare(lease);
    return write_in_three_ranges(route, transfer, status.stx_size);
}

static ssize_t
transfer_range(struct route *route, const struct transfer *transfer)
{
    if (transfer->offset > INT64_MAX - transfer->length)
        return through_mount(*transfer);
    if (!transfer->writes)
        return read_range(route, transfer);

    int lock = rangelock_take(&route->status, transfer->offset, transfer->length);
    ssize_t count = lock >= 0 ? write_range(route, transfer) : through_mount(*transfer);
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

    if (offset > INT64_MAX - transfer->length || !get_status(transfer->fd, &status))
        return false;
    /* With O_DIRECT the mount may refuse a part of a page. */
    if (offset + transfer->length > status.stx_size && (fcntl(transfer->fd, F_GETFL) & O_DIRECT))
        return false;
    transfer->length = sw_min(transfer->length, sw_sub_sat(status.stx_size, offset));
    return transfer->length > 0;
}

/*
 * libgfapi would crash at a bad address. Under a lease the kernel finds those, but a page fault
 * that needs the brick could wait for the very call that caused it.
 */
static bool
is_safe_to_use(const struct route *route, const struct transfer *transfer)
{
    return (route->lease && !deferral_has_mapped_volume(&route->status)) ||
           transfer_fault_in(transfer);
}

static bool
make_call(struct route *route, struct transfer *transfer, ssize_t *result)
{
    bool at_position = transfer->offset == AT_POSITION;

    if ((!transfer->writes && !trim_read(transfer)) || !is_safe_to_use(route, transfer) ||
        (at_position && !position_claim(transfer)))
        return false;
    *result = transfer_range(route, transfer);
    if (at_position)
        position_return_unused(transfer, *result < 0 ? 0 : (size_t)*result);
    return true;
}

static bool
find_route(struct route *route, const struct transfer *transfer)
{
    *route = (struct route){0};
    if (!is_eligible(transfer, &route->status))
        return false;
    route->lease = lease_table_acquire(transfer, &route->status);
    if (!route->lease)
        route->gfapi = gfapi_io_acquire(transfer, &route->status, waits_for_connection);
    return route->lease || route->gfapi;
}

/* What `leave` restores. */
struct caller {
    int error;
    int cancellation;
};

static struct caller
enter(void)
{
    struct caller caller = {errno};

    in_bypass = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancellation);
    return caller;
}

static void
leave(struct caller caller)
{
    pthread_setcancelstate(caller.cancellation, NULL);
    in_bypass = false;
    errno = caller.error;
}

bool
bypass(struct transfer transfer, ssize_t *result)
{
    bool at_position = transfer.offset == AT_POSITION;
    struct route route;
    bool made = false;

    if (in_bypass || transfer.length > SSIZE_MAX)
        return false;
    transfer.length = sw_min(transfer.length, MAX_BYTES);
    pthread_testcancel();
    struct caller caller = enter();
    if (find_route(&route, &transfer)) {
        if (at_position)
            position_lock(&route.status);
        made = make_call(&route, &transfer, result);
        caller.error = made && *result < 0 ? errno : caller.error;
        if (at_position)
            position_unlock(&route.status);
        if (route.lease)
            lease_table_release(route.lease);
        if (route.gfapi)
            gfapi_io_release(route.gfapi);
    }
    leave(caller);
    return made;
}

void
bypass_before_write(int fd)
{
    struct statx status;

    if (in_bypass || lease_table_is_empty())
        return;
    struct caller caller = enter();
    if ((fcntl(fd, F_GETFL) & O_APPEND) && may_be_on_volume(fd, &status) &&
        lease_table_has_writer(&status))
        (void)get_status(fd, &status);
    leave(caller);
}

void
bypass_end_leases(int fd)
{
    struct statx status;

    if (in_bypass || lease_table_is_empty())
        return;
    struct caller caller = enter();
    if (fd == ALL_FILES || may_be_on_volume(fd, &status))
        lease_table_close(fd == ALL_FILES ? NULL : &status);
    leave(caller);
}
