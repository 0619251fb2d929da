#include "xlators/buffer/tier/lease/ring.h"

#include "lib/common/ipc.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Each slot's open file description locks a byte of its own. The holder has no descriptor to unlock
 * it with, so the lock lasts exactly as long as the kernel uses that description. Each run of the
 * brick has a region of offsets, and rings that write have the upper half of all regions.
 */
#define REGION_BYTES (UINT64_C(1) << 29)
#define WRITERS_OFFSET (REGION_BYTES << 32)

static uint64_t
region_of(uint32_t session, bool writes)
{
    return (writes ? WRITERS_OFFSET : 0) + session * REGION_BYTES;
}

/* In doubt it is. */
static bool
is_locked(int fd, uint64_t from, uint64_t to)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)from, .l_len = (off_t)(to - from)};

    return from < to && (fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK);
}

/* liburing is for rings that the caller has mapped. */
static int
register_with(const struct tier_ring *ring, unsigned operation, const void *items, unsigned count)
{
    return sw_check((int)syscall(SYS_io_uring_register, ring->fd, operation, items, count));
}

/*
 * IOSQE_ASYNC makes a request look up its slot only when a worker is about to carry it out. So once
 * the slots are empty and no worker is running, no request has the file and is yet to use it.
 */
static int
restrict_ring(struct tier_ring *ring)
{
    struct io_uring_restriction allowed[] = {
        {IORING_RESTRICTION_SQE_OP, .sqe_op = ring->writes ? IORING_OP_WRITE : IORING_OP_READ},
        {IORING_RESTRICTION_SQE_FLAGS_REQUIRED, .sqe_flags = SW_LEASE_REQUEST_FLAGS},
        {IORING_RESTRICTION_REGISTER_OP, .register_op = IORING_REGISTER_FILES_UPDATE},
        {IORING_RESTRICTION_REGISTER_OP, .register_op = IORING_REGISTER_SYNC_CANCEL},
    };
    int rc = register_with(ring, IORING_REGISTER_FILES, (int[]){-1, -1}, SW_LEASE_SLOTS);

    /* This fails for a ring that has been enabled, and so may have requests, or is restricted. */
    rc =
        rc < 0 ? rc : register_with(ring, IORING_REGISTER_RESTRICTIONS, allowed, SW_COUNT(allowed));
    return rc < 0 ? rc : register_with(ring, IORING_REGISTER_ENABLE_RINGS, NULL, 0);
}

int
tier_ring_take(struct tier_ring *ring, int socket, const struct sw_lease_terms *terms,
               uint32_t session)
{
    struct ucred peer;
    int rc = sw_ipc_peer(socket, &peer);
    SW_AUTO_FD process = rc < 0 ? rc : sw_check((int)syscall(SYS_pidfd_open, peer.pid, 0));
    int fd =
        process < 0 ? process : sw_check((int)syscall(SYS_pidfd_getfd, process, terms->ring_fd, 0));

    *ring = (struct tier_ring){fd, terms->writes != 0, session};
    rc = fd < 0 ? fd : restrict_ring(ring);
    if (rc < 0)
        tier_ring_release(ring);
    return rc;
}

void
tier_ring_release(struct tier_ring *ring)
{
    sw_close(&ring->fd);
}

static int
set_slots(const struct tier_ring *ring, const int *fds, unsigned count)
{
    return register_with(ring, IORING_REGISTER_FILES_UPDATE,
                         &(struct io_uring_files_update){.fds = (uintptr_t)fds}, count);
}

static int
open_locked(const struct tier_ring *ring, int file_fd, enum sw_lease_slot slot)
{
    struct flock byte = {.l_type = ring->writes ? F_WRLCK : F_RDLCK,
                         .l_start = (off_t)(ring->lock_offset + slot),
                         .l_len = 1};
    int flags = (ring->writes ? O_WRONLY : O_RDONLY) | (slot == SW_LEASE_DIRECT ? O_DIRECT : 0);
    SW_AUTO_FD fd = sw_check(open(sw_fd_path(file_fd, NULL).text, flags | O_NOATIME | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(fcntl(fd, F_OFD_SETLK, &byte));

    return rc < 0 ? rc : sw_steal(&fd);
}

int
tier_ring_fill(struct tier_ring *ring, int file_fd, bool direct)
{
    static _Atomic uint64_t fills;

    ring->lock_offset =
        region_of(ring->session, ring->writes) + fills++ * SW_LEASE_SLOTS % REGION_BYTES;
    SW_AUTO_FD buffered_fd = open_locked(ring, file_fd, SW_LEASE_BUFFERED);
    SW_AUTO_FD direct_fd = direct ? open_locked(ring, file_fd, SW_LEASE_DIRECT) : -1;

    return buffered_fd < 0 ? buffered_fd
                           : set_slots(ring, (int[]){buffered_fd, direct_fd},
                                       direct_fd < 0 ? 1 : SW_LEASE_SLOTS);
}

void
tier_ring_empty(struct tier_ring *ring)
{
    (void)set_slots(ring, (int[]){-1, -1}, SW_LEASE_SLOTS);
}

bool
tier_ring_is_idle(const struct tier_ring *ring, int file_fd)
{
    return !is_locked(file_fd, ring->lock_offset, ring->lock_offset + SW_LEASE_SLOTS);
}

bool
tier_ring_cancel(struct tier_ring *ring)
{
    struct io_uring_sync_cancel_reg all = {.flags = IORING_ASYNC_CANCEL_ANY, .timeout = {-1, -1}};
    int found = register_with(ring, IORING_REGISTER_SYNC_CANCEL, &all, 1);

    return found == 0 || found == -ENOENT;
}

bool
tier_ring_has_orphan(int file_fd, uint32_t session)
{
    uint64_t own = region_of(session, true);

    return is_locked(file_fd, WRITERS_OFFSET, own) ||
           is_locked(file_fd, own + REGION_BYTES, 2 * WRITERS_OFFSET);
}
