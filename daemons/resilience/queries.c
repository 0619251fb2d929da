#include "daemons/resilience/queries.h"

#include "daemons/resilience/classes.h"
#include "daemons/resilience/manifests.h"
#include "daemons/resilience/recode.h"
#include "daemons/resilience/scrub.h"
#include "lib/buffer/record.h"
#include "lib/common/units.h"

#define PAGE_NS (2 * SW_SECOND_NS)
#define ENCODE_TRIES 4

struct chunk_walk {
    struct sw_gfid gfid;
    const struct topology *topology;
    struct file_class class;
    uint32_t chunk;
    uint32_t end;
    uint64_t began_ns;
    json_t *answer;
};

static bool
has_more(const struct chunk_walk *walk)
{
    return walk->chunk < walk->end && sw_now_ns() - walk->began_ns < PAGE_NS;
}

struct protection {
    int copies; /* replicas that are up and healed */
    int margin; /* the fewest shards to spare in any parity group */
    uint64_t coded_bytes;
    uint64_t coded_chunks;
    uint64_t degraded_chunks;
    uint64_t lost_chunks;
};

static void
assess_chunk(const struct chunk_walk *walk, struct protection *protection)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    unsigned count = topology_ask_replicas(
        walk->topology,
        &(struct sw_message){
            .op = SW_MSG_DESCRIBE, .flag = true, .gfid = walk->gfid, .chunk = walk->chunk},
        calls);
    int copies = 0;
    int margin = INT_MAX;
    bool degraded = false;
    uint64_t coded_pages = SW_CHUNK_PAGES;

    for (const struct sw_call *call = calls; call < calls + count; call++) {
        const struct sw_slot *slot = &call->message.slot;
        uint64_t pages = 0;

        if (call->message.error < 0)
            continue;
        copies++;
        protection->copies =
            MIN(protection->copies, (int)walk->topology->membership.replicas - call->message.index);
        for (unsigned first = 0, end; sw_slot_next_run(slot, &first, &end, SW_CHUNK_PAGES);
             first = end)
            pages += end - first;
        coded_pages = sw_min(coded_pages, pages);
        if (slot->group.id != 0) {
            int missing = __builtin_popcount(sw_shard_io_verify(
                &(struct sw_shard_io){encoder.peers, call->to, walk->gfid, walk->chunk, *slot},
                false));
            int spare = (int)sw_parity(slot->group.code) - missing;

            margin = MIN(margin, spare);
            degraded = degraded || missing > 0;
        }
    }
    protection->copies = MIN(protection->copies, copies);
    protection->margin = MIN(protection->margin, margin);
    if (copies > 0)
        protection->coded_bytes += sw_min(coded_pages * SW_PAGE_BYTES,
                                          sw_chunk_length(calls[0].message.size, walk->chunk));
    protection->coded_chunks += margin != INT_MAX;
    protection->degraded_chunks += degraded && margin >= 0;
    protection->lost_chunks += margin < 0 || copies == 0;
}

/* A file outlasts its replicas only by its manifest, and is not online without them. */
static bool
show(struct chunk_walk *walk, GError **error)
{
    struct protection protection = {INT_MAX, INT_MAX};
    struct sw_record record = {0};

    do {
        assess_chunk(walk, &protection);
        walk->chunk++;
    } while (has_more(walk));

    int manifests = protection.copies > 0 ? manifests_margin(walk->topology, walk->gfid) : -1;
    int readable = MAX(MIN(protection.copies - 1, protection.margin), -1);
    int survives = MAX(MIN(manifests, protection.margin), readable);
    int quorum_margin =
        sw_membership_quorum_margin(&walk->topology->membership, walk->topology->set);
    int serves = MIN(readable, quorum_margin);
    (void)sw_record_read(sw_brick_handle(encoder.brick, walk->gfid).path, &record);
    json_object_update_new(walk->answer, json_pack("{si si si sb}", "copies", protection.copies,
                                                   "survives", survives, "stays_online", serves,
                                                   "on_pfs", sw_is_drained(record.state)));
    sw_json_set_count(walk->answer, "coded_bytes", protection.coded_bytes);
    sw_json_set_count(walk->answer, "coded_chunks", protection.coded_chunks);
    sw_json_set_count(walk->answer, "degraded_chunks", protection.degraded_chunks);
    sw_json_set_count(walk->answer, "lost_chunks", protection.lost_chunks);
    return true;
}

static int
encode_some(struct chunk_walk *walk)
{
    uint32_t first = walk->chunk;
    struct lease_batch batch;
    int rc = 0;

    (void)lease_batch_begin(&batch, LEASE_OPTIONAL);
    do {
        rc = recode_encode(&batch, walk->gfid, walk->chunk, walk->class.code, false);
        walk->chunk += rc >= 0;
    } while (rc >= 0 && walk->chunk < walk->end && !lease_batch_is_over(&batch));

    int ended = lease_batch_end(&batch);
    if (ended < 0)
        walk->chunk = first;
    return rc < 0 ? rc : ended;
}

static bool
encode(struct chunk_walk *walk, GError **error)
{
    if (walk->class.refusal[0])
        return sw_fail(error, "%s", walk->class.refusal);
    if (walk->class.code.n == 0)
        return sw_fail(error, "its class is never: change that with --class");

    for (unsigned failures = 0; has_more(walk) || failures > 0;) {
        int rc = encode_some(walk);

        if (rc == -EREMOTE) /* the burst buffer has moved it to the PFS */
            walk->chunk = walk->end;
        failures = rc < 0 && rc != -EREMOTE ? failures + 1 : 0;
        if (failures == ENCODE_TRIES)
            return sw_fail(error, "cannot encode it: %s", recode_strerror(rc));
        if (failures > 0)
            sw_peers_await_bricks(encoder.peers);
    }
    if (walk->chunk >= walk->end)
        (void)manifests_update(walk->topology, walk->gfid);
    return true;
}

static bool
scrub(struct chunk_walk *walk, GError **error)
{
    struct scrub_counts counts = {0};

    while (has_more(walk))
        scrub_batch(walk->gfid, &walk->chunk, walk->end, &counts);
    return json_object_update_new(walk->answer, scrub_counts_json(&counts)) == 0;
}

static bool
check(const struct topology *topology, const char *text, GError **error)
{
    char reason[SW_REASON_SIZE];
    struct sw_code code;

    if (sw_code_parse(text, &code) < 0)
        return sw_fail(error, "a class is " SW_CODE_EXPECTED);
    return classes_check_code(topology, code, reason) || sw_fail(error, "%s", reason);
}

static bool
work_on_chunks(struct chunk_walk *walk, const struct sw_query *query, GError **error)
{
    static const struct {
        const char *prefix;
        bool (*answer)(struct chunk_walk *walk, GError **error);
    } kinds[] = {{"show.", show}, {"encode.", encode}, {"scrub.", scrub}};
    struct stat status;
    uint64_t first;
    size_t i = 0;

    while (i < SW_COUNT(kinds) && !g_str_has_prefix(query->text, kinds[i].prefix))
        i++;
    if (i == SW_COUNT(kinds) || sw_parse_count(query->text + strlen(kinds[i].prefix), &first) < 0 ||
        first >= SW_MAX_CODED_CHUNKS)
        return sw_fail(error, "spillwayd does not know this question");
    if (sw_brick_kind(encoder.brick, query->gfid, &status) != SW_KIND_FILE)
        return sw_fail(error, "it is not a regular file");
    if (kinds[i].answer != show && query->uid != 0 && query->uid != status.st_uid)
        return sw_fail(error, "only its owner and root can do this");

    walk->chunk = (uint32_t)first;
    walk->end = sw_chunk_count((uint64_t)status.st_size);
    walk->began_ns = sw_now_ns();
    if (!kinds[i].answer(walk, error))
        return false;
    if (walk->chunk < walk->end)
        sw_json_set_count(walk->answer, "next", walk->chunk);
    return true;
}

json_t *
queries_answer(const struct sw_query *query)
{
    sw_peers_await_bricks(encoder.peers);

    g_autofree struct topology *topology = topology_now();
    g_autoptr(GError) error = NULL;
    struct chunk_walk walk = {query->gfid, topology, classes_resolve(topology, query->gfid)};
    g_autoptr(json_t) answer = walk.answer = json_pack(
        "{ss ss ss* si}", "class", sw_code_text(walk.class.asked).text, "class_from",
        walk.class.origin, "not_coded_because", walk.class.refusal[0] ? walk.class.refusal : NULL,
        "replicas", topology->membership.replicas);
    bool answered;

    if (!topology->set)
        answered = sw_fail(&error, "its brick is still starting: try again");
    else if (g_str_has_prefix(query->text, "check."))
        answered = check(topology, query->text + strlen("check."), &error);
    else
        answered = strcmp(query->text, "class") == 0 || work_on_chunks(&walk, query, &error);
    return answered ? g_steal_pointer(&answer)
                    : json_pack("{ss}", "error", error ? error->message : "out of memory");
}
