#include "daemons/resilience/scrub.h"

#include "daemons/resilience/classes.h"
#include "daemons/resilience/recode.h"
#include "daemons/resilience/sweep.h"

#define SWEEP_NS (3600 * SW_SECOND_NS)
#define LEAVING_SWEEP_NS (10 * SW_SECOND_NS) /* remove-brick waits for unused shards too */
#define SCRUB_NS (14 * SW_DAY_NS)
#define SCRUBBED_LINK "scrubbed"

/*
 * Checks every replica's slot: an encoder scrubs by its maps, so it misses a file whose map is
 * lost.
 */
static void
scrub_slots(const struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk,
            struct scrub_counts *counts)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    unsigned count = topology_ask_replicas(
        batch->topology, &(struct sw_message){.op = SW_MSG_DESCRIBE, .gfid = gfid, .chunk = chunk},
        calls);

    if (count < batch->topology->membership.replicas)
        counts->error = -ENOLINK;
    for (unsigned i = 0; i < count; i++) {
        if (calls[i].message.error == -ENOTCONN)
            counts->error = -ENOLINK;
        if (calls[i].message.error != -EBADMSG)
            continue;
        int rc = recode_repair_slot(calls[i].to, gfid, chunk);

        counts->repaired_chunks += rc == 0;
        if (rc < 0 && calls[i].to != encoder.id) { /* our own is counted with its shards */
            counts->unrepaired_chunks++;
            counts->error = rc;
        }
    }
}

static void
scrub_chunk(struct lease_batch *batch, struct sw_gfid gfid, uint32_t chunk,
            struct scrub_counts *counts)
{
    scrub_slots(batch, gfid, chunk, counts);

    struct sw_message own = {.op = SW_MSG_DESCRIBE, .gfid = gfid, .chunk = chunk};
    int rc = sw_peers_ask(encoder.peers, encoder.id, &own);
    if (rc == -ENOENT || (rc == 0 && own.slot.group.id == 0))
        return;

    counts->checked_chunks++;
    uint32_t damaged =
        rc < 0 ? 0
               : sw_shard_io_verify(
                     &(struct sw_shard_io){encoder.peers, encoder.id, gfid, chunk, own.slot}, true);
    uint64_t id = own.slot.group.id;
    /* A client may have rewritten it meanwhile. */
    if (rc == 0 && (damaged == 0 || sw_peers_ask(encoder.peers, encoder.id, &own) == -ENOENT ||
                    own.slot.group.id != id))
        return;

    counts->damaged_shards += (unsigned)__builtin_popcount(damaged);
    rc = rc < 0 ? rc
                : recode_repair(batch, gfid, chunk, classes_resolve(batch->topology, gfid).code);
    ++*(rc == 0 ? &counts->repaired_chunks : &counts->unrepaired_chunks);
    if (rc < 0) {
        counts->error = rc;
        g_warning("%s: cannot repair chunk %u of %s: %s", encoder.brick, chunk,
                  sw_gfid_text(gfid).text, recode_strerror(rc));
    }
}

void
scrub_batch(struct sw_gfid gfid, uint32_t *chunk, uint32_t end, struct scrub_counts *counts)
{
    struct lease_batch batch;

    (void)lease_batch_begin(&batch, LEASE_OPTIONAL);
    do
        scrub_chunk(&batch, gfid, (*chunk)++, counts);
    while (*chunk < end && !lease_batch_is_over(&batch));
    (void)lease_batch_end(&batch);
}

json_t *
scrub_counts_json(const struct scrub_counts *counts)
{
    json_t *result =
        json_pack("{ss*}", "cause", counts->error < 0 ? recode_strerror(counts->error) : NULL);

    sw_json_set_count(result, "checked_chunks", counts->checked_chunks);
    sw_json_set_count(result, "damaged_shards", counts->damaged_shards);
    sw_json_set_count(result, "repaired_chunks", counts->repaired_chunks);
    sw_json_set_count(result, "unrepaired_chunks", counts->unrepaired_chunks);
    return result;
}

static int
scrub_file(int directory_fd, const char *name, void *counts)
{
    struct sw_gfid gfid;
    struct sw_map_header header = {0};

    if (!sw_gfid_parse(name, &gfid))
        return 0;
    if (sw_map_header_read(encoder.brick, gfid, &header) == -EBADMSG)
        (void)recode_repair_slot(encoder.id, gfid, 0);
    if (sw_map_header_read(encoder.brick, gfid, &header) < 0)
        header.slots = 1; /* so that the first chunk reports the error */
    for (uint32_t chunk = 0; chunk < header.slots;)
        scrub_batch(gfid, &chunk, (uint32_t)header.slots, counts);
    return 0;
}

/* Damage to shards that nobody reads would otherwise add up until the parity group is lost. */
static void
schedule_scrub(void)
{
    uint64_t scrubbed_ns = encoder_load_time(SCRUBBED_LINK);

    if (scrubbed_ns == 0) {
        encoder_store_time(SCRUBBED_LINK, sw_unix_ns());
    } else if (sw_sub_sat(sw_unix_ns(), scrubbed_ns) > SCRUB_NS) {
        LOCK_SCOPE(&encoder.lock);
        encoder.scrubs_wanted = encoder.scrubs_begun + 1;
    }
}

static void
scrub_brick(uint64_t number)
{
    struct scrub_counts counts = {0};

    sw_peers_await_bricks(encoder.peers);
    (void)encoder_each_name(SW_BRICK_MAPS, scrub_file, &counts);

    json_t *result = scrub_counts_json(&counts);
    sw_json_set_count(result, "unused_shards", sweep_brick());
    sw_json_set_count(result, "number", number);
    encoder_store_time(SCRUBBED_LINK, sw_unix_ns());
    LOCK_SCOPE(&encoder.lock);
    json_decref(encoder.scrub);
    encoder.scrub = result;
}

/* Waits up to a second for a request to scrub. Returns that scrub's number, or 0. */
static uint64_t
await_scrub(void)
{
    LOCK_SCOPE(&encoder.lock);
    if (encoder.scrubs_begun == encoder.scrubs_wanted)
        g_cond_wait_until(&encoder.changed, &encoder.lock, g_get_monotonic_time() + G_USEC_PER_SEC);
    return encoder.scrubs_begun < encoder.scrubs_wanted ? ++encoder.scrubs_begun : 0;
}

/*
 * Also sweeps when the topology changes: a brick that was down has missed requests to drop shards.
 */
gpointer
scrub_main(gpointer unused)
{
    uint64_t swept_digest = 0;
    uint64_t swept_ns = 0;

    for (;;) {
        uint64_t number = await_scrub();
        g_autofree struct topology *topology = topology_now();
        bool complete = sw_membership_is_complete(&topology->membership);
        const struct sw_member *own = sw_membership_find(&topology->membership, encoder.id);
        uint64_t period_ns = own && own->leaving ? LEAVING_SWEEP_NS : SWEEP_NS;

        if (number > 0) {
            scrub_brick(number);
        } else if ((complete && topology_digest(topology) != swept_digest) ||
                   (swept_ns && sw_now_ns() - swept_ns > period_ns)) {
            (void)sweep_brick();
            schedule_scrub();
            swept_ns = sw_now_ns();
        }
        if (number == 0)
            swept_digest = complete ? topology_digest(topology) : 0;
    }
    return NULL;
}
