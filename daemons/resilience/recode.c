#include "daemons/resilience/recode.h"

#include "daemons/resilience/chunk_table.h"
#include "lib/common/hash.h"

#include <fcntl.h>

struct recode {
    const struct topology *topology;
    struct sw_call replicas[SW_MAX_REPLICAS]; /* their replies to CLAIM; ours is the first */
    unsigned replica_count;
    uint32_t owners[SW_MAX_REPLICAS]; /* the replicas that need the new group */
    unsigned owner_count;
    struct sw_shard_io target;   /* the group that is being made */
    const struct sw_call *donor; /* a replica whose group has the same bytes and code */
    uint8_t *shards;
};

/* Reused, since page faults would cost more than the coding. Only one batch runs at a time. */
static uint8_t *
buffer_for(struct sw_code code)
{
    static uint8_t *buffer;
    static size_t size;

    if (size < sw_parity_group_buffer_bytes(code)) {
        free(buffer);
        size = sw_parity_group_buffer_bytes(code);
        if (!(buffer = aligned_alloc(SW_PAGE_BYTES, size)))
            g_error("out of memory");
    }
    return buffer;
}

static bool
is_up_to_date(const struct recode *recode, const struct sw_slot *slot)
{
    const struct sw_parity_group *wanted = &recode->target.slot.group;
    struct sw_parity_group group = slot->group;

    return sw_slot_is_fully_coded(slot, wanted->length) &&
           sw_code_equal(group.code, wanted->code) &&
           sw_domains_prune_holders(recode->topology->sites, recode->topology->membership.count,
                                    group.code, group.holders) == 0;
}

static int
claim(struct recode *recode, bool verify)
{
    struct sw_parity_group *group = &recode->target.slot.group;
    struct sw_message message = {.op = SW_MSG_CLAIM,
                                 .gfid = recode->target.gfid,
                                 .chunk = recode->target.chunk,
                                 .slot.group.id = group->id};

    recode->replica_count = topology_ask_replicas(recode->topology, &message, recode->replicas);
    group->length = sw_chunk_length(recode->replicas[0].message.size, recode->target.chunk);
    for (const struct sw_call *replica = recode->replicas;
         replica < recode->replicas + recode->replica_count; replica++) {
        if (replica->message.error == 0 &&
            (verify || !is_up_to_date(recode, &replica->message.slot)))
            recode->owners[recode->owner_count++] = replica->to;
    }
    return recode->replicas[0].message.error;
}

/* Reads with direct I/O, so that the cgroup's limit applies. COMMIT catches a stale result. */
static int
read_chunk(struct recode *recode, int fd)
{
    struct sw_parity_group *group = &recode->target.slot.group;
    struct sw_shard_io own = {encoder.peers, encoder.id, recode->target.gfid, recode->target.chunk,
                              recode->replicas[0].message.slot};
    size_t padded = sw_round_up(group->length, SW_PAGE_BYTES);
    int rc = 0;

    if (!sw_slot_is_fully_coded(&own.slot, group->length)) {
        sw_set_direct(fd, true);
        rc = sw_read_padded(fd, recode->shards, padded, sw_chunk_start(own.chunk));
    }
    rc =
        rc < 0 ? rc : sw_shard_io_read(&own, recode->shards, 0, (unsigned)(padded / SW_PAGE_BYTES));
    if (rc < 0)
        return rc;
    memset(recode->shards + group->length, 0,
           (size_t)group->code.k * sw_shard_bytes(group->code, group->length) - group->length);
    group->hash = sw_content_hash(0, recode->shards, group->length);
    return sw_slot_is_fully_coded(&own.slot, group->length) && own.slot.group.hash != group->hash
               ? -ENODATA
               : 0;
}

static int
choose_holders(struct recode *recode)
{
    struct sw_parity_group *group = &recode->target.slot.group;

    for (const struct sw_call *replica = recode->replicas;
         replica < recode->replicas + recode->replica_count; replica++) {
        const struct sw_parity_group *known = &replica->message.slot.group;

        if (replica->message.error == 0 && known->id != 0 && known->hash == group->hash &&
            known->length == group->length && sw_code_equal(known->code, group->code) &&
            (!recode->donor || is_up_to_date(recode, &replica->message.slot)))
            recode->donor = replica;
    }
    if (recode->donor)
        memcpy(group->holders, recode->donor->message.slot.group.holders, sizeof(group->holders));
    return sw_domains_choose_holders(recode->topology->sites, recode->topology->membership.count,
                                     group->code,
                                     sw_hash(recode->target.chunk, recode->target.gfid.bytes,
                                             sizeof(recode->target.gfid.bytes)),
                                     group->holders)
               ? 0
               : -EHOSTDOWN;
}

/*
 * Sends a LINK or a PUT for each shard in the bit mask, and clears the bits of those that succeed.
 */
static int
send_shards(struct recode *recode, enum sw_message_op op, uint32_t *shards)
{
    const struct sw_parity_group *group = &recode->target.slot.group;
    uint32_t length = sw_shard_bytes(group->code, group->length);
    struct sw_call calls[SW_MAX_SHARDS];
    unsigned count = 0;
    int rc = 0;

    for (unsigned i = 0; i < group->code.n; i++) {
        if (!(*shards >> i & 1) ||
            (op == SW_MSG_LINK &&
             group->holders[i] != recode->donor->message.slot.group.holders[i]))
            continue;
        struct sw_call *call = &calls[count++];
        *call = sw_shard_io_call(&recode->target, op, i);
        memcpy(call->message.owners, recode->owners, sizeof(recode->owners));
        if (op == SW_MSG_LINK) {
            call->message.donor = recode->donor->to;
            call->message.donor_group_id = recode->donor->message.slot.group.id;
        } else {
            call->payload = recode->shards + (size_t)i * length;
            call->message.length = length;
            call->message.check = sw_crc(0, call->payload, length);
        }
    }
    sw_peers_call(encoder.peers, calls, count);
    for (unsigned i = 0; i < count; i++) {
        if (calls[i].message.error == 0)
            *shards &= ~(UINT32_C(1) << calls[i].message.index);
        else
            rc = calls[i].message.error;
    }
    return rc;
}

static int
store(struct recode *recode)
{
    const struct sw_parity_group *group = &recode->target.slot.group;
    uint32_t missing = (UINT32_C(1) << group->code.n) - 1;

    if (recode->donor)
        (void)send_shards(recode, SW_MSG_LINK, &missing);
    if (missing == 0)
        return 0;
    sw_encode(group->code, recode->shards, sw_shard_bytes(group->code, group->length));
    int rc = send_shards(recode, SW_MSG_PUT, &missing);

    LOCK_SCOPE(&encoder.lock);
    encoder.encoded_bytes += rc == 0 && !recode->donor ? group->length : 0;
    encoder.repaired_chunks += rc == 0 && recode->donor;
    return rc;
}

/*
 * A replica that did not reply may have committed the group, so its shards are left to the sweep.
 */
static int
commit(struct recode *recode, int stored)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    int rc = 0;

    for (unsigned i = 0; i < recode->owner_count; i++)
        calls[i] = (struct sw_call){recode->owners[i],
                                    {.op = SW_MSG_COMMIT,
                                     .error = stored,
                                     .gfid = recode->target.gfid,
                                     .chunk = recode->target.chunk,
                                     .slot = recode->target.slot}};
    if (stored == 0)
        sw_peers_call(encoder.peers, calls, recode->owner_count);
    for (unsigned i = 0; i < recode->owner_count; i++) {
        int error = calls[i].message.error;

        recode->target.owner = recode->owners[i];
        if (stored < 0 || (error < 0 && error != -ENOTCONN && error != -EPROTO))
            sw_shard_io_drop(&recode->target);
        rc = rc < 0 ? rc : error;
    }
    return rc;
}

static bool
slot_is_worthwhile(const struct recode *recode, int fd)
{
    struct stat status = {0};
    struct sw_map_header header;

    (void)fstat(fd, &status);
    (void)sw_map_header_read(encoder.brick, recode->target.gfid, &header);
    return recode->target.chunk < header.slots ||
           sw_slot_is_worthwhile(recode->target.chunk,
                                 (uint64_t)status.st_blocks * 512 + header.coded_bytes);
}

static int
make_group(struct recode *recode)
{
    const struct sw_parity_group *group = &recode->target.slot.group;
    uint64_t start = sw_chunk_start(recode->target.chunk);
    SW_AUTO_FD fd = sw_check(open(sw_brick_handle(encoder.brick, recode->target.gfid).path,
                                  O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return fd;

    uint64_t data = sw_max(chunk_table_data_bytes(fd, start, start + group->length),
                           sw_min(recode->replicas[0].message.slot.group.length, group->length));
    if (!sw_code_suits_chunk(group->code, recode->topology->membership.replicas,
                             recode->target.chunk, group->length, data) ||
        !slot_is_worthwhile(recode, fd))
        return RECODE_NOT_WORTH_IT;
    if (sw_domains_capacity(recode->topology->sites, recode->topology->membership.count,
                            group->code) < group->code.n)
        return -EHOSTDOWN;
    recode->shards = buffer_for(group->code);
    int rc = read_chunk(recode, fd);
    rc = rc < 0 ? rc : choose_holders(recode);
    return rc < 0 ? rc : commit(recode, store(recode));
}

static void
free_blocks_later(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk)
{
    struct sw_message message = {.op = SW_MSG_FREE_BLOCKS, .gfid = gfid, .chunk = chunk};

    g_array_append_val(batch->changed, message);
}

int
recode_encode(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk, struct sw_code code,
              bool verify)
{
    struct recode recode = {batch->topology,
                            .target = {encoder.peers, encoder.id, gfid, chunk,
                                       .slot.group = {.id = sw_random_id(), .code = code}}};
    int rc = claim(&recode, verify);
    if (rc < 0)
        return rc;

    rc = recode.owner_count > 0 ? make_group(&recode) : 0;
    if (rc != RECODE_NOT_WORTH_IT)
        free_blocks_later(batch, gfid, chunk);
    return rc;
}

int
recode_decode(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk)
{
    struct sw_call calls[SW_MAX_REPLICAS];

    topology_ask_replicas(batch->topology,
                          &(struct sw_message){.op = SW_MSG_DECODE, .gfid = gfid, .chunk = chunk},
                          calls);
    free_blocks_later(batch, gfid, chunk);
    return calls[0].message.error;
}

int
recode_repair(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk, struct sw_code code)
{
    struct sw_message own = {.op = SW_MSG_DESCRIBE, .gfid = gfid, .chunk = chunk};
    int rc = sw_peers_ask(encoder.peers, encoder.id, &own);
    if (rc < 0)
        return rc;

    bool rewritten = own.slot.group.id != 0 &&
                     !sw_slot_is_fully_coded(&own.slot, sw_chunk_length(own.size, chunk));
    rc = code.n == 0 || rewritten ? RECODE_NOT_WORTH_IT
                                  : recode_encode(batch, gfid, chunk, code, true);
    return rc == RECODE_NOT_WORTH_IT || rc == -EREMOTE ? recode_decode(batch, gfid, chunk) : rc;
}

int
recode_repair_slot(uint32_t replica, struct sw_gfid gfid, uint32_t chunk)
{
    return sw_peers_ask(
        encoder.peers, replica,
        &(struct sw_message){.op = SW_MSG_REPAIR_SLOT, .gfid = gfid, .chunk = chunk});
}

const char *
recode_strerror(int rc)
{
    switch (-rc) {
    case EHOSTDOWN:
        return "too few bricks are up, with free space, in different failure domains";
    case ENODATA:
        return "too many of its shards are lost";
    case ECANCELED:
        return "it is being written, or its replicas differ until they are healed";
    case EBADMSG:
        return "its map on a replica is damaged";
    case ENOTCONN:
        return "a brick went down";
    case ENOLINK:
        return "a replica cannot be reached, so its map was not checked";
    default:
        return g_strerror(-rc);
    }
}
