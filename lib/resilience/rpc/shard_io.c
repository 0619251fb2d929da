#include "lib/resilience/rpc/shard_io.h"

#include <stdlib.h>

struct sw_call
sw_remote_call(const struct sw_remote *remote, enum sw_message_op op, unsigned index)
{
    return (struct sw_call){remote->slot.stripe.holders[index],
                            {.op = (uint8_t)op,
                             .index = (uint8_t)index,
                             .gfid = remote->gfid,
                             .chunk = remote->chunk,
                             .owners = {remote->owner},
                             .slot.stripe = remote->slot.stripe}};
}

/* A range of one data shard. */
struct piece {
    unsigned index;
    uint32_t offset;
    uint32_t length;
    void *buffer;
};

static struct sw_call
get(const struct sw_remote *remote, const struct piece *piece, unsigned index, void *buffer)
{
    struct sw_call call = sw_remote_call(remote, SW_MSG_GET, index);

    call.message.offset = piece->offset;
    call.message.length = piece->length;
    call.payload = buffer;
    return call;
}

/* Asks for no more shards than it needs, and then for as many again as have failed. */
static int
rebuild(const struct sw_remote *remote, const struct piece *piece)
{
    struct sw_code code = remote->slot.stripe.code;
    uint8_t *space = malloc((size_t)code.n * piece->length);
    uint8_t *sources[SW_MAX_SHARDS];
    uint8_t indexes[SW_MAX_SHARDS];
    unsigned found = 0;
    if (!space)
        return -ENOMEM;

    for (unsigned next = 0; found < code.k && next < code.n;) {
        struct sw_call calls[SW_MAX_SHARDS];
        unsigned count = 0;

        for (; found + count < code.k && next < code.n; next++) {
            if (next != piece->index)
                calls[count++] = get(remote, piece, next, space + (size_t)next * piece->length);
        }
        sw_peers_call(remote->peers, calls, count);
        for (unsigned i = 0; i < count; i++) {
            indexes[found] = calls[i].message.index;
            sources[found] = calls[i].payload;
            found += calls[i].message.error == 0;
        }
    }
    int rc = found < code.k
                 ? -ENODATA
                 : sw_decode(code, indexes, sources, piece->index, piece->buffer, piece->length);
    free(space);
    return rc;
}

static int
read_run(struct sw_remote *remote, char *buffer, uint32_t offset, uint32_t end)
{
    uint32_t shard_bytes = sw_shard_bytes(remote->slot.stripe.code, remote->slot.stripe.length);
    struct sw_call calls[SW_MAX_SHARDS];
    struct piece pieces[SW_MAX_SHARDS];
    unsigned count = 0;
    int rc = 0;

    for (uint32_t at = offset; at < end; at += pieces[count++].length) {
        struct piece *piece = &pieces[count];

        *piece = (struct piece){at / shard_bytes, at % shard_bytes,
                                (uint32_t)sw_min(shard_bytes - at % shard_bytes, end - at),
                                buffer + (at - offset)};
        calls[count] = get(remote, piece, piece->index, piece->buffer);
    }
    sw_peers_call(remote->peers, calls, count);
    for (unsigned i = 0; rc == 0 && i < count; i++) {
        if (calls[i].message.error < 0) {
            remote->degraded = true;
            rc = rebuild(remote, &pieces[i]);
        }
    }
    return rc;
}

static int
read_patiently(struct sw_remote *remote, char *buffer, uint32_t offset, uint32_t end)
{
    uint64_t start_ns = sw_now_ns();
    int rc = read_run(remote, buffer, offset, end);

    for (bool hopeful = true; rc == -ENODATA && hopeful;) {
        hopeful = sw_peers_refresh(remote->peers) && sw_now_ns() - start_ns < SW_RECONNECT_NS;
        rc = read_run(remote, buffer, offset, end);
    }
    return rc;
}

int
sw_remote_read(struct sw_remote *remote, void *buffer, unsigned first, unsigned end)
{
    int rc = 0;

    for (unsigned from = first, to; rc == 0 && sw_slot_next_run(&remote->slot, &from, &to, end);
         from = to)
        rc = read_patiently(remote, (char *)buffer + (from - first) * SW_PAGE_BYTES,
                            from * SW_PAGE_BYTES, to * SW_PAGE_BYTES);
    return rc;
}

static uint32_t
call_each(const struct sw_remote *remote, enum sw_message_op op, bool flag)
{
    struct sw_call calls[SW_MAX_SHARDS];
    unsigned count = remote->slot.stripe.code.n;
    uint32_t failed = 0;

    for (unsigned i = 0; i < count; i++) {
        calls[i] = sw_remote_call(remote, op, i);
        calls[i].message.flag = flag;
    }
    sw_peers_call(remote->peers, calls, count);
    for (unsigned i = 0; i < count; i++)
        failed |= (uint32_t)(calls[i].message.error < 0) << i;
    return failed;
}

uint32_t
sw_remote_verify(const struct sw_remote *remote, bool deep)
{
    return call_each(remote, SW_MSG_VERIFY, deep);
}

void
sw_remote_drop(const struct sw_remote *remote)
{
    (void)call_each(remote, SW_MSG_DROP, false);
}
