#include "xlators/buffer/tier/lease/session.h"

#include "xlators/buffer/tier/lease/append.h"
#include "xlators/buffer/tier/lease/channel.h"
#include "xlators/buffer/tier/lease/gather.h"
#include "xlators/buffer/tier/lease/grant.h"
#include "xlators/buffer/tier/lease/location.h"
#include "xlators/buffer/tier/lease/piece.h"
#include "xlators/buffer/tier/lease/replica.h"

#include <poll.h>
#include <sys/eventfd.h>

#define IDLE_MS 1000

static void
end_grant(struct tier_lease *lease)
{
    (void)tier_piece_finish_write(lease);
    tier_gather_write(lease->file);
    tier_grant_end(lease);
}

static int
left_of_grant_ms(const struct tier_lease *lease)
{
    uint64_t left_ns = sw_sub_sat(lease->granted_ns + TIER_GRANT_TERM_NS, sw_now_ns());

    return lease->is_recalled ? 0 : (int)(left_ns / SW_MILLISECOND_NS);
}

/* However slow the holder or the network is, a grant ends at its term or when it is recalled. */
static int
await_holder(struct sw_connection *connection, short events)
{
    struct tier_lease *lease = caa_container_of(connection, struct tier_lease, connection);

    for (;;) {
        struct pollfd awaited[] = {{connection->socket, events}, {lease->wake_fd, POLLIN}};
        int timeout_ms = lease->request ? left_of_grant_ms(lease) : IDLE_MS;
        eventfd_t wakes;

        if (tier_lease_has_ended(lease) || tier_replica_is_abandoned(lease))
            return -ECANCELED;
        if (timeout_ms == 0) {
            end_grant(lease);
            continue;
        }
        if (poll(awaited, SW_COUNT(awaited), timeout_ms) == 0 && !lease->request &&
            lease->is_idle) {
            tier_channel_shrink(lease);
            tier_replica_unmark(lease);
        }
        if (awaited[1].revents)
            (void)eventfd_read(lease->wake_fd, &wakes);
        else if (awaited[0].revents)
            return 0;
    }
}

static int
grant_to_ring(struct tier_lease *lease, const struct sw_lease_request *request)
{
    int slots = lease->ring.fd < 0 ? -EOPNOTSUPP
                                   : tier_grant_to_ring(lease, request->offset, request->bytes);
    struct sw_lease_reply reply = tier_lease_reply(lease, slots);

    if (slots > 0) {
        reply.has_direct = slots == SW_LEASE_SLOTS;
        reply.bytes = lease->writes ? lease->request->length : UINT64_MAX;
    }
    return sw_connection_send(&lease->connection, SW_IPC_BYTES(&reply, sizeof(reply)));
}

static void
close_lease(struct tier_lease *lease)
{
    struct tier_file *file = lease->file;

    end_grant(lease);
    tier_replica_unmark(lease);
    SW_LOCK_SCOPE(&file->base.lock);
    lease->has_ended = true;
    if (lease->writes && file->writing_leases == 1 && file->stale_size.client == lease->client)
        file->stale_size.client = NULL;
}

static bool
is_valid(const struct tier_lease *lease, const struct sw_lease_request *request)
{
    bool moves = request->op == SW_LEASE_MOVE || request->op == SW_LEASE_MOVE_IN_WINDOW;
    bool is_in_transaction = lease->replica.active_ns != 0;

    if (request->offset > SW_MAX_FILE_BYTES || (lease->owes_reply && !moves))
        return false;
    if (lease->stripe_bytes > 0 &&
        (request->offset + request->bytes > lease->stripe_bytes || request->op == SW_LEASE_GATHER))
        return false;
    if (request->op == SW_LEASE_BEGIN)
        return tier_lease_writes_replica(lease) && !is_in_transaction;
    if (request->op == SW_LEASE_APPEND)
        return request->bytes > 0 && request->bytes <= SW_LEASE_MAX_APPEND_BYTES;
    if (tier_lease_appends(lease) && request->op != SW_LEASE_CLOSE)
        return false;
    if (tier_lease_writes_replica(lease) &&
        (request->op == SW_LEASE_GATHER || (moves && !is_in_transaction)))
        return false;
    return request->bytes <= SW_LEASE_MAX_NEED_BYTES &&
           (request->bytes > 0 || !(moves || request->op == SW_LEASE_GRANT));
}

static int
serve_request(struct tier_lease *lease, const struct sw_lease_request *request)
{
    int rc = 0;

    if (!is_valid(lease, request))
        return -EPROTO;
    tier_gather_write(lease->file);
    switch (request->op) {
    case SW_LEASE_MOVE:
    case SW_LEASE_MOVE_IN_WINDOW:
        return tier_channel_move(lease, request);
    case SW_LEASE_OPEN_WINDOW:
        end_grant(lease);
        return tier_channel_open_window(lease, request->any_transport);
    case SW_LEASE_APPEND:
        return tier_append(lease, request->bytes);
    case SW_LEASE_LOCATE:
        end_grant(lease);
        return tier_location_send(lease);
    case SW_LEASE_CHECK:
        return tier_location_check(lease, request->offset, request->bytes);
    case SW_LEASE_GRANT:
        return grant_to_ring(lease, request);
    case SW_LEASE_GATHER:
        rc = !lease->is_local || !lease->writes ? -EOPNOTSUPP
             : request->bytes == 0              ? 0
                                                : tier_gather_open(lease, request->offset);
        break;
    case SW_LEASE_CLOSE:
        close_lease(lease);
        break;
    case SW_LEASE_BEGIN:
        rc = tier_replica_begin(lease, request->offset, request->bytes);
        break;
    case SW_LEASE_VERIFY:
        break;
    case SW_LEASE_AGREE:
        tier_replica_agree(lease);
        return 0;
    default:
        return -EPROTO;
    }
    return tier_lease_send_reply(lease, rc, NULL, 0);
}

void
tier_session_run(struct tier_lease *lease)
{
    lease->connection.wait = await_holder;
    for (int rc = 0; rc == 0 && !tier_lease_has_ended(lease);) {
        struct sw_lease_request request;

        if (lease->request && left_of_grant_ms(lease) == 0) /* requests may never let it wait */
            end_grant(lease);
        lease->is_idle = true;
        rc = sw_connection_receive(&lease->connection, &request, sizeof(request));
        lease->is_idle = false;
        rc = rc < 0 ? rc : serve_request(lease, &request);
    }
    end_grant(lease);
    tier_replica_unmark(lease);
    tier_channel_release(lease);
    tier_piece_release(lease);
    tier_location_release(lease);
}
