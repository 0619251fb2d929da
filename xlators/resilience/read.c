#include "xlators/resilience/read.h"

#include "xlators/offload/held_call.h"
#include "xlators/resilience/events.h"

static xlator_t *
below(const struct res_file *file)
{
    return FIRST_CHILD(file->res->xlator);
}

int
res_view_stat(struct res_file *file, fd_t *fd, struct iatt *status)
{
    return syncop_fstat(below(file), fd, status, NULL, NULL);
}

static int
look_up(struct res_file *file, uint64_t chunk, struct sw_remote *remote)
{
    *remote = (struct sw_remote){file->res->peers, file->res->id, file->base.gfid, (uint32_t)chunk};
    return res_map_slot(file, chunk, &remote->slot);
}

/* -ESTALE if the stripe was dropped meanwhile, because a write had covered what was left of it. */
static int
fetch(struct res_file *file, struct sw_remote *remote, void *buffer, unsigned first, unsigned end)
{
    const struct sw_stripe *stripe = &remote->slot.stripe;
    struct sw_slot now;
    int rc = sw_remote_read(remote, buffer, first, end);

    if (remote->degraded && res_map_slot(file, remote->chunk, &now) == 0 &&
        now.stripe.id != stripe->id)
        return rc < 0 ? -ESTALE : 0;
    if (remote->degraded)
        ++*(rc < 0 ? &file->res->failed_reads : &file->res->degraded_reads);
    if (remote->degraded || !sw_peers_are_up(remote->peers, stripe->holders, stripe->code.n))
        res_event(file->res, SW_EVENT_DEGRADED, file->base.gfid, remote->chunk);
    return rc;
}

static int
read_local(struct res_file *file, fd_t *fd, char *buffer, uint64_t offset, size_t length)
{
    struct iovec *vector = NULL;
    struct iobref *iobref = NULL;
    int count = 0;
    int got = syncop_readv(below(file), fd, length, (off_t)offset, 0, &vector, &count, &iobref,
                           NULL, NULL, NULL);

    if (got >= 0) {
        iov_unload(buffer, vector, count);
        memset(buffer + got, 0, length - (size_t)got);
    }
    GF_FREE(vector);
    if (iobref)
        iobref_unref(iobref);
    return got < 0 ? got : 0;
}

/* The slot is read before the replica, since a page's bytes get there before it counts as local. */
static int
read_pages(struct res_file *file, fd_t *fd, uint64_t chunk, unsigned first, unsigned end,
           char *buffer)
{
    int rc;

    do {
        struct sw_remote remote;
        unsigned from = first;
        unsigned to;

        rc = look_up(file, chunk, &remote);
        if (rc == 0 &&
            !(sw_slot_next_run(&remote.slot, &from, &to, end) && from == first && to == end))
            rc = read_local(file, fd, buffer, sw_chunk_start(chunk) + first * SW_PAGE_BYTES,
                            (end - first) * SW_PAGE_BYTES);
        rc = rc < 0 ? rc : fetch(file, &remote, buffer, first, end);
        if (rc == -ESTALE && !remote.degraded)
            return -EIO;
    } while (rc == -ESTALE);
    return rc;
}

int
res_view_read(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length,
              struct iobref *iobref, struct iovec *bytes, struct iatt *status)
{
    int rc = res_view_stat(file, fd, status);
    if (rc < 0)
        return rc;

    length = sw_min(length, sw_sub_sat(status->ia_size, offset));
    uint64_t start = sw_round_down(offset, SW_PAGE_BYTES);
    uint64_t end = length ? sw_round_up(offset + length, SW_PAGE_BYTES) : start;
    char *buffer = sw_iobref_allocate(iobref, end - start);
    if (!buffer)
        return -ENOMEM;

    *bytes = (struct iovec){buffer + (offset - start), length};
    for (uint64_t at = start; rc == 0 && at < end;) {
        uint64_t chunk = at / SW_CODING_CHUNK_BYTES;

        rc = read_pages(file, fd, chunk, sw_chunk_length(at, chunk) / SW_PAGE_BYTES,
                        sw_chunk_length(end, chunk) / SW_PAGE_BYTES, buffer + (at - start));
        at = sw_chunk_start(chunk + 1);
    }
    return rc;
}

static int64_t
seek_local(struct res_file *file, fd_t *fd, uint64_t offset, bool for_data, uint64_t size)
{
    off_t found = 0;
    int rc = syncop_seek(below(file), fd, (off_t)offset, for_data ? GF_SEEK_DATA : GF_SEEK_HOLE,
                         NULL, &found);

    if (rc < 0)
        return rc == -ENXIO ? (int64_t)size : rc;
    return (int64_t)sw_min((uint64_t)found, size);
}

/* All that a stripe covers counts as data, its zeros too. */
static int64_t
next_coded(struct res_file *file, uint64_t offset, uint64_t limit, uint64_t *end)
{
    uint64_t extent = res_map_extent(file);

    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         chunk < extent && sw_chunk_start(chunk) < limit; chunk++) {
        struct sw_slot slot;
        int rc = res_map_slot(file, chunk, &slot);

        *end = sw_chunk_start(chunk) + slot.stripe.length;
        if (rc < 0 || (slot.stripe.id != 0 && *end > offset))
            return rc < 0 ? rc : (int64_t)sw_max(offset, sw_chunk_start(chunk));
    }
    return (int64_t)limit;
}

int64_t
res_view_seek(struct res_file *file, fd_t *fd, uint64_t offset, bool for_data, uint64_t size)
{
    while (offset < size) {
        int64_t local = seek_local(file, fd, offset, for_data, size);
        uint64_t end = 0;

        if (local < 0 || for_data)
            return local < 0 ? local : next_coded(file, offset, (uint64_t)local, &end);
        int64_t coded = next_coded(file, (uint64_t)local, (uint64_t)local + 1, &end);
        if (coded != local)
            return coded < 0 ? coded : local;
        offset = end;
    }
    return (int64_t)size;
}

int
res_view_write(struct res_file *file, fd_t *fd, struct iovec bytes, uint64_t offset,
               struct iobref *iobref)
{
    int written = bytes.iov_len == 0 ? 0
                                     : syncop_writev(below(file), fd, &bytes, 1, (off_t)offset,
                                                     iobref, 0, NULL, NULL, NULL, NULL);

    if (written < 0)
        return written;
    return (size_t)written == bytes.iov_len ? 0 : -ENOSPC;
}

static int
fill(struct res_file *file, fd_t *fd, struct sw_remote *remote, unsigned first, unsigned end,
     uint64_t size)
{
    uint64_t start = sw_chunk_start(remote->chunk) + first * SW_PAGE_BYTES;
    uint64_t length = (end - first) * SW_PAGE_BYTES;
    struct iobref *iobref = iobref_new();
    if (!iobref)
        return -ENOMEM;

    struct iovec bytes = {sw_iobref_allocate(iobref, length),
                          sw_min(length, sw_sub_sat(size, start))};
    int rc = bytes.iov_base ? fetch(file, remote, bytes.iov_base, first, end) : -ENOMEM;
    rc = rc < 0 ? rc : res_view_write(file, fd, bytes, start, iobref);
    iobref_unref(iobref);
    return rc < 0 ? rc : res_map_localize(file, start, start + length);
}

int
res_view_fill(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t end, uint64_t size)
{
    uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
    unsigned limit = sw_chunk_length(sw_round_up(end, SW_PAGE_BYTES), chunk) / SW_PAGE_BYTES;
    struct sw_remote remote;
    int rc = look_up(file, chunk, &remote);

    for (unsigned from = sw_chunk_length(offset, chunk) / SW_PAGE_BYTES, to;
         rc == 0 && sw_slot_next_run(&remote.slot, &from, &to, limit); from = to)
        rc = fill(file, fd, &remote, from, to, size);
    return rc;
}
