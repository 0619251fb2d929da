#include "xlators/buffer/tier/lease/piece.h"

#include "xlators/buffer/tier/lease/call.h"
#include "xlators/buffer/tier/lease/grant.h"

/* What makes the brick refuse a grant seldom ends sooner. */
static bool
take_grant(struct tier_lease *lease, struct tier_piece piece)
{
    if (sw_now_ns() < lease->no_grant_until_ns) {
        tier_grant_end(lease);
        return false;
    }
    if (tier_grant_to_brick(lease, piece.offset, piece.length) == 0)
        return true;
    lease->no_grant_until_ns = sw_now_ns() + TIER_GRANT_TERM_NS;
    return false;
}

int
tier_piece_read(struct tier_lease *lease, struct tier_piece piece)
{
    if (!take_grant(lease, piece))
        return tier_call_move(lease, piece);

    int direct_fd = lease->fds[SW_LEASE_DIRECT];
    if (direct_fd < 0)
        return sw_check((int)pread(lease->fds[SW_LEASE_BUFFERED], piece.bytes, piece.length,
                                   (off_t)piece.offset));

    uint64_t before = piece.offset % SW_PAGE_BYTES;
    int count = sw_check((int)pread(direct_fd, piece.bytes - before,
                                    sw_round_up(before + piece.length, SW_PAGE_BYTES),
                                    (off_t)(piece.offset - before)));
    return count < 0 ? count : (int)sw_min(sw_sub_sat((uint64_t)count, before), piece.length);
}

/* Takes that many bytes off the piece's front. */
static struct tier_piece
take(struct tier_piece *piece, uint64_t length)
{
    struct tier_piece front = {piece->bytes, piece->offset, length};

    *piece =
        (struct tier_piece){piece->bytes + length, piece->offset + length, piece->length - length};
    return front;
}

static int
write_to(const struct tier_lease *lease, enum sw_lease_slot slot, struct tier_piece piece)
{
    return sw_write_all(lease->fds[slot], piece.bytes, piece.length, piece.offset);
}

static bool
submit(struct tier_lease *lease, struct tier_piece pages)
{
    struct io_uring *ring = &lease->own_ring;

    if (!ring->sq.ring_ptr && io_uring_queue_init(1, ring, 0) < 0)
        return false;
    io_uring_prep_write(io_uring_get_sqe(ring), lease->fds[SW_LEASE_DIRECT], pages.bytes,
                        (unsigned)pages.length, pages.offset);
    if (io_uring_submit(ring) != 1) {
        tier_piece_release(lease);
        return false;
    }
    lease->in_flight = pages;
    return true;
}

/* In order, so that a reader finds no gap. */
static int
write_granted(struct tier_lease *lease, struct tier_piece piece, bool overlaps)
{
    uint64_t head = sw_round_up(piece.offset, SW_PAGE_BYTES) - piece.offset;
    uint64_t whole = sw_round_down(sw_sub_sat(piece.length, head), SW_PAGE_BYTES);

    lease->used_bytes += piece.length;
    if (lease->fds[SW_LEASE_DIRECT] < 0 || whole < SW_LEASE_MIN_DIRECT_BYTES)
        return write_to(lease, SW_LEASE_BUFFERED, piece);

    int rc = write_to(lease, SW_LEASE_BUFFERED, take(&piece, head));
    struct tier_piece pages = take(&piece, whole);
    if (rc < 0 || (overlaps && piece.length == 0 && submit(lease, pages)))
        return rc;
    rc = write_to(lease, SW_LEASE_DIRECT, pages);
    return rc < 0 ? rc : write_to(lease, SW_LEASE_BUFFERED, piece);
}

int
tier_piece_write_granted(struct tier_lease *lease, struct tier_piece piece)
{
    return write_granted(lease, piece, false);
}

static int
write_by_fop(struct tier_lease *lease, struct tier_piece piece)
{
    int count = tier_lease_plain_size(lease) < 0 ? -EBUSY : tier_call_move(lease, piece);

    return count < 0 ? count : (uint64_t)count < piece.length ? -ENOSPC : 0;
}

void
tier_piece_begin_write(struct tier_lease *lease, struct tier_piece piece, bool overlaps)
{
    if (tier_piece_finish_write(lease) < 0)
        return;

    bool is_granted = take_grant(lease, piece);
    if (!tier_lease_begin_write(lease))
        lease->piece_error = -ECANCELED;
    else
        lease->piece_error =
            is_granted ? write_granted(lease, piece, overlaps) : write_by_fop(lease, piece);
    if (lease->in_flight.length == 0)
        tier_lease_end_write(lease);
}

int
tier_piece_finish_write(struct tier_lease *lease)
{
    struct io_uring_cqe *result;

    if (lease->in_flight.length == 0)
        return lease->piece_error;
    while (io_uring_wait_cqe(&lease->own_ring, &result) < 0)
        continue;
    if (result->res != (int)lease->in_flight.length)
        lease->piece_error = result->res < 0 ? result->res : -ENOSPC;
    io_uring_cqe_seen(&lease->own_ring, result);
    lease->in_flight.length = 0;
    tier_lease_end_write(lease);
    return lease->piece_error;
}

void
tier_piece_release(struct tier_lease *lease)
{
    if (lease->own_ring.sq.ring_ptr)
        io_uring_queue_exit(&lease->own_ring);
    lease->own_ring = (struct io_uring){0};
}
