#include "client/preload/stripes.h"

#include "client/preload/deferral.h"
#include "client/preload/gather.h"
#include "client/preload/lease_table.h"
#include "client/preload/small_writes.h"

static ssize_t
under_stripe_lease(const struct route *route, const struct transfer *part, uint64_t stripe)
{
    struct lease *lease = lease_table_acquire(part, &route->status, false, stripe);

    if (!lease)
        return through_mount(*part);
    lease->origin = stripe * route->lease->stripe_bytes;

    ssize_t count = ranges_transfer_in_stripe(lease, part);
    int error = errno;
    lease_table_release(lease);
    errno = error;
    return count;
}

/* Only the mount can make a stripe's file, so it gets the first page. */
static ssize_t
write_new_stripe(const struct route *route, const struct transfer *part, uint64_t stripe)
{
    uint64_t end = part->offset + part->length;
    uint64_t rest = sw_min(sw_round_up(part->offset + 1, page_bytes()), end);
    ssize_t count = through_mount(transfer_part(part, part->offset, rest));
    struct transfer others = transfer_part(part, rest, end);

    if (count != (ssize_t)(rest - part->offset) || rest == end)
        return count;
    return add_counts(count, flush_mount(part->fd) ? under_stripe_lease(route, &others, stripe)
                                                   : through_mount(others));
}

static ssize_t
transfer_in_stripe(const struct route *route, const struct transfer *part, uint64_t stripe)
{
    struct lease *file = route->lease;

    if (stripe == 0 && !(part->writes && file->is_striped))
        return ranges_transfer(route, part);

    gather_settle(file);
    deferral_prepare(file);
    /* The next lease's ticket says whether the file has become striped, or never will. */
    if (!file->is_striped)
        file->page->has_ended = true;
    if (route->is_small)
        small_writes_disable(part->fd);
    if (stripe == 0 || route->is_small)
        return through_mount(*part);
    return part->writes && !lease_table_has_stripe(&route->status, stripe)
               ? write_new_stripe(route, part, stripe)
               : under_stripe_lease(route, part, stripe);
}

ssize_t
stripes_transfer(const struct route *route, const struct transfer *transfer)
{
    uint64_t stripe_bytes = route->lease->stripe_bytes;
    uint64_t end = transfer->offset + transfer->length;
    ssize_t done = 0;

    if (stripe_bytes == 0 || transfer->offset > INT64_MAX - transfer->length)
        return ranges_transfer(route, transfer);
    for (uint64_t at = transfer->offset; at < end;) {
        struct transfer part =
            transfer_part(transfer, at, sw_min(end, sw_round_up(at + 1, stripe_bytes)));
        ssize_t count = transfer_in_stripe(route, &part, at / stripe_bytes);

        done = add_counts(done, count);
        if (count != (ssize_t)part.length)
            break;
        at += part.length;
    }
    return done;
}
