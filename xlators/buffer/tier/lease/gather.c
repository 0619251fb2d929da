#include "xlators/buffer/tier/lease/gather.h"

#include "xlators/buffer/tier/lease/grant.h"
#include "xlators/buffer/tier/lease/piece.h"

int
tier_gather_open(struct tier_lease *lease, uint64_t offset)
{
    struct sw_lease_memory *memory = (struct sw_lease_memory *)lease->page;
    struct tier_file *file = lease->file;
    uint64_t length = sw_lease_piece_limit(offset);
    int rc = lease->page->gathered & SW_LEASE_GATHER_WRITTEN
                 ? tier_grant_to_brick(lease, offset, length)
                 : -EIO; /* the holder needs the buffer's bytes */
    if (rc < 0)
        return rc;

    SW_LOCK_SCOPE(&file->gather_lock);
    if (file->gatherer)
        return -EBUSY;
    file->gatherer = lease; /* first, so that a close from here on waits for the lock */
    if (tier_lease_has_ended(lease)) {
        file->gatherer = NULL;
        return -ECANCELED;
    }
    lease->gathering = (struct tier_piece){memory->gather_buffer + sw_lease_piece_start(0, offset),
                                           offset, length};
    lease->page->gathered = 0;
    return (int)length;
}

/* A holder that finds its bytes unwritten sends them through the mount, but it may have died. */
static void
fail_next_sync(struct tier_file *file, int rc)
{
    tier_log(file->tier, ERROR, FOP_FAILED, "write of %s failed: %s",
             sw_gfid_text(file->base.gfid).text, strerror(-rc));
    SW_LOCK_SCOPE(&file->base.lock);
    file->sync_error = rc;
}

void
tier_gather_write(struct tier_file *file)
{
    if (!file->gatherer)
        return;
    SW_LOCK_SCOPE(&file->gather_lock);
    struct tier_lease *lease = file->gatherer;
    if (!lease)
        return;

    struct tier_piece piece = lease->gathering;
    piece.length =
        sw_min(atomic_fetch_or(&lease->page->gathered, SW_LEASE_GATHER_CLOSED), piece.length);
    int rc = tier_piece_write_granted(lease, piece);
    if (rc == 0)
        lease->page->gathered |= SW_LEASE_GATHER_WRITTEN;
    else
        fail_next_sync(file, rc);
    file->gatherer = NULL;
}
