#include "client/preload/replicas.h"

static bool
tell_all(struct lease *lease, struct sw_lease_request request)
{
    bool is_well = true;

    FOR_EACH_REPLICA (replica, lease)
        is_well = !replica->page->has_ended && lease_send(replica, request, NULL) && is_well;
    return is_well;
}

/* True if every replica has answered, and none has refused. */
static bool
ask_all(struct lease *lease, struct sw_lease_request request)
{
    bool is_well = tell_all(lease, request);

    FOR_EACH_REPLICA (replica, lease) {
        struct sw_lease_reply reply;

        is_well = !replica->page->has_ended && lease_receive_reply(replica, &reply) &&
                  reply.error == 0 && is_well;
    }
    return is_well;
}

bool
replicas_begin(struct lease *lease, uint64_t from, uint64_t to)
{
    if (!lease_is_replicated(lease))
        return true;
    if (lease->has_failed)
        return false;
    FOR_EACH_REPLICA (replica, lease)
        (void)lease_check(replica);
    lease->is_in_transaction = ask_all(
        lease, (struct sw_lease_request){SW_LEASE_BEGIN, .bytes = (uint32_t)(to - from), from});
    FOR_EACH_REPLICA (replica, lease)
        replica->was_shared = false;
    if (!lease->is_in_transaction) {
        (void)tell_all(lease, (struct sw_lease_request){SW_LEASE_AGREE});
        lease->has_failed = true;
    }
    return lease->is_in_transaction;
}

/* Whatever the mount had begun before the write's last bytes has now reached every replica. */
static bool
was_undisturbed(struct lease *lease, int fd)
{
    bool is_well = flush_mount(fd) && ask_all(lease, (struct sw_lease_request){SW_LEASE_VERIFY});

    FOR_EACH_REPLICA (replica, lease)
        is_well = is_well && !replica->was_shared;
    return is_well;
}

ssize_t
replicas_end(struct lease *lease, const struct transfer *transfer, ssize_t count)
{
    if (!lease->is_in_transaction)
        return count;
    lease->is_in_transaction = false;

    bool agree = count == (ssize_t)transfer->length;
    if (agree && !was_undisturbed(lease, transfer->fd)) {
        count = through_mount(*transfer);
        agree = count == (ssize_t)transfer->length && flush_mount(transfer->fd);
    }
    int error = errno;
    if (!agree || !tell_all(lease, (struct sw_lease_request){SW_LEASE_AGREE}))
        lease->has_failed = true;
    errno = error;
    return count;
}
