#include "daemons/resilience/recode.h"

#include "daemons/resilience/chunk_table.h"
#include "lib/common/hash.h"

#include <fcntl.h>

struct job {
    const struct scene *scene;
    struct sw_call replicas[SW_MAX_REPLICAS]; /* their answers to the claim; ours is the first */
    unsigned replica_count;
    uint32_t needy[SW_MAX_REPLICAS]; /* those that are to get the stripe */
    unsigned needy_count;
    struct sw_remote fresh;      /* the stripe that is being made */
    const struct sw_call *donor; /* has one of the same bytes and code; or NULL */
    uint8_t *shards;
};

/* One shift works at a time, and fresh pages would cost more than the arithmetic. */
static uint8_t *
buffer_for(struct sw_code code)
{
    static uint8_t *buffer;
    static size_t size;

    if (size < sw_stripe_buffer_bytes(code)) {
        g_aligned_free(buffer);
        size = sw_stripe_buffer_bytes(code);
        buffer = g_aligned_alloc(1, size, SW_PAGE_BYTES);
    }
    return buffer;
}

static bool
is_settled(const struct job *job, const struct sw_slot *slot)
{
    const struct sw_stripe *wanted = &job->fresh.slot.stripe;
    struct sw_stripe stripe = slot->stripe;

    return sw_slot_is_pure(slot, wanted->length) && sw_code_equal(stripe.code, wanted->code) &&
           sw_holders_prune(job->scene->sites, job->scene->roster.count, stripe.code,
                            stripe.holders) == 0;
}

static int
claim(struct job *job, bool doubted)
{
    struct sw_stripe *stripe = &job->fresh.slot.stripe;
    struct sw_message message = {.op = SW_MSG_CLAIM,
                                 .gfid = job->fresh.gfid,
                                 .chunk = job->fresh.chunk,
                                 .slot.stripe.id = stripe->id};

    job->replica_count = ask_replicas(job->scene, &message, job->replicas);
    stripe->length = sw_chunk_length(job->replicas[0].message.size, job->fresh.chunk);
    for (const struct sw_call *replica = job->replicas;
         replica < job->replicas + job->replica_count; replica++) {
        if (replica->message.error == 0 && (doubted || !is_settled(job, &replica->message.slot)))
            job->needy[job->needy_count++] = replica->to;
    }
    return job->replicas[0].message.error;
}

/* Direct, so that the cgroup's limit applies. The translators check the result against the file. */
static int
read_chunk(struct job *job, int fd)
{
    struct sw_stripe *stripe = &job->fresh.slot.stripe;
    struct sw_remote own = {coder.peers, coder.id, job->fresh.gfid, job->fresh.chunk,
                            job->replicas[0].message.slot};
    size_t padded = sw_round_up(stripe->length, SW_PAGE_BYTES);
    int rc = 0;

    if (!sw_slot_is_pure(&own.slot, stripe->length)) {
        sw_set_direct(fd, true);
        rc = sw_read_padded(fd, job->shards, padded, sw_chunk_start(own.chunk));
    }
    rc = rc < 0 ? rc : sw_remote_read(&own, job->shards, 0, (unsigned)(padded / SW_PAGE_BYTES));
    if (rc < 0)
        return rc;
    memset(job->shards + stripe->length, 0,
           (size_t)stripe->code.k * sw_shard_bytes(stripe->code, stripe->length) - stripe->length);
    stripe->hash = sw_content_hash(0, job->shards, stripe->length);
    return sw_slot_is_pure(&own.slot, stripe->length) && own.slot.stripe.hash != stripe->hash
               ? -ENODATA
               : 0;
}

static int
place(struct job *job)
{
    struct sw_stripe *stripe = &job->fresh.slot.stripe;

    for (const struct sw_call *replica = job->replicas;
         replica < job->replicas + job->replica_count; replica++) {
        const struct sw_stripe *known = &replica->message.slot.stripe;

        if (replica->message.error == 0 && known->id != 0 && known->hash == stripe->hash &&
            known->length == stripe->length && sw_code_equal(known->code, stripe->code) &&
            (!job->donor || is_settled(job, &replica->message.slot)))
            job->donor = replica;
    }
    if (job->donor)
        memcpy(stripe->holders, job->donor->message.slot.stripe.holders, sizeof(stripe->holders));
    return sw_holders_choose(
               job->scene->sites, job->scene->roster.count, stripe->code,
               sw_hash(job->fresh.chunk, job->fresh.gfid.bytes, sizeof(job->fresh.gfid.bytes)),
               stripe->holders)
               ? 0
               : -EHOSTDOWN;
}

/* Sends a LINK or a PUT for each of the shards. Takes out those that succeed. */
static int
send_shards(struct job *job, enum sw_message_op op, uint32_t *shards)
{
    const struct sw_stripe *stripe = &job->fresh.slot.stripe;
    uint32_t length = sw_shard_bytes(stripe->code, stripe->length);
    struct sw_call calls[SW_MAX_SHARDS];
    unsigned count = 0;
    int rc = 0;

    for (unsigned i = 0; i < stripe->code.n; i++) {
        if (!(*shards >> i & 1) ||
            (op == SW_MSG_LINK && stripe->holders[i] != job->donor->message.slot.stripe.holders[i]))
            continue;
        struct sw_call *call = &calls[count++];
        *call = sw_remote_call(&job->fresh, op, i);
        memcpy(call->message.owners, job->needy, sizeof(job->needy));
        if (op == SW_MSG_LINK) {
            call->message.donor = job->donor->to;
            call->message.donor_stripe_id = job->donor->message.slot.stripe.id;
        } else {
            call->payload = job->shards + (size_t)i * length;
            call->message.length = length;
            call->message.check = sw_crc(0, call->payload, length);
        }
    }
    sw_peers_call(coder.peers, calls, count);
    for (unsigned i = 0; i < count; i++) {
        if (calls[i].message.error == 0)
            *shards &= ~(UINT32_C(1) << calls[i].message.index);
        else
            rc = calls[i].message.error;
    }
    return rc;
}

static int
store(struct job *job)
{
    const struct sw_stripe *stripe = &job->fresh.slot.stripe;
    uint32_t missing = (UINT32_C(1) << stripe->code.n) - 1;

    if (job->donor)
        (void)send_shards(job, SW_MSG_LINK, &missing);
    if (missing == 0)
        return 0;
    sw_encode(stripe->code, job->shards, sw_shard_bytes(stripe->code, stripe->length));
    int rc = send_shards(job, SW_MSG_PUT, &missing);

    LOCK_SCOPE(&coder.lock);
    coder.encoded_bytes += rc == 0 && !job->donor ? stripe->length : 0;
    coder.repaired_chunks += rc == 0 && job->donor;
    return rc;
}

/* A replica that gave no answer may have taken the stripe, so its shards are left to the sweep. */
static int
commit(struct job *job, int stored)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    int rc = 0;

    for (unsigned i = 0; i < job->needy_count; i++)
        calls[i] = (struct sw_call){job->needy[i],
                                    {.op = SW_MSG_COMMIT,
                                     .error = stored,
                                     .gfid = job->fresh.gfid,
                                     .chunk = job->fresh.chunk,
                                     .slot = job->fresh.slot}};
    if (stored == 0)
        sw_peers_call(coder.peers, calls, job->needy_count);
    for (unsigned i = 0; i < job->needy_count; i++) {
        int error = calls[i].message.error;

        job->fresh.owner = job->needy[i];
        if (stored < 0 || (error < 0 && error != -ENOTCONN && error != -EPROTO))
            sw_remote_drop(&job->fresh);
        rc = rc < 0 ? rc : error;
    }
    return rc;
}

static bool
slot_pays(const struct job *job, int fd)
{
    struct stat status = {0};
    struct sw_mark mark;

    (void)fstat(fd, &status);
    (void)sw_mark_read(coder.brick, job->fresh.gfid, &mark);
    return job->fresh.chunk < mark.slots ||
           sw_slot_pays(job->fresh.chunk, (uint64_t)status.st_blocks * 512 + mark.coded_bytes);
}

static int
make_stripe(struct job *job)
{
    const struct sw_stripe *stripe = &job->fresh.slot.stripe;
    uint64_t start = sw_chunk_start(job->fresh.chunk);
    SW_AUTO_FD fd = sw_check(open(sw_brick_handle(coder.brick, job->fresh.gfid).path,
                                  O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return fd;

    uint64_t data = sw_max(data_bytes(fd, start, start + stripe->length),
                           sw_min(job->replicas[0].message.slot.stripe.length, stripe->length));
    if (!sw_coding_pays(stripe->code, job->scene->roster.replicas, stripe->length, data) ||
        !slot_pays(job, fd))
        return RECODE_NOT_WORTH_IT;
    if (sw_sites_room(job->scene->sites, job->scene->roster.count, stripe->code) < stripe->code.n)
        return -EHOSTDOWN;
    job->shards = buffer_for(stripe->code);
    int rc = read_chunk(job, fd);
    rc = rc < 0 ? rc : place(job);
    return rc < 0 ? rc : commit(job, store(job));
}

static void
vacate_later(struct shift *shift, struct sw_gfid gfid, uint32_t chunk)
{
    struct sw_message message = {.op = SW_MSG_VACATE, .gfid = gfid, .chunk = chunk};

    g_array_append_val(shift->changed, message);
}

int
recode(struct shift *shift, struct sw_gfid gfid, uint32_t chunk, struct sw_code code, bool doubted)
{
    struct job job = {shift->scene, .fresh = {coder.peers, coder.id, gfid, chunk,
                                              .slot.stripe = {.id = sw_random_id(), .code = code}}};
    int rc = claim(&job, doubted);
    if (rc < 0)
        return rc;

    rc = job.needy_count > 0 ? make_stripe(&job) : 0;
    if (rc != RECODE_NOT_WORTH_IT)
        vacate_later(shift, gfid, chunk);
    return rc;
}

int
thaw(struct shift *shift, struct sw_gfid gfid, uint32_t chunk)
{
    struct sw_call calls[SW_MAX_REPLICAS];

    ask_replicas(shift->scene,
                 &(struct sw_message){.op = SW_MSG_THAW, .gfid = gfid, .chunk = chunk}, calls);
    vacate_later(shift, gfid, chunk);
    return calls[0].message.error;
}

int
mend(struct shift *shift, struct sw_gfid gfid, uint32_t chunk, struct sw_code code)
{
    struct sw_message own = {.op = SW_MSG_DESCRIBE, .gfid = gfid, .chunk = chunk};
    int rc = sw_peers_ask(coder.peers, coder.id, &own);
    if (rc < 0)
        return rc;

    bool rewritten =
        own.slot.stripe.id != 0 && !sw_slot_is_pure(&own.slot, sw_chunk_length(own.size, chunk));
    rc = code.n == 0 || rewritten ? RECODE_NOT_WORTH_IT : recode(shift, gfid, chunk, code, true);
    return rc == RECODE_NOT_WORTH_IT || rc == -EREMOTE ? thaw(shift, gfid, chunk) : rc;
}

int
restore(uint32_t replica, struct sw_gfid gfid, uint32_t chunk)
{
    return sw_peers_ask(coder.peers, replica,
                        &(struct sw_message){.op = SW_MSG_RESTORE, .gfid = gfid, .chunk = chunk});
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
    default:
        return g_strerror(-rc);
    }
}
