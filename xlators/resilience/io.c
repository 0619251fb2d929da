#include "xlators/resilience/io.h"

#include "lib/common/gluster_objects.h"
#include "xlators/resilience/chunk_state.h"
#include "xlators/resilience/read_ahead.h"

static xlator_t *
below(const struct res_file *file)
{
    return FIRST_CHILD(file->res->xlator);
}

void *
res_io_allocate(struct res_buffer *buffer, size_t length)
{
    buffer->iobref = iobref_new();
    buffer->bytes =
        (struct iovec){buffer->iobref ? sw_iobref_allocate(buffer->iobref, length) : NULL, length};
    return buffer->bytes.iov_base;
}

void
res_io_release(struct res_buffer *buffer)
{
    if (buffer->iobref)
        iobref_unref(buffer->iobref);
}

int
res_io_stat(struct res_file *file, fd_t *fd, struct iatt *status)
{
    return syncop_fstat(below(file), fd, status, NULL, NULL);
}

int
res_io_look_up(struct res_file *file, uint64_t chunk, struct sw_shard_io *io)
{
    *io = (struct sw_shard_io){file->res->peers, file->res->id, file->base.gfid, (uint32_t)chunk};
    return res_map_slot(file, chunk, &io->slot);
}

/* Takes a shard read's result. -ESTALE if a write has had the group dropped meanwhile. */
static int
report_read(struct res_file *file, const struct sw_shard_io *io, int rc)
{
    const struct sw_parity_group *group = &io->slot.group;
    struct sw_slot now;

    if (io->degraded && res_map_slot(file, io->chunk, &now) == 0 && now.group.id != group->id)
        return rc < 0 ? -ESTALE : 0;
    if (io->degraded)
        ++*(rc < 0 ? &file->res->failed_reads : &file->res->degraded_reads);
    if (io->degraded || !sw_peers_are_up(io->peers, group->holders, group->code.n))
        res_file_event(file, SW_EVENT_DEGRADED, io->chunk);
    return rc;
}

static int
fetch(struct res_file *file, struct sw_shard_io *io, void *buffer, unsigned first, unsigned end)
{
    return report_read(file, io, sw_shard_io_read(io, buffer, first, end));
}

int
res_io_fetch_group(struct res_file *file, struct sw_shard_io *io, void *buffer)
{
    int rc = sw_shard_io_read_all(io, buffer);

    return rc < 0 ? rc : report_read(file, io, 0);
}

static int
read_coded(struct res_file *file, struct sw_shard_io *io, char *buffer, unsigned first,
           unsigned end)
{
    RES_AUTO_BUFFER held = {.iobref = iobref_new()};
    const char *chunk = res_read_ahead_get(file, io, end - first, true, held.iobref);
    if (!chunk)
        return fetch(file, io, buffer, first, end);

    for (unsigned from = first, to; sw_slot_next_run(&io->slot, &from, &to, end); from = to)
        memcpy(buffer + (from - first) * SW_PAGE_BYTES, chunk + from * SW_PAGE_BYTES,
               (to - from) * SW_PAGE_BYTES);
    return 0;
}

static int
read_local(struct res_file *file, fd_t *fd, char *buffer, uint64_t offset, size_t length)
{
    RES_AUTO_BUFFER reply = {0};
    struct iovec *vector = NULL;
    int count = 0;
    int got = syncop_readv(below(file), fd, length, (off_t)offset, 0, &vector, &count,
                           &reply.iobref, NULL, NULL, NULL);

    if (got >= 0) {
        iov_unload(buffer, vector, count);
        memset(buffer + got, 0, length - (size_t)got);
    }
    GF_FREE(vector);
    return got < 0 ? got : 0;
}

/* Reads the slot first: a page's bytes reach the replica before the slot calls it local. */
static int
read_pages(struct res_file *file, fd_t *fd, uint64_t chunk, unsigned first, unsigned end,
           char *buffer)
{
    int rc;

    do {
        struct sw_shard_io io;
        unsigned from = first;
        unsigned to;

        rc = res_io_look_up(file, chunk, &io);
        if (rc == 0 && !(sw_slot_next_run(&io.slot, &from, &to, end) && from == first && to == end))
            rc = read_local(file, fd, buffer, sw_chunk_start(chunk) + first * SW_PAGE_BYTES,
                            (end - first) * SW_PAGE_BYTES);
        if (rc == 0 && io.slot.group.id != 0)
            rc = read_coded(file, &io, buffer, first, end);
        if (rc == -ESTALE && !io.degraded)
            return -EIO;
    } while (rc == -ESTALE);
    return rc;
}

int
res_io_read(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length,
            struct res_buffer *buffer, struct iatt *status)
{
    int rc = res_io_stat(file, fd, status);
    if (rc < 0)
        return rc;

    length = sw_min(length, sw_sub_sat(status->ia_size, offset));
    uint64_t start = sw_round_down(offset, SW_PAGE_BYTES);
    uint64_t end = length ? sw_round_up(offset + length, SW_PAGE_BYTES) : start;
    char *pages = res_io_allocate(buffer, end - start);
    if (!pages)
        return -ENOMEM;

    buffer->bytes = (struct iovec){pages + (offset - start), length};
    for (uint64_t at = start; rc == 0 && at < end;) {
        uint64_t chunk = at / SW_CODING_CHUNK_BYTES;

        rc = read_pages(file, fd, chunk, sw_chunk_page(at, chunk), sw_chunk_page(end, chunk),
                        pages + (at - start));
        at = sw_chunk_start(chunk + 1);
    }
    return rc;
}

bool
res_io_read_cached(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length,
                   struct res_buffer *buffer, struct iatt *status)
{
    uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
    uint64_t start = offset - sw_chunk_start(chunk);
    struct sw_shard_io io;

    if (res_io_look_up(file, chunk, &io) < 0 || start + length > io.slot.group.length ||
        !sw_slot_is_fully_coded(&io.slot, io.slot.group.length))
        return false;

    uint64_t pages = sw_round_up(start % SW_PAGE_BYTES + length, SW_PAGE_BYTES) / SW_PAGE_BYTES;
    buffer->iobref = iobref_new();
    char *bytes = res_read_ahead_get(file, &io, (unsigned)pages, false, buffer->iobref);
    if (!bytes)
        return false;

    buffer->bytes = (struct iovec){bytes + start, length};
    return res_io_stat(file, fd, status) == 0 && offset + length <= status->ia_size;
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

/* Everything that a parity group covers counts as data, even its zeros. */
static int64_t
next_coded(struct res_file *file, uint64_t offset, uint64_t limit, uint64_t *end)
{
    uint64_t extent = res_map_extent(file);

    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         chunk < extent && sw_chunk_start(chunk) < limit; chunk++) {
        struct sw_slot slot;
        int rc = res_map_slot(file, chunk, &slot);

        *end = sw_chunk_start(chunk) + slot.group.length;
        if (rc < 0 || (slot.group.id != 0 && *end > offset))
            return rc < 0 ? rc : (int64_t)sw_max(offset, sw_chunk_start(chunk));
    }
    return (int64_t)limit;
}

int64_t
res_io_seek(struct res_file *file, fd_t *fd, uint64_t offset, bool for_data, uint64_t size)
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
res_io_write(struct res_file *file, fd_t *fd, struct res_buffer buffer, uint64_t offset,
             dict_t *xdata)
{
    int written = buffer.bytes.iov_len == 0
                      ? 0
                      : syncop_writev(below(file), fd, &buffer.bytes, 1, (off_t)offset,
                                      buffer.iobref, 0, NULL, NULL, xdata, NULL);

    if (written < 0)
        return written;
    return (size_t)written == buffer.bytes.iov_len ? 0 : -ENOSPC;
}

static int
fill(struct res_file *file, fd_t *fd, struct sw_shard_io *io, unsigned first, unsigned end,
     uint64_t size)
{
    uint64_t start = sw_chunk_start(io->chunk) + first * SW_PAGE_BYTES;
    uint64_t length = (end - first) * SW_PAGE_BYTES;
    RES_AUTO_BUFFER buffer = {0};
    SW_AUTO_DICT *xdata = dict_new();

    if (!xdata || dict_set_int8(xdata, SW_CONTENT_KEPT_KEY, 1) != 0 ||
        !res_io_allocate(&buffer, length))
        return -ENOMEM;
    int rc = fetch(file, io, buffer.bytes.iov_base, first, end);

    buffer.bytes.iov_len = sw_min(length, sw_sub_sat(size, start));
    rc = rc < 0 ? rc : res_io_write(file, fd, buffer, start, xdata);
    return rc < 0 ? rc : res_chunk_note_write(file, start, start + length);
}

int
res_io_fill(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t end, uint64_t size)
{
    uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
    unsigned limit = sw_chunk_page(sw_round_up(end, SW_PAGE_BYTES), chunk);
    struct sw_shard_io io;
    int rc = res_io_look_up(file, chunk, &io);

    for (unsigned from = sw_chunk_page(offset, chunk), to;
         rc == 0 && sw_slot_next_run(&io.slot, &from, &to, limit); from = to)
        rc = fill(file, fd, &io, from, to, size);
    return rc;
}
