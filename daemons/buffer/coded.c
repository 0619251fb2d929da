/* Demotes a file's erasure-coded chunks, by reading them from the resilience translator. */
#include "daemons/buffer/mover.h"
#include "lib/common/brick_socket.h"
#include "lib/resilience/protocol.h"

#include <glib.h>

typedef int chunk_visitor(struct mover *mover, int fd, uint32_t chunk, void *context);

/* A chunk's blocks are freed only after its slot is on disk, so the map there covers every hole. */
static int
each_coded_chunk(struct mover *mover, uint64_t from, chunk_visitor *visit, void *context)
{
    struct sw_map_header mark;
    int rc = sw_map_header_read(mover->self.brick, mover->file.gfid, &mark);
    if (rc < 0 || mark.slots == 0)
        return rc;

    SW_AUTO_FD fd = mover_connect_to_resilience(mover);
    rc = MIN(fd, 0);
    for (uint32_t chunk = (uint32_t)(from / SW_CODING_CHUNK_BYTES); rc == 0 && chunk < mark.slots;
         chunk++) {
        struct sw_slot slot;

        rc = sw_slot_load(mover->self.brick, mover->file.gfid, &mark, chunk, &slot);
        if (rc == 0 && slot.group.id != 0)
            rc = visit(mover, fd, chunk, context);
    }
    /* The translator may drop a map without coded chunks at any time. */
    if (rc == -EBADMSG && mover_has_chunk_map(mover) == 0)
        return -ECANCELED;
    return rc == -ENODATA ? -EIO : rc;
}

int
mover_has_chunk_map(const struct mover *mover)
{
    struct sw_map_header header;
    int rc = sw_map_header_read(mover->self.brick, mover->file.gfid, &header);

    return rc < 0 ? rc : header.slots > 0;
}

int
mover_connect_to_resilience(const struct mover *mover)
{
    int fd = sw_brick_connect(mover->self.brick, SW_RESILIENCE_SOCKET);

    return fd < 0 ? -ENOPKG : fd;
}

int
mover_read_coded(const struct mover *mover, int fd, char *bytes, size_t length, uint64_t offset)
{
    int rc = 0;

    for (size_t done = 0; rc == 0 && done < length; done += SW_SOCKET_PAYLOAD_BYTES) {
        uint32_t wanted = (uint32_t)sw_min(length - done, SW_SOCKET_PAYLOAD_BYTES);
        struct sw_message message = {
            .op = SW_MSG_READ, .gfid = mover->file.gfid, .offset = offset + done, .length = wanted};

        rc = sw_message_call(fd, &message, bytes + done);
        rc = rc == 0 && message.length != wanted ? -ECANCELED : rc;
    }
    return rc;
}

static int
copy_chunk(struct mover *mover, int fd, uint32_t chunk, void *copy)
{
    uint32_t length = sw_chunk_length(mover->file.size, chunk);
    g_autofree char *bytes = g_malloc(SW_CODING_CHUNK_BYTES);
    int rc = mover_read_coded(mover, fd, bytes, length, sw_chunk_start(chunk));

    rc = rc < 0 ? rc : sw_copy_write(copy, bytes, length, sw_chunk_start(chunk));
    return rc < 0 ? rc : mover_progress(mover, length);
}

int
mover_copy_coded_chunks(struct mover *mover, struct sw_copy *copy, uint64_t from)
{
    return each_coded_chunk(mover, from, copy_chunk, copy);
}

static int
decode_chunk(struct mover *mover, int fd, uint32_t chunk, void *unused)
{
    return sw_message_call(
        fd, &(struct sw_message){.op = SW_MSG_DECODE, .gfid = mover->file.gfid, .chunk = chunk},
        NULL);
}

int
mover_decode_chunks(struct mover *mover)
{
    return each_coded_chunk(mover, 0, decode_chunk, NULL);
}

void
mover_drop_chunk_map(const struct mover *mover)
{
    SW_AUTO_FD fd = mover_connect_to_resilience(mover);

    if (fd >= 0)
        (void)sw_message_call(
            fd, &(struct sw_message){.op = SW_MSG_CLEAN_MAP, .gfid = mover->file.gfid}, NULL);
}
