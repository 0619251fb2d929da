#include "client/preload/deferral.h"

#include "client/preload/pagecache.h"

/* Gluster's client may keep the bytes of a smaller file from a lookup. */
#define MIN_OFFSET SW_MIB

/* By inode number. A file that collides with another is only slower. */
static _Atomic bool mapped[1 << 18];
static _Atomic bool mapped_devices[256]; /* likewise, by minor number */

void
deferral_prepare(struct lease *lease)
{
    lease->may_defer = false;
    lease->observations = lease->page->observations;
}

void
deferral_allow(struct lease *lease, uint64_t end)
{
    lease->may_defer = true;
    lease->mount_end = end;
}

bool
deferral_was_observed(const struct lease *lease)
{
    return lease->page->observations != lease->observations;
}

/*
 * The mount may still hold writes that must not land after this one. Ours end at mount_end. The
 * program's others lie below the kernel's size, and have left pages there unless they were direct.
 */
static bool
may_overtake(const struct lease *lease, const struct transfer *transfer, const struct statx *status)
{
    uint64_t start = transfer->offset;

    return start < lease->mount_end ||
           (start < sw_round_up(status->stx_size, page_bytes()) &&
            ((start < status->stx_size && (fcntl(transfer->fd, F_GETFL) & O_DIRECT)) ||
             pagecache_end(transfer->fd, start, start + transfer->length) > start));
}

static bool
is_suitable(const struct lease *lease, const struct transfer *transfer, const struct statx *status)
{
    return !lease->page->is_shared && !lease_is_replicated(lease) &&
           transfer->offset >= MIN_OFFSET && !mapped[status->stx_ino % SW_COUNT(mapped)];
}

bool
deferral_can_begin(const struct lease *lease, const struct transfer *transfer,
                   const struct statx *status)
{
    return !lease->may_defer && is_suitable(lease, transfer, status);
}

bool
deferral_is_allowed(const struct lease *lease, const struct transfer *transfer,
                    const struct statx *status)
{
    return lease->may_defer && !deferral_was_observed(lease) &&
           is_suitable(lease, transfer, status) && !may_overtake(lease, transfer, status);
}

bool
deferral_has_mapped_volume(const struct statx *status)
{
    return mapped_devices[status->stx_dev_minor % SW_COUNT(mapped_devices)];
}

/* Another process may have deferred, so this does not depend on our own leases. */
static void
refresh_size(int fd, bool maps)
{
    int error = errno;
    struct statx status;

    if (may_be_on_volume(fd, &status)) {
        if (maps) {
            mapped[status.stx_ino % SW_COUNT(mapped)] = true;
            mapped_devices[status.stx_dev_minor % SW_COUNT(mapped_devices)] = true;
        }
        (void)get_status(fd, &status);
    }
    errno = error;
}

void
deferral_before_mapping(int fd)
{
    refresh_size(fd, true);
}

void
deferral_before_use_of_size(int fd)
{
    refresh_size(fd, false);
}
