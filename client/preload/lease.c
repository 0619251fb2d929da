#include "client/preload/lease.h"

#include "lib/common/ipc.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

/* So that the program's own descriptors get the numbers that they would without us. */
#define FIRST_OWN_FD 512

#define REPLY_NS (5 * SW_SECOND_NS)
#define GRANT_NS (40 * SW_SECOND_NS) /* about as long as Gluster waits for a silent brick */
#define MIN_DIRECT_BYTES (64 * SW_KIB)
#define ALIGNED_BYTES (2 * SW_MIB)
#define ATTEMPTS 4 /* a grant can end before it has been used */

static int
own(int fd, struct own_fd *owned)
{
    SW_AUTO_FD original = fd;

    owned->number = original < 0 ? -1 : fcntl(original, F_DUPFD_CLOEXEC, FIRST_OWN_FD);
    if (owned->number >= 0 && !get_cached_status(owned->number, &owned->identity))
        sw_close(&owned->number);
    return owned->number < 0 ? -EBADF : 0;
}

static bool
is_still_own(const struct own_fd *owned)
{
    struct statx status;

    return owned->number >= 0 && get_cached_status(owned->number, &status) &&
           status.stx_ino == owned->identity.stx_ino &&
           status.stx_dev_major == owned->identity.stx_dev_major &&
           status.stx_dev_minor == owned->identity.stx_dev_minor;
}

/* Any user can listen at an abstract name, on a host where the brick does not. */
static int
connect_to_brick(struct lease *lease)
{
    char address[64] = "";
    struct ucred peer;
    int rc = sw_check((int)fgetxattr(lease->fd, SW_LEASE_XATTR, address, sizeof(address) - 1));

    if (rc < 0)
        return rc;
    if (address[0] != '@')
        return -EPROTO;
    rc = own(sw_ipc_connect(address, SOCK_STREAM | SOCK_NONBLOCK), &lease->socket);
    rc = rc < 0 ? rc : sw_ipc_peer(lease->socket.number, &peer);
    return rc < 0 ? rc : peer.uid == 0 ? 0 : -EACCES;
}

static int
create_ring(struct lease *lease)
{
    struct io_uring ring;
    int rc = io_uring_queue_init(1, &ring, IORING_SETUP_R_DISABLED);

    if (rc < 0)
        return rc == -EPERM || rc == -ENOSYS ? -EOPNOTSUPP : rc;
    rc = own(ring.ring_fd, &lease->ring_fd);
    ring.ring_fd = ring.enter_ring_fd = lease->ring_fd.number;
    lease->ring = ring;
    return rc < 0 ? rc : io_uring_ring_dontfork(&ring);
}

/* The seek fails, and so leaves the position alone. */
static int
prove_descriptor(const struct lease *lease, uint64_t deadline_ns)
{
    struct sw_lease_request request = {SW_LEASE_PROTOCOL_VERSION, lease->writes,
                                       lease->ring_fd.number};
    struct sw_lease_challenge challenge;
    int rc = sw_ipc_receive(lease->socket.number, &challenge, sizeof(challenge), NULL, deadline_ns);

    if (rc < 0 || challenge.version != SW_LEASE_PROTOCOL_VERSION)
        return -EPROTO;
    (void)lseek(lease->fd, (off_t)challenge.offset, SEEK_DATA);
    return sw_ipc_send(lease->socket.number, SW_IPC_BYTES(&request, sizeof(request)), deadline_ns);
}

static int
map_page(struct lease *lease, uint64_t deadline_ns)
{
    struct sw_lease_reply reply;
    SW_AUTO_FD page_fd = -1;

    if (sw_ipc_receive(lease->socket.number, &reply, sizeof(reply), &page_fd, deadline_ns) < 0 ||
        reply.error < 0)
        return -EACCES;

    /* Our own mmap would take it for one of the program's files. */
    void *page = (void *)syscall(SYS_mmap, NULL, sizeof(*lease->page), PROT_READ | PROT_WRITE,
                                 MAP_SHARED, page_fd, 0);
    if (page == MAP_FAILED)
        return -ENOMEM;
    lease->page = page;
    return sw_check(madvise(page, sizeof(*lease->page), MADV_DONTFORK));
}

int
lease_open(struct lease *lease, int fd, bool writes)
{
    *lease = (struct lease){fd, writes, .socket.number = -1, .ring_fd.number = -1};
    int rc = connect_to_brick(lease);
    uint64_t deadline_ns = sw_now_ns() + REPLY_NS;

    rc = rc < 0 ? rc : create_ring(lease);
    rc = rc < 0 ? rc : prove_descriptor(lease, deadline_ns);
    rc = rc < 0 ? rc : map_page(lease, deadline_ns);
    if (rc < 0)
        lease_close(lease);
    return rc;
}

void
lease_disown(struct lease *lease)
{
    if (is_still_own(&lease->ring_fd))
        sw_close(&lease->ring_fd.number);
    if (is_still_own(&lease->socket))
        sw_close(&lease->socket.number);
    if (lease->scratch)
        (void)munmap(lease->scratch, 2 * ALIGNED_BYTES);
}

void
lease_close(struct lease *lease)
{
    if (lease->ring.sq.ring_ptr) {
        lease->ring.ring_fd = -1; /* which may no longer be ours to close */
        io_uring_queue_exit(&lease->ring);
    }
    if (lease->page)
        (void)munmap(lease->page, sizeof(*lease->page));
    lease_disown(lease);
}

/* The brick says nothing unasked, so any event means that it has gone. */
static bool
is_connected(const struct lease *lease)
{
    return poll(&(struct pollfd){lease->socket.number, POLLIN}, 1, 0) == 0;
}

bool
lease_is_usable(const struct lease *lease)
{
    return !lease->page->has_ended && is_still_own(&lease->socket) &&
           is_still_own(&lease->ring_fd) && is_connected(lease);
}

/* Makes the lease unusable. A late answer or result would be taken for that of the next call. */
static bool
give_up(struct lease *lease)
{
    lease->page->has_ended = true;
    return false;
}

static bool
ensure_grant(struct lease *lease, struct sw_lease_need need)
{
    struct sw_lease_grant *grant = &lease->grant;

    if (lease->page->is_granted && grant->bytes >= need.bytes)
        return true;

    uint64_t deadline_ns = sw_now_ns() + GRANT_NS;
    if (sw_ipc_send(lease->socket.number, SW_IPC_BYTES(&need, sizeof(need)), deadline_ns) < 0 ||
        sw_ipc_receive(lease->socket.number, grant, sizeof(*grant), NULL, deadline_ns) < 0)
        return give_up(lease);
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
        return give_up(lease);

    int rc;
    do {
        rc = io_uring_wait_cqe(&lease->ring, &result);
    } while (rc == -EINTR);
    if (rc < 0)
        return give_up(lease);
    bool is_whole = result->res == (int)length;
    io_uring_cqe_seen(&lease->ring, result);
    return is_whole;
}

/* The kernel pins a huge page for direct I/O much faster than it does many small ones. */
static char *
aligned_buffer(struct lease *lease)
{
    if (!lease->scratch) {
        void *mapped = mmap(NULL, 2 * ALIGNED_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped == MAP_FAILED)
            return NULL;
        (void)madvise(mapped, 2 * ALIGNED_BYTES, MADV_HUGEPAGE);
        lease->scratch = mapped;
    }
    return lease->scratch + (-(uintptr_t)lease->scratch & (ALIGNED_BYTES - 1));
}

/* One copy within the processor's cache costs less than a detour through the page cache. */
static bool
submit_copy(struct lease *lease, char *buffer, size_t length, uint64_t offset)
{
    if (!transfer_fault_in(&(struct transfer){lease->fd, lease->writes, buffer, length}))
        return false;
    char *aligned = aligned_buffer(lease);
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

    if (!lease->grant.has_direct || pages < MIN_DIRECT_BYTES)
        return submit(lease, SW_LEASE_BUFFERED, buffer, length, offset) ? length : 0;
    if (head > 0)
        return submit(lease, SW_LEASE_BUFFERED, buffer, head, offset) ? head : 0;
    if ((uintptr_t)buffer % SW_PAGE_BYTES == 0)
        return submit(lease, SW_LEASE_DIRECT, buffer, pages, offset) ? pages : 0;
    pages = sw_min(pages, ALIGNED_BYTES);
    return submit_copy(lease, buffer, pages, offset) ? pages : 0;
}

bool
lease_transfer(struct lease *lease, const struct transfer *transfer)
{
    unsigned failures = 0;

    for (size_t done = 0; done < transfer->length;) {
        struct sw_lease_need need = {transfer->offset + done,
                                     sw_min(transfer->length - done, SW_LEASE_MAX_NEED_BYTES)};

        if (lease->page->has_ended || lease->page->is_migrating || !ensure_grant(lease, need))
            return false;
        size_t moved = move_part(lease, transfer->buffer + done, need.bytes, need.offset);
        if (moved == 0 && (lease->page->is_granted || ++failures == ATTEMPTS))
            return false;
        lease->grant.bytes -= moved;
        lease->page->moved_bytes += moved;
        done += moved;
    }
    /* A brick that has died no longer kept the file from being evicted. */
    return !lease->page->is_migrating && is_connected(lease);
}
