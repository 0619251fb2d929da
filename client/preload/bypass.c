#include "client/preload/bypass.h"

#include "client/preload/append.h"
#include "client/preload/deferral.h"
#include "client/preload/gather.h"
#include "client/preload/lease_table.h"
#include "client/preload/position.h"
#include "client/preload/rangelock.h"
#include "client/preload/small_writes.h"
#include "client/preload/strided.h"
#include "client/preload/stripes.h"
#include "client/preload/vector.h"
#include "lib/common/units.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define DEFAULT_MIN_BYTES (512 * SW_KIB)

static uint64_t min_bytes = UINT64_MAX;
static _Thread_local bool in_bypass; /* a call from a signal handler must not enter again */

void
bypass_configure(void)
{
    const char *given = getenv("SPILLWAY_PRELOAD_FROM");

    if (!given || !*given)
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
is_plain(const struct transfer *transfer, const struct statx *status, int flags)
{
    struct rlimit limit;

    if (flags < 0 || (flags & O_PATH) ||
        ((flags & O_ACCMODE) != O_RDWR &&
         (flags & O_ACCMODE) != (transfer->writes ? O_WRONLY : O_RDONLY)))
        return false;
    if (flags & O_DIRECT) {
        uint64_t offset = transfer->offset == AT_POSITION
                              ? (uint64_t)lseek(transfer->fd, 0, SEEK_CUR)
                              : transfer->offset;

        if (offset % page_bytes() != 0 || transfer->length % page_bytes() != 0)
            return false;
    }
    return !transfer->writes ||
           (!(flags & O_DSYNC) && !(status->stx_mode & (S_ISUID | S_ISGID)) &&
            getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY);
}

static bool
suits_append(const struct transfer *transfer, int flags)
{
    return transfer->offset == AT_POSITION && !(flags & O_DIRECT) &&
           bypass_is_large(transfer->length) && transfer->length <= SW_LEASE_MAX_APPEND_BYTES;
}

/* Sends no request. */
static bool
is_eligible(const struct transfer *transfer, struct route *route)
{
    int flags = may_be_on_volume(transfer->fd, &route->status) ? fcntl(transfer->fd, F_GETFL) : -1;

    route->appends = transfer->writes && (flags & O_APPEND);
    if (!is_plain(transfer, &route->status, flags) ||
        (route->appends && !suits_append(transfer, flags)))
        return false;
    route->may_be_inherited = position_may_be_shared(&route->status);
    return transfer->offset != AT_POSITION || !route->may_be_inherited;
}

bool
bypass_is_possible(const struct transfer *transfer)
{
    int error = errno;
    struct route route;
    bool possible = !in_bypass && min_bytes != UINT64_MAX && is_eligible(transfer, &route);

    errno = error;
    return possible;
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
 * A copy of our own would crash at a bad address. The kernel finds those for the rest, but a page
 * fault that needs the brick could wait for the very call that caused it.
 */
static bool
is_safe_to_use(const struct route *route, const struct transfer *transfer)
{
    if (transfer->parts)
        return lease_scratch(route->lease) && vector_fault_in(transfer);
    return (!route->is_small && !deferral_has_mapped_volume(&route->status)) ||
           transfer_fault_in(transfer);
}

/* A small write bypasses the mount only while the file has no other writer to take turns with. */
static ssize_t
transfer_at_offset(const struct route *route, const struct transfer *transfer)
{
    bool locks = transfer->writes && !route->is_small;
    int lock = locks ? rangelock_take(&route->status, transfer->offset, transfer->length) : -1;

    if (locks && lock < 0) {
        gather_settle(route->lease);
        return through_mount(*transfer);
    }
    ssize_t count = (transfer->parts ? vector_transfer : stripes_transfer)(route, transfer);
    rangelock_release(lock);
    return count;
}

static bool
make_call(const struct route *route, struct transfer *transfer, ssize_t *result)
{
    bool at_position = transfer->offset == AT_POSITION;

    if (route->appends)
        return append_transfer(route->lease, transfer, result);
    if ((!transfer->writes && !trim_read(transfer)) || !is_safe_to_use(route, transfer) ||
        (at_position && !position_claim(transfer)))
        return false;
    *result = transfer_at_offset(route, transfer);
    if (at_position)
        position_return_unused(transfer, *result < 0 ? 0 : (size_t)*result);
    return true;
}

static bool
find_route(struct route *route, const struct transfer *transfer)
{
    *route = (struct route){.is_small = !bypass_is_large(transfer->length)};
    if (is_eligible(transfer, route))
        route->lease = lease_table_acquire(transfer, &route->status, route->is_small, 0);
    if (!route->lease && transfer->writes)
        small_writes_disable(transfer->fd);
    return route->lease;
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

static bool
is_worth_a_look(struct transfer *transfer)
{
    if (transfer->part_count != 0) {
        int error = errno;
        struct statx status;
        bool is_measured = may_be_on_volume(transfer->fd, &status) && vector_measure(transfer);

        errno = error;
        if (!is_measured)
            return false;
    }
    return transfer->length <= SSIZE_MAX &&
           (bypass_is_large(transfer->length) ||
            (transfer->writes && transfer->length < DEFAULT_MIN_BYTES &&
             small_writes_count(transfer->fd, transfer->length)));
}

bool
bypass(struct transfer transfer, ssize_t *result)
{
    bool at_position = transfer.offset == AT_POSITION;
    struct route route;
    bool made = false;

    if (in_bypass || min_bytes == UINT64_MAX || !is_worth_a_look(&transfer))
        return false;
    transfer.length = sw_min(transfer.length, transfer_max_bytes());
    pthread_testcancel();
    struct caller caller = enter();
    if (find_route(&route, &transfer)) {
        if (at_position)
            position_lock(&route.status);
        made = make_call(&route, &transfer, result);
        caller.error = made && *result < 0 ? errno : caller.error;
        if (at_position)
            position_unlock(&route.status);
        lease_table_release(route.lease);
    }
    leave(caller);
    return made;
}

bool
bypass_small_read(struct transfer transfer, ssize_t *result)
{
    if (strided_is_ignored(transfer.fd) || in_bypass || min_bytes == UINT64_MAX ||
        transfer.length == 0 || bypass_is_large(transfer.length))
        return false;
    pthread_testcancel();
    struct caller caller = enter();
    bool made = strided_read(transfer, result);
    caller.error = made && *result < 0 ? errno : caller.error;
    leave(caller);
    return made;
}

void
bypass_end_reads(int fd)
{
    if (in_bypass)
        return;
    struct caller caller = enter();
    strided_end(fd);
    leave(caller);
}

void
bypass_before_write(int fd)
{
    struct statx status;

    if (in_bypass || lease_table_is_empty())
        return;
    struct caller caller = enter();
    if (may_be_on_volume(fd, &status) && lease_table_has_writer(&status)) {
        lease_table_settle(&status);
        if (fcntl(fd, F_GETFL) & O_APPEND)
            (void)get_status(fd, &status);
    }
    leave(caller);
}

/* The action gets the descriptor's file, or NULL for ALL_FILES. */
static void
act_on_leases(int fd, void (*action)(const struct statx *status))
{
    struct statx status;

    if (in_bypass || lease_table_is_empty())
        return;
    struct caller caller = enter();
    if (fd == ALL_FILES || may_be_on_volume(fd, &status))
        action(fd == ALL_FILES ? NULL : &status);
    leave(caller);
}

void
bypass_settle(int fd)
{
    act_on_leases(fd, lease_table_settle);
}

void
bypass_end_leases(int fd)
{
    act_on_leases(fd, lease_table_close);
}

static void
refresh_size(int fd, const struct statx *status)
{
    if (lease_table_has_writer(status))
        deferral_before_use_of_size(fd);
}

void
bypass_share(int fd)
{
    if (in_bypass)
        return;
    struct caller caller = enter();
    if (fd == ALL_FILES)
        position_mark_all(refresh_size);
    else
        position_mark(fd, refresh_size);
    leave(caller);
}

bool
bypass_take_loss(int fd)
{
    int error = errno;
    struct statx status;
    bool is_lost =
        gather_has_loss() && may_be_on_volume(fd, &status) && gather_take_loss(file_id_of(&status));

    errno = error;
    return is_lost;
}
