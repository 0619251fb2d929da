#include "client/preload/ring.h"

#include "lib/common/mapping.h"

#include <string.h>

#define ATTEMPTS 4 /* a grant can end before it has been used */

/* What makes the brick refuse a grant seldom ends sooner. */
#define REFUSAL_NS (50 * SW_MILLISECOND_NS)

int
ring_create(struct lease *lease)
{
    struct io_uring ring;

    if (io_uring_queue_init(1, &ring, IORING_SETUP_R_DISABLED) < 0)
        return -1;
    (void)own_fd_take(&lease->ring_fd, ring.ring_fd);
    ring.ring_fd = ring.enter_ring_fd = lease->ring_fd.number;
    lease->ring = ring;
    return io_uring_ring_dontfork(&ring) == 0 ? ring.ring_fd : -1;
}

static bool
ensure_grant(struct lease *lease, uint64_t offset, uint32_t bytes)
{
    struct sw_lease_reply *grant = &lease->grant;

    if (lease->page->is_granted && grant->bytes >= bytes)
        return true;
    if (sw_now_ns() < lease->no_grant_until_ns ||
        !lease_ask(lease, (struct sw_lease_request){SW_LEASE_GRANT, .bytes = bytes, offset}, grant))
        return false;
    if (grant->error < 0)
        lease->no_grant_until_ns = sw_now_ns() + REFUSAL_NS;
    return grant->error == 0;
}

static bool
submit(struct lease *lease, enum sw_lease_slot slot, char *buffer, size_t length, uint64_t offset)
{
    struct io_uring_sqe *request = io_uring_get_sqe(&lease->ring);
    struct io_uring_cqe *result;

    io_uring_prep_rw(lease->writes ? IORING_OP_WRITE : IORING_OP_READ, request, (int)slot, buffer,
                     (unsigned)length, offset);
    io_uring_sqe_set_flags(request, SW_LEASE_REQUEST_FLAGS);
    if (io_uring_submit_and_wait(&lease->ring, 1) != 1)
        return lease_give_up(lease);

    int rc;
    do {
        rc = io_uring_wait_cqe(&lease->ring, &result);
    } while (rc == -EINTR);
    if (rc < 0)
        return lease_give_up(lease);
    bool is_whole = result->res == (int)length;
    io_uring_cqe_seen(&lease->ring, result);
    return is_whole;
}

/* One copy within the processor's cache costs less than a detour through the page cache. */
static bool
submit_copy(struct lease *lease, char *buffer, size_t length, uint64_t offset)
{
    if (!transfer_fault_in(&(struct transfer){lease->fd, lease->writes, buffer, length}))
        return false;
    char *aligned = lease_scratch(lease);
    if (!aligned)
        return false;
    if (lease->writes)
        memcpy(aligned, buffer, length);
    if (!submit(lease, SW_LEASE_DIRECT, aligned, length, offset))
        return false;
    if (!lease->writes)
        memcpy(buffer, aligned, length);
    return true;
}

/* Moves the first part of the range with one request. Returns its length, or 0. */
static size_t
move_part(struct lease *lease, char *buffer, size_t length, uint64_t offset)
{
    size_t head = sw_round_up(offset, SW_PAGE_BYTES) - offset;
    size_t pages = sw_round_down(sw_sub_sat(length, head), SW_PAGE_BYTES);

    if (!lease->grant.has_direct || pages < SW_LEASE_MIN_DIRECT_BYTES)
        return submit(lease, SW_LEASE_BUFFERED, buffer, length, offset) ? length : 0;
    if (head > 0)
        return submit(lease, SW_LEASE_BUFFERED, buffer, head, offset) ? head : 0;
    if ((uintptr_t)buffer % SW_PAGE_BYTES == 0)
        return submit(lease, SW_LEASE_DIRECT, buffer, pages, offset) ? pages : 0;
    pages = sw_min(pages, SW_HUGE_PAGE_BYTES);
    return submit_copy(lease, buffer, pages, offset) ? pages : 0;
}

bool
ring_transfer(struct lease *lease, const struct transfer *transfer)
{
    unsigned failures = 0;

    for (size_t done = 0; done < transfer->length;) {
        uint64_t offset = transfer->offset + done;
        uint32_t bytes = (uint32_t)sw_min(transfer->length - done, SW_LEASE_MAX_NEED_BYTES);

        if (lease->ring_fd.number < 0 || lease->page->has_ended || lease->page->is_migrating ||
            !ensure_grant(lease, offset, bytes))
            return false;
        size_t moved = move_part(lease, transfer->buffer + done, bytes, offset);
        if (moved == 0 && (lease->page->is_granted || ++failures == ATTEMPTS))
            return false;
        lease->grant.bytes -= moved;
        lease->page->moved_bytes += moved;
        done += moved;
    }
    return lease_check(
        lease); /* a brick that has died no longer kept the file from being evicted */
}
