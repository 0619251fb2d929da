/* Demoting a file whose holes stand for erasure-coded chunks. The resilience translator has those.
 */
#include "daemons/buffer/mover.h"
#include "lib/common/brick_socket.h"
#include "lib/resilience/protocol.h"

#include <glib.h>

typedef int chunk_visitor(struct worker *worker, int fd, uint32_t chunk, void *context);

/* Blocks are freed only under a slot that is on disk, so the map there misses no hole. */
static int
each_coded_chunk(struct worker *worker, uint64_t from, chunk_visitor *visit, void *context)
{
    struct sw_mark mark;
    int rc = sw_mark_read(worker->self.brick, worker->file.gfid, &mark);
    if (rc < 0 || mark.slots == 0)
        return rc;

    SW_AUTO_FD fd = sw_brick_connect(worker->self.brick, SW_RESILIENCE_SOCKET);
    rc = fd < 0 ? -ENOPKG : 0;
    for (uint32_t chunk = (uint32_t)(from / SW_CODING_CHUNK_BYTES); rc == 0 && chunk < mark.slots;
         chunk++) {
        struct sw_slot slot;

        rc = sw_slot_load(worker->self.brick, worker->file.gfid, &mark, chunk, &slot);
        if (rc == 0 && slot.stripe.id != 0)
            rc = visit(worker, fd, chunk, context);
    }
    /* A map with no stripe can be tidied away at any time. */
    if (rc == -EBADMSG && sw_mark_read(worker->self.brick, worker->file.gfid, &mark) == 0 &&
        mark.slots == 0)
        return -ECANCELED;
    return rc == -ENODATA ? -EIO : rc;
}

static int
copy_chunk(struct worker *worker, int fd, uint32_t chunk, void *copy)
{
    uint32_t length = sw_chunk_length(worker->file.size, chunk);
    g_autofree char *bytes = g_malloc(SW_CODING_CHUNK_BYTES);
    int rc = 0;

    for (uint32_t done = 0; rc == 0 && done < length; done += SW_SOCKET_PAYLOAD_BYTES) {
        uint32_t wanted = (uint32_t)sw_min(length - done, SW_SOCKET_PAYLOAD_BYTES);
        struct sw_message message = {.op = SW_MSG_READ,
                                     .gfid = worker->file.gfid,
                                     .offset = sw_chunk_start(chunk) + done,
                                     .length = wanted};

        rc = sw_message_call(fd, &message, bytes + done);
        rc = rc == 0 && message.length != wanted ? -ECANCELED : rc;
    }
    rc = rc < 0 ? rc : sw_copy_write(copy, bytes, length, sw_chunk_start(chunk));
    return rc < 0 ? rc : worker_progress(worker, length);
}

int
worker_copy_coded(struct worker *worker, struct sw_copy *copy, uint64_t from)
{
    return each_coded_chunk(worker, from, copy_chunk, copy);
}

static int
thaw_chunk(struct worker *worker, int fd, uint32_t chunk, void *unused)
{
    return sw_message_call(
        fd, &(struct sw_message){.op = SW_MSG_THAW, .gfid = worker->file.gfid, .chunk = chunk},
        NULL);
}

int
worker_thaw_coded(struct worker *worker)
{
    return each_coded_chunk(worker, 0, thaw_chunk, NULL);
}

void
worker_tidy_coded(const struct worker *worker)
{
    SW_AUTO_FD fd = sw_brick_connect(worker->self.brick, SW_RESILIENCE_SOCKET);

    if (fd >= 0)
        (void)sw_message_call(
            fd, &(struct sw_message){.op = SW_MSG_TIDY, .gfid = worker->file.gfid}, NULL);
}
