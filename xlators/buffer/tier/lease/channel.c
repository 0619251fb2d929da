#include "xlators/buffer/tier/lease/channel.h"

#include "lib/buffer/lease/rdma.h"
#include "lib/common/mapping.h"
#include "xlators/buffer/tier/lease/piece.h"
#include "xlators/buffer/tier/lease/server.h"

#include <sys/mman.h>

#define MAX_WINDOWS 256 /* each has a helper of about 11 MiB */

static _Atomic unsigned window_count;

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(SW_LEASE_WINDOW_BYTES == SW_HUGE_PAGE_BYTES, "the buffers are one huge page");

static int
reply_to_write(struct tier_lease *lease)
{
    int rc = tier_piece_finish_write(lease);
    int sent = tier_lease_send_reply(lease, rc, NULL, 0);

    lease->owes_reply = false;
    return rc < 0 ? rc : sent;
}

/* A piece arrives while the one before it is being written. */
static int
write_piece(struct tier_lease *lease, const struct sw_lease_request *request,
            struct tier_piece piece)
{
    int rc = request->op == SW_LEASE_MOVE
                 ? sw_connection_receive(&lease->connection, piece.bytes, piece.length)
                 : 0;

    rc = rc < 0 || !lease->owes_reply ? rc : reply_to_write(lease);
    if (rc < 0)
        return rc;
    tier_piece_begin_write(lease, piece, request->is_followed);
    lease->owes_reply = true;
    return request->is_followed ? 0 : reply_to_write(lease);
}

static int
read_piece(struct tier_lease *lease, const struct sw_lease_request *request,
           struct tier_piece piece)
{
    int count = tier_piece_read(lease, piece);
    int sent = tier_lease_send_reply(lease, count, piece.bytes,
                                     count > 0 && request->op == SW_LEASE_MOVE ? (size_t)count : 0);

    return count < 0 ? count : sent;
}

int
tier_channel_move(struct tier_lease *lease, const struct sw_lease_request *request)
{
    if (request->buffer >= SW_LEASE_BUFFERS ||
        request->bytes > sw_lease_piece_limit(request->offset) ||
        (request->op == SW_LEASE_MOVE_IN_WINDOW && lease->helper_socket < 0))
        return -EPROTO;
    if (!lease->buffers && !(lease->buffers = sw_map_huge_page()))
        return -ENOMEM;

    struct tier_piece piece = {lease->buffers +
                                   sw_lease_piece_start(request->buffer, request->offset),
                               request->offset, request->bytes};
    return lease->writes ? write_piece(lease, request, piece) : read_piece(lease, request, piece);
}

/* RDMA would carry the bytes outside TLS. */
static int
expose_buffers(struct tier_lease *lease, bool any_transport, struct sw_rdma_window *window)
{
    if (lease->connection.tls || lease->helper_socket >= 0 || window_count >= MAX_WINDOWS ||
        !(any_transport || sw_rdma_has_device()))
        return -EOPNOTSUPP;

    tier_channel_release(lease);
    lease->helper_socket = tier_lease_server_start_helper(
        lease->file->tier, (struct sw_rdma_setup){.is_brick = true, any_transport},
        &lease->buffers);
    window_count += lease->helper_socket >= 0;
    int rc = lease->helper_socket < 0
                 ? lease->helper_socket
                 : sw_ipc_receive(lease->helper_socket, window, sizeof(*window), NULL,
                                  sw_now_ns() + SW_RDMA_PATIENCE_NS);
    if (rc < 0) {
        tier_log(lease->file->tier, WARNING, NO_CHANNEL,
                 "spillway-rdma does not start, so a client stays on TCP: %s", strerror(-rc));
        tier_channel_release(lease);
    }
    return rc;
}

int
tier_channel_open_window(struct tier_lease *lease, bool any_transport)
{
    struct sw_rdma_window window;
    int rc = expose_buffers(lease, any_transport, &window);

    return tier_lease_send_reply(lease, rc, &window, rc < 0 ? 0 : sizeof(window));
}

void
tier_channel_shrink(struct tier_lease *lease)
{
    if (lease->helper_socket < 0 && !lease->owes_reply)
        tier_channel_release(lease);
}

void
tier_channel_release(struct tier_lease *lease)
{
    if (lease->buffers)
        (void)munmap(lease->buffers, SW_LEASE_WINDOW_BYTES);
    lease->buffers = NULL;
    window_count -= lease->helper_socket >= 0;
    sw_close(&lease->helper_socket);
}
