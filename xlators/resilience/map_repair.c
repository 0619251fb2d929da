#include "xlators/resilience/map_repair.h"

#include "xlators/resilience/events.h"
#include "xlators/resilience/map_store.h"
#include "xlators/resilience/read.h"

static int
read_replica(struct res_file *file, uint32_t replica, uint32_t chunk, struct iovec bytes)
{
    struct sw_call call = {
        replica, {.op = SW_MSG_DESCRIBE, .gfid = file->base.gfid, .chunk = chunk}, bytes.iov_base};
    int rc = sw_peers_ask(file->res->peers, replica, &call.message);

    /* If its file is shorter, ours is about to be truncated too. */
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

/* A replica that has missed writes which this one took would bring back old bytes. */
static int
read_any_replica(struct res_file *file, uint32_t chunk, struct iovec bytes)
{
    struct resilience *res = file->res;
    struct sw_membership *roster = malloc(sizeof(*roster));
    int rc = -EBADMSG;
    if (!roster)
        return -ENOMEM;

    sw_peers_roster(res->peers, roster);
    const struct sw_member *set = sw_membership_set_of(roster, res->id);
    if (set && sw_brick_unhealed(res->brick, file->base.gfid) == 0) {
        for (unsigned i = 0; rc < 0 && i < roster->replicas; i++) {
            if (set[i].standing.id != res->id &&
                read_replica(file, set[i].standing.id, chunk, bytes) == 0)
                rc = 0;
        }
    }
    free(roster);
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
    struct iovec bytes;
    struct iobref *iobref;
};

/* Slots past the end of the file have no bytes to copy, and nobody else would ask for them. */
static int
install(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size, void *context)
{
    const struct copy *copy = context;
    uint64_t start = sw_chunk_start(chunk);
    int rc = 0;

    if (copy->watch.disturbed || sw_chunk_length(size, chunk) != copy->bytes.iov_len ||
        !is_damaged(file, chunk))
        return -ECANCELED;
    if (mem_0filled(copy->bytes.iov_base, copy->bytes.iov_len) != 0)
        rc = res_view_write(file, fd, copy->bytes, start, copy->iobref);
    else if (copy->bytes.iov_len > 0)
        rc = syncop_discard(FIRST_CHILD(file->res->xlator), fd, (off_t)start, copy->bytes.iov_len,
                            NULL, NULL);
    rc = rc < 0 ? rc : res_map_localize(file, start, sw_chunk_start(chunk + 1));
    return rc < 0 ? rc
                  : res_map_localize(file, sw_round_up(size, SW_CODING_CHUNK_BYTES), UINT64_MAX);
}

static int
copy_chunk(struct res_file *file, fd_t *fd, uint32_t chunk, uint64_t size)
{
    struct copy copy = {.bytes.iov_len = sw_chunk_length(size, chunk), .iobref = iobref_new()};
    if (!copy.iobref)
        return -ENOMEM;

    res_watch_begin(file, &copy.watch, chunk);
    copy.bytes.iov_base = sw_iobref_allocate(copy.iobref, copy.bytes.iov_len);
    int rc = copy.bytes.iov_base ? read_any_replica(file, chunk, copy.bytes) : -ENOMEM;
    rc = rc < 0 ? rc : res_move_blocks(file, fd, chunk, install, &copy);
    res_watch_end(file, &copy.watch);
    iobref_unref(copy.iobref);
    return rc;
}

int
res_restore(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    int rc = res_describe(file, fd, message);
    if (rc != -EBADMSG)
        return rc;
    if (res_tier_state(file) == SW_STUB)
        return res_tidy(file, fd, message);

    if (file->error < 0) {
        rc = res_rebuild_mark(file, message->size);
        res_event(file->res, SW_EVENT_FILE, file->base.gfid, 0);
        if (rc < 0)
            return rc;
    }
    rc = is_damaged(file, message->chunk) ? copy_chunk(file, fd, message->chunk, message->size) : 0;
    if (rc < 0)
        return rc;
    /* Counting reads the whole map, so it is left to the last of a run of damaged slots. */
    return (is_damaged(file, message->chunk + 1) ? res_save : res_save_and_count)(file, fd);
}
