#include "client/preload/gather.h"

#include <string.h>

/* A buffer that is still open after twice a grant's term belongs to a brick that has died. */
#define OPEN_NS (100 * SW_MILLISECOND_NS)

#define ATTEMPTS 4 /* a buffer can be closed before it has been used */

/* By inode number. A file that collides with another may get its error. */
static _Atomic bool lost[4096];
static _Atomic bool any_lost;

static char *
start_of_buffer(const struct lease *lease)
{
    return lease->memory->gather_buffer + sw_lease_piece_start(0, lease->gather_offset);
}

static bool
is_written(const struct lease *lease)
{
    return lease->page->gathered & SW_LEASE_GATHER_WRITTEN;
}

static bool
ask(struct lease *lease, uint64_t offset, uint32_t bytes, struct sw_lease_reply *reply)
{
    return lease_check(lease) &&
           lease_ask(lease, (struct sw_lease_request){SW_LEASE_GATHER, .bytes = bytes, offset},
                     reply) &&
           reply->error == 0;
}

static void
write_through_mount(struct lease *lease)
{
    struct transfer gathered = {lease->fd, true, start_of_buffer(lease), lease->gathered_bytes,
                                lease->gather_offset};

    if (!is_open_on(lease->fd, lease->file) ||
        through_mount(gathered) != (ssize_t)gathered.length) {
        lost[lease->file.inode % SW_COUNT(lost)] = true;
        any_lost = true;
    }
}

/* A brick that lives has written the buffer, or failed to, by the time that the lease is given up.
 */
void
gather_settle(struct lease *lease)
{
    struct sw_lease_reply reply;

    if (lease->gathered_bytes > 0 && !is_written(lease) &&
        !(ask(lease, 0, 0, &reply) && is_written(lease))) {
        (void)lease_give_up(lease);
        if (!is_written(lease))
            write_through_mount(lease);
    }
    lease->gathered_bytes = 0;
    lease->gather_room = 0;
}

static bool
open_buffer(struct lease *lease, const struct transfer *rest)
{
    struct sw_lease_reply reply;

    if (!ask(lease, rest->offset, (uint32_t)rest->length, &reply))
        return false;
    lease->gather_offset = rest->offset;
    lease->gather_room = (uint32_t)sw_min(reply.bytes, sw_lease_piece_limit(rest->offset));
    lease->gather_until_ns = sw_now_ns() + OPEN_NS;
    lease->gathered_bytes = 0;
    return true;
}

/* Returns how many of the bytes the buffer has taken. The brick may close it at any moment. */
static size_t
append(struct lease *lease, const struct transfer *rest)
{
    uint32_t count = lease->gathered_bytes;
    uint32_t length = (uint32_t)sw_min(rest->length, sw_sub_sat(lease->gather_room, count));

    if (length == 0 || rest->offset != lease->gather_offset + count ||
        sw_now_ns() >= lease->gather_until_ns)
        return 0;
    memcpy(start_of_buffer(lease) + count, rest->buffer, length);
    if (!atomic_compare_exchange_strong(&lease->page->gathered, &count, count + length))
        return 0;
    lease->gathered_bytes += length;
    return length;
}

bool
gather_write(struct lease *lease, const struct transfer *transfer)
{
    unsigned attempts = 0;

    for (struct transfer rest = *transfer; rest.length > 0;) {
        size_t taken = append(lease, &rest);

        if (taken == 0 && (++attempts > ATTEMPTS || !open_buffer(lease, &rest)))
            return false;
        rest = transfer_part(&rest, rest.offset + taken, rest.offset + rest.length);
    }
    return !lease->page->is_migrating;
}

bool
gather_has_loss(void)
{
    return any_lost;
}

bool
gather_take_loss(struct file_id file)
{
    return atomic_exchange(&lost[file.inode % SW_COUNT(lost)], false);
}
