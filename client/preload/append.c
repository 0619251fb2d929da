#include "client/preload/append.h"

#include "client/preload/vector.h"

#define REFUSAL_NS (100 * SW_MILLISECOND_NS)
#define PATIENCE_NS (1800 * SW_SECOND_NS) /* as long as Gluster waits for a write's reply */

static bool
send_barrier(int fd)
{
    return fallocate(fd, FALLOC_FL_KEEP_SIZE, SW_LEASE_BARRIER_OFFSET, 1) == 0;
}

static bool
send_bytes(struct lease *lease, const struct transfer *transfer)
{
    const struct iovec whole = {transfer->buffer, transfer->length};
    const struct iovec *parts = transfer->parts ?: &whole;

    for (int i = 0; i < (transfer->parts ? transfer->part_count : 1); i++) {
        if (sw_connection_send(&lease->connection,
                               SW_IPC_BYTES(parts[i].iov_base, parts[i].iov_len)) < 0)
            return lease_give_up(lease);
    }
    return true;
}

/* Once the last byte has been sent, only the brick can say whether it has been written. */
static struct sw_lease_reply
await_result(struct lease *lease)
{
    uint64_t patience_ns = lease->patience_ns;
    struct sw_lease_reply reply;

    lease->patience_ns = PATIENCE_NS;
    if (!lease_receive_reply(lease, &reply))
        reply.error = -EIO;
    lease->patience_ns = patience_ns;
    return reply;
}

bool
append_transfer(struct lease *lease, const struct transfer *transfer, ssize_t *result)
{
    struct sw_lease_request request = {SW_LEASE_APPEND, .bytes = (uint32_t)transfer->length};
    struct sw_lease_reply reply;

    if (sw_now_ns() < lease->no_grant_until_ns ||
        !(transfer->parts ? vector_fault_in : transfer_fault_in)(transfer))
        return false;
    if (!send_barrier(transfer->fd) || !lease_check(lease) || !lease_ask(lease, request, &reply) ||
        reply.error < 0) {
        lease->no_grant_until_ns = sw_now_ns() + REFUSAL_NS;
        return false;
    }
    if (!send_bytes(lease, transfer) || (reply = await_result(lease)).error == -ECANCELED)
        return false;
    if (reply.error == 0) {
        (void)send_barrier(transfer->fd);
        (void)lseek(transfer->fd, 0, SEEK_END);
    }
    errno = -reply.error;
    *result = reply.error < 0 ? -1 : (ssize_t)reply.bytes;
    return true;
}
