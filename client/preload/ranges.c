#include "client/preload/ranges.h"

#include "client/preload/channel.h"
#include "client/preload/deferral.h"
#include "client/preload/gather.h"
#include "client/preload/pagecache.h"
#include "client/preload/pfs.h"
#include "client/preload/replicas.h"
#include "client/preload/ring.h"
#include "client/preload/small_writes.h"

/* So many small writes after a large one, such as a record's markers, go the same way as it. */
#define FEW_SMALL_WRITES 4

/* The ring gets no grant for bytes that are on the PFS, for instance. */
static bool
around_mount(struct lease *lease, struct transfer part)
{
    part.offset -= lease->origin;

    bool is_well =
        lease_check(lease) && (ring_transfer(lease, &part) || pfs_transfer(lease, &part) ||
                               channel_transfer(lease, &part));

    FOR_EACH_REPLICA (replica, lease)
        is_well = is_well && !replica->page->is_migrating;
    return is_well;
}

/* Small calls leave cached pages at both ends of a record, so the middle is sought from its centre.
 */
static ssize_t
read_ranges(struct lease *lease, const struct transfer *transfer)
{
    int fd = transfer->fd;
    uint64_t start = transfer->offset;
    uint64_t end = start + transfer->length;
    uint64_t centre = start + transfer->length / 2;
    uint64_t tail = pagecache_start(fd, centre, end);

    tail = tail > centre ? tail : end;
    uint64_t middle = pagecache_end(fd, start, tail);
    ssize_t done = through_mount(transfer_part(transfer, start, middle));
    if (done != (ssize_t)(middle - start))
        return done;
    if (middle < tail && around_mount(lease, transfer_part(transfer, middle, tail)))
        done += (ssize_t)(tail - middle);
    return add_counts(done, through_mount(transfer_part(transfer, start + (uint64_t)done, end)));
}

/* No cached page can be newer than the brick's while nobody has the file open for writing. */
static ssize_t
read_regardless_of_cache(struct lease *lease, const struct transfer *transfer)
{
    lease->was_shared = false;
    return !lease->page->is_shared && around_mount(lease, *transfer) && !lease->was_shared &&
                   !lease->page->is_shared
               ? (ssize_t)transfer->length
               : through_mount(*transfer);
}

static uint64_t
start_of_tail(const struct transfer *transfer)
{
    return sw_max(transfer->offset,
                  sw_round_down(transfer->offset + transfer->length - 1, page_bytes()));
}

/* Ends a write whose bytes from `middle` on are on the brick. */
static ssize_t
write_tail(struct lease *lease, const struct transfer *transfer, uint64_t middle)
{
    int fd = transfer->fd;
    uint64_t end = transfer->offset + transfer->length;
    uint64_t tail = start_of_tail(transfer);

    deferral_prepare(lease);
    if (middle < tail && pagecache_end(fd, middle, tail) > middle)
        return through_mount(*transfer);
    ssize_t count = through_mount(transfer_part(transfer, tail, end));
    if (count < 0)
        return -1;
    if (middle < tail && pagecache_has_pages(fd, middle, tail))
        return through_mount(*transfer);

    /* Left in the cache, the tail would keep the next write of these bytes on the mount. */
    pagecache_drop(fd, tail, end);
    deferral_allow(lease, end);
    return (ssize_t)(tail - transfer->offset) + count;
}

static ssize_t
write_in_three_ranges(struct lease *lease, const struct transfer *transfer, bool overwrites)
{
    int fd = transfer->fd;
    uint64_t start = transfer->offset;
    uint64_t tail = start_of_tail(transfer);

    /* The mount may still hold earlier writes to these bytes, and may answer a stat from its cache
     * without sending them. A write empties that cache, so an overwrite always has a head. */
    uint64_t middle =
        sw_round_up(sw_max(pagecache_end(fd, start, tail), start + overwrites), page_bytes());

    deferral_prepare(lease);
    if (middle >= tail)
        return through_mount(*transfer);

    ssize_t head = through_mount(transfer_part(transfer, start, middle));
    if (head != (ssize_t)(middle - start))
        return head;
    /* The middle has the tail's bytes too, so that a later write cannot leave a gap before it. */
    if ((overwrites && !flush_mount(fd)) ||
        !replicas_begin(lease, middle - lease->origin, tail - lease->origin) ||
        !around_mount(lease, transfer_part(transfer, middle, start + transfer->length)))
        return through_mount(*transfer);
    return write_tail(lease, transfer, middle);
}

static ssize_t
write_large(const struct route *route, const struct transfer *transfer)
{
    struct lease *lease = route->lease;
    struct statx status;

    gather_settle(lease);
    lease->small_writes = 0;
    lease->was_shared = false;
    small_writes_enable(transfer->fd);
    if (!get_cached_status(transfer->fd, &status))
        return through_mount(*transfer);
    if (route->may_be_inherited || !deferral_is_allowed(lease, transfer, &status))
        return replicas_end(
            lease, transfer,
            write_in_three_ranges(lease, transfer, transfer->offset < status.stx_size));

    /* A holder on another host learns only now of a descriptor whose writes the mount may hold. */
    if (!around_mount(lease, *transfer) || lease->was_shared)
        return write_in_three_ranges(lease, transfer, true);
    return deferral_was_observed(lease) ? write_tail(lease, transfer, transfer->offset)
                                        : (ssize_t)transfer->length;
}

/*
 * The write goes through the mount, as any small one did before it. The brick gets all of those
 * first, so that the bytes that are gathered next follow them without a gap.
 */
static ssize_t
begin_deferral(struct lease *lease, const struct transfer *transfer)
{
    lease->small_writes = FEW_SMALL_WRITES;
    if (!flush_mount(transfer->fd) || !around_mount(lease, *transfer))
        return through_mount(*transfer);
    deferral_prepare(lease);

    ssize_t count = through_mount(*transfer);
    uint64_t end = transfer->offset + transfer->length;
    pagecache_drop(transfer->fd, transfer->offset, end);
    if (count == (ssize_t)transfer->length)
        deferral_allow(lease, end);
    return count;
}

static bool
defer_small(struct lease *lease, const struct transfer *transfer)
{
    bool is_among_large = lease->small_writes < FEW_SMALL_WRITES;

    lease->small_writes += is_among_large;
    lease->was_shared = false;
    return (is_among_large ? around_mount(lease, *transfer)
                           : lease->memory && gather_write(lease, transfer)) &&
           !lease->was_shared && !deferral_was_observed(lease);
}

static ssize_t
write_small(const struct route *route, const struct transfer *transfer)
{
    struct lease *lease = route->lease;

    if (!route->may_be_inherited && deferral_is_allowed(lease, transfer, &route->status) &&
        defer_small(lease, transfer))
        return (ssize_t)transfer->length;

    gather_settle(lease);
    if (!route->may_be_inherited && lease->memory &&
        deferral_can_begin(lease, transfer, &route->status))
        return begin_deferral(lease, transfer);
    deferral_prepare(lease);
    small_writes_disable(transfer->fd);
    return through_mount(*transfer);
}

ssize_t
ranges_transfer(const struct route *route, const struct transfer *transfer)
{
    if (transfer->offset > INT64_MAX - transfer->length)
        return through_mount(*transfer);
    if (!transfer->writes)
        return (pagecache_is_visible(transfer->fd) ? read_ranges : read_regardless_of_cache)(
            route->lease, transfer);
    return route->is_small ? write_small(route, transfer) : write_large(route, transfer);
}

/*
 * A write always has a head, which makes the whole file dirty before its stripe changes. A stripe's
 * brick does not know who has the whole file open, so a read needs to see the cache.
 */
ssize_t
ranges_transfer_in_stripe(struct lease *lease, const struct transfer *transfer)
{
    if (transfer->writes)
        return replicas_end(lease, transfer, write_in_three_ranges(lease, transfer, true));
    return pagecache_is_visible(transfer->fd) ? read_ranges(lease, transfer)
                                              : through_mount(*transfer);
}
