#include "client/preload/channel.h"

#include "client/preload/window.h"

struct piece {
    struct sw_lease_request request; /* has no bytes if there is no such piece */
    char *bytes;
};

static struct piece
piece_at(const struct transfer *transfer, uint64_t offset, unsigned buffer)
{
    uint64_t left = transfer->offset + transfer->length - offset;
    uint32_t bytes = (uint32_t)sw_min(left, sw_lease_piece_limit(offset));

    return (struct piece){{.buffer = (uint8_t)(buffer % SW_LEASE_BUFFERS),
                           .is_followed = bytes < left,
                           .bytes = bytes,
                           .offset = offset},
                          transfer->buffer + (offset - transfer->offset)};
}

static bool
begin(struct lease *lease, const struct piece *piece)
{
    struct sw_lease_request request = piece->request;

    request.op = lease->window ? SW_LEASE_MOVE_IN_WINDOW : SW_LEASE_MOVE;
    if (request.bytes == 0)
        return true;
    if (lease->writes && lease->window && !window_copy(lease, &request, piece->bytes))
        return false;
    return lease_send(lease, request, lease->writes && !lease->window ? piece->bytes : NULL);
}

/* A read is short only if the file has been truncated since the call began. */
static bool
finish(struct lease *lease, const struct piece *piece)
{
    struct sw_lease_reply reply;

    if (!lease_receive_reply(lease, &reply) || reply.error < 0)
        return false;
    return lease->writes ||
           (reply.bytes == piece->request.bytes &&
            (lease->window ? window_copy(lease, &piece->request, piece->bytes)
                           : lease_receive(lease, piece->bytes, piece->request.bytes)));
}

static bool
is_ready(struct lease *lease, const struct transfer *transfer)
{
    if (!lease->page->has_ended)
        window_consider(lease, transfer->length);
    return !lease->page->has_ended && !lease->page->is_migrating &&
           (!(lease->window || lease->connection.tls) || transfer_fault_in(transfer));
}

/* The next piece is on its way while the devices are busy with this one. */
bool
channel_transfer(struct lease *lease, const struct transfer *transfer)
{
    struct piece piece = piece_at(transfer, transfer->offset, 0);
    bool is_well = true;

    FOR_EACH_REPLICA (replica, lease) {
        if (!is_ready(replica, transfer))
            return false;
    }
    FOR_EACH_REPLICA (replica, lease)
        is_well = is_well && begin(replica, &piece);
    while (is_well && piece.request.bytes > 0) {
        struct piece next = piece_at(transfer, piece.request.offset + piece.request.bytes,
                                     piece.request.buffer + 1U);

        FOR_EACH_REPLICA (replica, lease)
            is_well = is_well && begin(replica, &next) && finish(replica, &piece);
        piece = next;
    }
    FOR_EACH_REPLICA (replica, lease) {
        if (!is_well)
            (void)lease_give_up(replica);
    }
    return is_well;
}
