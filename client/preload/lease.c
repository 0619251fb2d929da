#include "client/preload/lease.h"

#include "lib/common/mapping.h"

#include <poll.h>

#define PATIENCE_NS (40 * SW_SECOND_NS) /* about as long as Gluster waits for a silent brick */

static int
await_brick(struct sw_connection *connection, short events)
{
    const struct lease *lease = (struct lease *)connection;

    return sw_ipc_wait(connection->socket, events, sw_now_ns() + lease->patience_ns);
}

void
lease_init(struct lease *lease, const struct transfer *transfer, struct file_id file)
{
    *lease = (struct lease){.connection = {-1, await_brick},
                            .patience_ns = PATIENCE_NS,
                            .socket.number = -1,
                            .fd = transfer->fd,
                            .file = file,
                            .writes = transfer->writes,
                            .page = &lease->page_copy,
                            .ring_fd.number = -1,
                            .pfs_fd.number = -1,
                            .helper.number = -1};
}

void
lease_disown(struct lease *lease)
{
    own_fd_close(&lease->ring_fd);
    own_fd_close(&lease->pfs_fd);
    own_fd_close(&lease->helper);
    own_fd_close(&lease->socket);
}

static void
unmap(void *memory, size_t bytes)
{
    if (memory)
        (void)munmap(memory, bytes);
}

void
lease_release(struct lease *lease)
{
    if (lease->ring.sq.ring_ptr) {
        lease->ring.ring_fd = -1; /* which may no longer be ours to close */
        io_uring_queue_exit(&lease->ring);
    }
    sw_connection_end_tls(&lease->connection);
    unmap(lease->memory, sizeof(*lease->memory));
    unmap(lease->scratch, SW_HUGE_PAGE_BYTES);
    unmap(lease->block, SW_HUGE_PAGE_BYTES);
    unmap(lease->window, SW_LEASE_WINDOW_BYTES);
    lease_disown(lease);
}

static bool
is_absent_or_intact(const struct own_fd *owned)
{
    return owned->number < 0 || own_fd_is_intact(owned);
}

/* The brick says nothing unasked, so any event means that it has gone. */
bool
lease_check(struct lease *lease)
{
    if (!lease->page->has_ended &&
        !(own_fd_is_intact(&lease->socket) && is_absent_or_intact(&lease->ring_fd) &&
          is_absent_or_intact(&lease->helper) && is_absent_or_intact(&lease->pfs_fd) &&
          poll(&(struct pollfd){lease->socket.number, POLLIN}, 1, 0) == 0))
        lease->page->has_ended = true;
    return !lease->page->has_ended;
}

/* A late reply or result would be taken for that of the next call, so there can be none. */
bool
lease_give_up(struct lease *lease)
{
    if (lease->writes && !lease->has_failed && is_open_on(lease->fd, lease->file))
        (void)lseek(lease->fd, (off_t)lease->secret_offset, SEEK_DATA);
    lease->page->has_ended = true;
    lease->has_failed = true;
    return false;
}

bool
lease_send(struct lease *lease, struct sw_lease_request request, const void *payload)
{
    struct sw_ipc_message message =
        SW_IPC_MESSAGE(&request, sizeof(request), payload, payload ? request.bytes : 0);

    return sw_connection_send(&lease->connection, message) == 0 || lease_give_up(lease);
}

bool
lease_receive(struct lease *lease, void *payload, size_t length)
{
    return sw_connection_receive(&lease->connection, payload, length) == 0 || lease_give_up(lease);
}

bool
lease_receive_reply(struct lease *lease, struct sw_lease_reply *reply)
{
    if (!lease_receive(lease, reply, sizeof(*reply)))
        return false;
    lease->page_copy.observations = reply->observations;
    lease->page_copy.is_migrating = reply->is_migrating;
    lease->page_copy.is_shared = reply->was_shared;
    lease->was_shared = lease->was_shared || reply->was_shared;
    return true;
}

bool
lease_ask(struct lease *lease, struct sw_lease_request request, struct sw_lease_reply *reply)
{
    return lease_send(lease, request, NULL) && lease_receive_reply(lease, reply);
}

char *
lease_scratch(struct lease *lease)
{
    if (!lease->scratch)
        lease->scratch = sw_map_huge_page();
    return lease->scratch;
}
