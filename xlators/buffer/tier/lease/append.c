#include "xlators/buffer/tier/lease/append.h"

#include "xlators/buffer/tier/lease/call.h"
#include "xlators/common/calls.h"

#define MAX_HELD_BYTES (256 * SW_MIB)

static _Atomic uint64_t held_bytes;

/* A holder that has been told to send must get its reply, even if the lease ends meanwhile. */
static int
await_to_the_end(struct sw_connection *connection, short events)
{
    return sw_ipc_wait(connection->socket, events, SW_NO_DEADLINE);
}

/* Other programs on the holder's node would append, or read, by a size that is out of date. */
static bool
__is_alone(struct tier_lease *lease)
{
    __tier_lease_publish(lease);
    return !lease->has_ended && !lease->page->is_shared;
}

static bool
is_alone(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    return __is_alone(lease);
}

static bool
begin_write(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    return lease->is_writing = __is_alone(lease);
}

static int
write_all_at_once(struct tier_lease *lease, struct tier_piece piece, struct iobref *buffers)
{
    int64_t size = begin_write(lease) ? tier_lease_plain_size(lease) : -EBUSY;

    piece.offset = (uint64_t)size;
    int rc = size < 0 ? -ECANCELED : tier_call_write(lease, piece, buffers);
    tier_lease_end_write(lease);
    return rc == -SW_IS_STRIPED ? -ECANCELED : rc;
}

static int
receive_and_write(struct tier_lease *lease, uint64_t length, struct iobref *buffers)
{
    struct tier_piece piece = {buffers ? sw_iobref_allocate(buffers, length) : NULL, 0, length};
    int rc = tier_lease_send_reply(lease, piece.bytes ? 0 : -EBUSY, NULL, 0);

    if (rc < 0 || !piece.bytes)
        return rc;
    rc = sw_connection_receive(&lease->connection, piece.bytes, length);
    return rc < 0 ? rc
                  : tier_lease_send_reply(lease, write_all_at_once(lease, piece, buffers), NULL, 0);
}

int
tier_append(struct tier_lease *lease, uint64_t length)
{
    __auto_type usual_wait = lease->connection.wait;
    bool has_room = atomic_fetch_add(&held_bytes, length) + length <= MAX_HELD_BYTES;
    struct iobref *buffers = has_room && tier_lease_appends(lease) && is_alone(lease) &&
                                     tier_striping_layout(lease->file).stripe_bytes == 0
                                 ? iobref_new()
                                 : NULL;

    if (buffers)
        lease->connection.wait = await_to_the_end;
    int rc = receive_and_write(lease, length, buffers);
    lease->connection.wait = usual_wait;
    if (buffers)
        iobref_unref(buffers);
    held_bytes -= length;
    return rc;
}

/* The reply's attributes are empty, and so no client caches them. */
bool
tier_append_take_barrier(struct tier *tier, call_stub_t *stub)
{
    if (stub->fop != GF_FOP_FALLOCATE || stub->args.offset != SW_LEASE_BARRIER_OFFSET ||
        !stub->args.flags)
        return false;

    struct tier_file *file = sw_file_find(tier->table, sw_gfid_from(stub->args.fd->inode->gfid));
    if (file) {
        file->written_since_barrier = false;
        sw_file_put(file);
    }
    call_unwind_error(stub, 0, 0);
    return true;
}

bool
__tier_append_classify(struct tier_file *file, const call_frame_t *frame)
{
    const struct tier_lease *lease;

    list_for_each_entry (lease, &file->leases, link) {
        if (lease->call == frame->root && tier_lease_appends(lease))
            return true;
    }
    file->written_since_barrier = true;
    return false;
}
