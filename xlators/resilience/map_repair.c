/*
 * Repairing a damaged map from another replica. That replica's slot cannot be copied, since each
 * replica changes state by itself. So the chunk's bytes are copied, and it is plain until it is
 * coded again.
 */
#include "xlators/resilience/chunk_ops.h"
#include "xlators/resilience/io.h"
#include "xlators/resilience/map_store.h"

static int
read_replica(struct res_file *file, uint32_t replica, uint32_t chunk, struct iovec bytes)
{
    struct sw_call call = {
        replica, {.op = SW_MSG_DESCRIBE, .gfid = file->base.gfid, .chunk = chunk}, bytes.iov_base};
    int rc = sw_peers_ask(file->res->peers, replica, &call.message);

    /* If that replica's file is shorter, a truncate is on its way to this one too. */
    call.message.op = SW_MSG_READ;
    call.message.offset = sw_chunk_start(chunk);
    call.message.length =
        (uint32_t)sw_min(bytes.iov_len, sw_chunk_length(call.message.size, chunk));
    memset(bytes.iov_base, 0, bytes.iov_len);
    if (rc < 0 || call.message.length == 0)
        return rc;
    sw_peers_call(file->res->peers, &call, 1);
    return call.message.error;
}

/* Fails while any replica awaits healing from this one, since it could return old bytes. */
static int
read_any_replica(struct res_file *file, uint32_t chunk, struct iovec bytes)
{
    struct resilience *res = file->res;
    struct sw_membership membership;
    int rc = -EBADMSG;

    sw_peers_membership(res->peers, &membership);
    if (!sw_membership_is_complete(&membership)) { /* this brick may only just have started */
        sw_peers_await_bricks(res->peers);
        sw_peers_membership(res->peers, &membership);
    }
    const struct sw_member *set = sw_membership_set_of(&membership, res->id);
    if (set && sw_brick_unhealed(res->brick, file->base.gfid) == 0) {
        for (unsigned i = 0; rc < 0 && i < membership.replicas; i++) {
            if (set[i].status.id != res->id &&
                read_replica(file, set[i].status.id, chunk, bytes) == 0)
                rc = 0;
        }
    }
    return rc;
}

static bool
is_damaged(struct res_file *file, uint64_t chunk)
{
    struct sw_slot slot;

    return res_map_slot(file, chunk, &slot) == -EBADMSG;
}

struct copy {
    struct res_watch watch;
    struct res_buffer buffer;
};

/* Also empties the slots past the end of the file: no read would have those repaired. */
static int
install(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size, void *context)
{
    const struct copy *copy = context;
    struct iovec bytes = copy->buffer.bytes;
    uint64_t start = sw_chunk_start(chunk);
    int rc = 0;

    if (copy->watch.written || sw_chunk_length(size, chunk) != bytes.iov_len ||
        !is_damaged(file, chunk))
        return -ECANCELED;
    if (mem_0filled(bytes.iov_base, bytes.iov_len) != 0)
        rc = res_io_write(file, fd, copy->buffer, start, NULL);
    else if (bytes.iov_len > 0)
        rc = syncop_discard(FIRST_CHILD(file->res->xlator), fd, (off_t)start, bytes.iov_len, NULL,
                            NULL);
    rc = rc < 0 ? rc : res_chunk_note_write(file, start, sw_chunk_start(chunk + 1));
    return rc < 0
               ? rc
               : res_chunk_note_write(file, sw_round_up(size, SW_CODING_CHUNK_BYTES), UINT64_MAX);
}

static int
copy_chunk(struct res_file *file, fd_t *fd, uint32_t chunk, uint64_t size)
{
    struct copy copy = {0};

    res_watch_begin(file, &copy.watch, chunk);
    int rc = res_io_allocate(&copy.buffer, sw_chunk_length(size, chunk))
                 ? read_any_replica(file, chunk, copy.buffer.bytes)
                 : -ENOMEM;
    rc = rc < 0 ? rc : res_op_change_blocks(file, fd, chunk, "map repair", install, &copy);
    res_watch_end(file, &copy.watch);
    res_io_release(&copy.buffer);
    return rc;
}

int
res_map_repair(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    int rc = res_op_describe(file, fd, message);
    if (rc != -EBADMSG)
        return rc;
    if (res_file_tier_state(file) == SW_STUB)
        return res_op_clean_map(file, fd, message);

    if (file->error < 0) {
        rc = res_map_rebuild_header(file, message->size);
        res_file_event(file, SW_EVENT_FILE, 0);
        if (rc < 0)
            return rc;
    }
    rc = is_damaged(file, message->chunk) ? copy_chunk(file, fd, message->chunk, message->size) : 0;
    if (rc < 0)
        return rc;
    /* Recounting reads the whole map, so only the last of a run of damaged slots does it. */
    return res_map_save(file, fd, !is_damaged(file, message->chunk + 1));
}
