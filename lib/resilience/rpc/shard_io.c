#include "lib/resilience/rpc/shard_io.h"

#include <stdlib.h>
#include <string.h>

/* Gluster copies each reply several times, and takes fresh memory for much larger ones. */
#define PIECE_BYTES (500 * SW_KIB)

struct sw_call
sw_shard_io_call(const struct sw_shard_io *io, enum sw_message_op op, unsigned index)
{
    return (struct sw_call){io->slot.group.holders[index],
                            {.op = (uint8_t)op,
                             .index = (uint8_t)index,
                             .gfid = io->gfid,
                             .chunk = io->chunk,
                             .owners = {io->owner},
                             .slot.group = io->slot.group}};
}

/* A range of one data shard. */
struct range {
    unsigned index;
    uint32_t offset;
    uint32_t length;
    void *buffer;
};

static struct sw_call
get(const struct sw_shard_io *io, const struct range *range, unsigned index, void *buffer)
{
    struct sw_call call = sw_shard_io_call(io, SW_MSG_GET, index);

    call.message.offset = range->offset;
    call.message.length = range->length;
    call.payload = buffer;
    return call;
}

/* The same range of k different shards. */
struct sources {
    unsigned count;
    uint8_t indexes[SW_MAX_SHARDS];
    uint8_t *bytes[SW_MAX_SHARDS];
};

/*
 * Asks for k shards other than `skipped`, and for one more after each failure. The range's buffer
 * has room for that range of all n, `stride` apart.
 */
static int
gather(const struct sw_shard_io *io, const struct range *range, size_t stride, unsigned skipped,
       struct sources *found)
{
    struct sw_code code = io->slot.group.code;

    found->count = 0;
    for (unsigned next = 0; found->count < code.k && next < code.n;) {
        struct sw_call calls[SW_MAX_SHARDS];
        unsigned count = 0;

        for (; found->count + count < code.k && next < code.n; next++) {
            if (next != skipped)
                calls[count++] = get(io, range, next, (char *)range->buffer + next * stride);
        }
        sw_peers_call(io->peers, calls, count);
        for (unsigned i = 0; i < count; i++) {
            found->indexes[found->count] = calls[i].message.index;
            found->bytes[found->count] = calls[i].payload;
            found->count += calls[i].message.error == 0;
        }
    }
    return found->count < code.k ? -ENODATA : 0;
}

static int
decode_range(const struct sw_shard_io *io, const struct range *range)
{
    struct sw_code code = io->slot.group.code;
    struct range all = {0, range->offset, range->length, malloc((size_t)code.n * range->length)};
    struct sources found;
    int rc = all.buffer ? gather(io, &all, all.length, range->index, &found) : -ENOMEM;

    rc = rc < 0 ? rc
                : sw_decode(code, found.indexes, found.bytes, range->index, range->buffer,
                            range->length);
    free(all.buffer);
    return rc;
}

static int
read_all_of_range(struct sw_shard_io *io, const struct range *range, size_t stride)
{
    struct sw_code code = io->slot.group.code;
    struct sources found;
    int rc = gather(io, range, stride, code.n, &found);

    for (unsigned index = 0; rc == 0 && index < code.k; index++) {
        if (!memchr(found.indexes, (int)index, code.k)) {
            io->degraded = true;
            rc = sw_decode(code, found.indexes, found.bytes, index,
                           (char *)range->buffer + index * stride, range->length);
        }
    }
    return rc;
}

int
sw_shard_io_read_all(struct sw_shard_io *io, void *buffer)
{
    uint32_t shard_bytes = sw_shard_bytes(io->slot.group.code, io->slot.group.length);
    int rc = 0;

    for (uint32_t at = 0; rc == 0 && at < shard_bytes; at += PIECE_BYTES) {
        struct range piece = {0, at, (uint32_t)sw_min(PIECE_BYTES, shard_bytes - at),
                              (char *)buffer + at};

        rc = read_all_of_range(io, &piece, shard_bytes);
    }
    return rc;
}

static int
read_run(struct sw_shard_io *io, char *buffer, uint32_t offset, uint32_t end)
{
    uint32_t shard_bytes = sw_shard_bytes(io->slot.group.code, io->slot.group.length);
    struct sw_call calls[SW_MAX_SHARDS];
    struct range ranges[SW_MAX_SHARDS];
    unsigned count = 0;
    int rc = 0;

    for (uint32_t at = offset; at < end; at += ranges[count++].length) {
        struct range *range = &ranges[count];

        *range = (struct range){at / shard_bytes, at % shard_bytes,
                                (uint32_t)sw_min(shard_bytes - at % shard_bytes, end - at),
                                buffer + (at - offset)};
        calls[count] = get(io, range, range->index, range->buffer);
    }
    sw_peers_call(io->peers, calls, count);
    for (unsigned i = 0; rc == 0 && i < count; i++) {
        if (calls[i].message.error < 0) {
            io->degraded = true;
            rc = decode_range(io, &ranges[i]);
        }
    }
    return rc;
}

static int
read_with_retries(struct sw_shard_io *io, char *buffer, uint32_t offset, uint32_t end)
{
    uint64_t start_ns = sw_now_ns();
    int rc = read_run(io, buffer, offset, end);

    for (bool may_succeed = true; rc == -ENODATA && may_succeed;) {
        may_succeed = sw_peers_refresh(io->peers) && sw_now_ns() - start_ns < SW_RECONNECT_NS;
        rc = read_run(io, buffer, offset, end);
    }
    return rc;
}

int
sw_shard_io_read(struct sw_shard_io *io, void *buffer, unsigned first, unsigned end)
{
    int rc = 0;

    for (unsigned from = first, to; rc == 0 && sw_slot_next_run(&io->slot, &from, &to, end);
         from = to)
        rc = read_with_retries(io, (char *)buffer + (from - first) * SW_PAGE_BYTES,
                               from * SW_PAGE_BYTES, to * SW_PAGE_BYTES);
    return rc;
}

static uint32_t
call_each(const struct sw_shard_io *io, enum sw_message_op op, bool flag)
{
    struct sw_call calls[SW_MAX_SHARDS];
    unsigned count = io->slot.group.code.n;
    uint32_t failed = 0;

    for (unsigned i = 0; i < count; i++) {
        calls[i] = sw_shard_io_call(io, op, i);
        calls[i].message.flag = flag;
    }
    sw_peers_call(io->peers, calls, count);
    for (unsigned i = 0; i < count; i++)
        failed |= (uint32_t)(calls[i].message.error < 0) << i;
    return failed;
}

uint32_t
sw_shard_io_verify(const struct sw_shard_io *io, bool deep)
{
    return call_each(io, SW_MSG_VERIFY, deep);
}

void
sw_shard_io_drop(const struct sw_shard_io *io)
{
    (void)call_each(io, SW_MSG_DROP, false);
}
