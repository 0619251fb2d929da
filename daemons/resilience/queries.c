#include "daemons/resilience/queries.h"
#include "lib/buffer/record.h"

#include "daemons/resilience/classes.h"
#include "daemons/resilience/recode.h"
#include "daemons/resilience/scrub.h"
#include "lib/common/units.h"

#define PAGE_NS (2 * SW_SECOND_NS)
#define ENCODE_TRIES 4

struct inquiry {
    struct sw_gfid gfid;
    const struct scene *scene;
    struct redundancy_class class;
    uint32_t chunk;
    uint32_t end;
    uint64_t began_ns;
    json_t *answer;
};

static bool
goes_on(const struct inquiry *inquiry)
{
    return inquiry->chunk < inquiry->end && sw_now_ns() - inquiry->began_ns < PAGE_NS;
}

struct protection {
    int copies; /* replicas that are up and healed */
    int margin; /* the fewest shards to spare, of any stripe */
    uint64_t coded_bytes;
    uint64_t coded_chunks;
    uint64_t degraded_chunks;
    uint64_t lost_chunks;
};

static void
assess_chunk(const struct inquiry *inquiry, struct protection *protection)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    unsigned count = ask_replicas(
        inquiry->scene,
        &(struct sw_message){
            .op = SW_MSG_DESCRIBE, .flag = true, .gfid = inquiry->gfid, .chunk = inquiry->chunk},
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
            MIN(protection->copies, (int)inquiry->scene->roster.replicas - call->message.index);
        for (unsigned first = 0, end; sw_slot_next_run(slot, &first, &end, SW_CHUNK_PAGES);
             first = end)
            pages += end - first;
        coded_pages = sw_min(coded_pages, pages);
        if (slot->stripe.id != 0) {
            int missing = __builtin_popcount(sw_remote_verify(
                &(struct sw_remote){coder.peers, call->to, inquiry->gfid, inquiry->chunk, *slot},
                false));
            margin = MIN(margin, (int)sw_parity(slot->stripe.code) - missing);
            degraded = degraded || missing > 0;
        }
    }
    protection->copies = MIN(protection->copies, copies);
    protection->margin = MIN(protection->margin, margin);
    if (copies > 0)
        protection->coded_bytes += sw_min(coded_pages * SW_PAGE_BYTES,
                                          sw_chunk_length(calls[0].message.size, inquiry->chunk));
    protection->coded_chunks += margin != INT_MAX;
    protection->degraded_chunks += degraded && margin >= 0;
    protection->lost_chunks += margin < 0 || copies == 0;
}

/* A file's name and map are on its replicas alone, so parity beyond their number adds nothing. */
static bool
show(struct inquiry *inquiry, GError **error)
{
    struct protection protection = {INT_MAX, INT_MAX};
    struct sw_record record = {0};

    do {
        assess_chunk(inquiry, &protection);
        inquiry->chunk++;
    } while (goes_on(inquiry));

    int survives = MAX(MIN(protection.copies - 1, protection.margin), -1);
    int serves =
        MIN(survives, sw_membership_quorum_margin(&inquiry->scene->roster, inquiry->scene->set));
    (void)sw_record_read(sw_brick_handle(coder.brick, inquiry->gfid).path, &record);
    json_object_update_new(inquiry->answer, json_pack("{si si si sb}", "copies", protection.copies,
                                                      "survives", survives, "stays_online", serves,
                                                      "on_pfs", sw_is_drained(record.state)));
    sw_json_set_count(inquiry->answer, "coded_bytes", protection.coded_bytes);
    sw_json_set_count(inquiry->answer, "coded_chunks", protection.coded_chunks);
    sw_json_set_count(inquiry->answer, "degraded_chunks", protection.degraded_chunks);
    sw_json_set_count(inquiry->answer, "lost_chunks", protection.lost_chunks);
    return true;
}

static int
encode_some(struct inquiry *inquiry)
{
    uint32_t first = inquiry->chunk;
    struct shift shift;
    int rc = 0;

    (void)shift_begin(&shift, SHIFT_ANYWAY);
    do {
        rc = recode(&shift, inquiry->gfid, inquiry->chunk, inquiry->class.code, false);
        inquiry->chunk += rc >= 0;
    } while (rc >= 0 && inquiry->chunk < inquiry->end && !shift_is_over(&shift));

    int ended = shift_end(&shift);
    if (ended < 0)
        inquiry->chunk = first;
    return rc < 0 ? rc : ended;
}

static bool
encode(struct inquiry *inquiry, GError **error)
{
    if (inquiry->class.objection[0])
        return sw_fail(error, "%s", inquiry->class.objection);
    if (inquiry->class.code.n == 0)
        return sw_fail(error, "its class is never: change that with --class");

    for (unsigned failures = 0; goes_on(inquiry) || failures > 0;) {
        int rc = encode_some(inquiry);

        if (rc == -EREMOTE) /* the burst buffer has moved it to the PFS */
            inquiry->chunk = inquiry->end;
        failures = rc < 0 && rc != -EREMOTE ? failures + 1 : 0;
        if (failures == ENCODE_TRIES)
            return sw_fail(error, "cannot encode it: %s", recode_strerror(rc));
        if (failures > 0)
            sw_peers_settle(coder.peers);
    }
    return true;
}

static bool
scrub(struct inquiry *inquiry, GError **error)
{
    struct findings findings = {0};

    while (goes_on(inquiry)) {
        struct shift shift;

        (void)shift_begin(&shift, SHIFT_ANYWAY);
        do
            scrub_chunk(&shift, inquiry->gfid, inquiry->chunk++, &findings);
        while (inquiry->chunk < inquiry->end && !shift_is_over(&shift));
        (void)shift_end(&shift);
    }
    return json_object_update_new(inquiry->answer, findings_json(&findings)) == 0;
}

static bool
check(const struct scene *scene, const char *text, GError **error)
{
    char reason[SW_REASON_SIZE];
    struct sw_code code;

    if (sw_code_parse(text, &code) < 0)
        return sw_fail(error, "a class is " SW_CODE_EXPECTED);
    return class_is_possible(scene, code, reason) || sw_fail(error, "%s", reason);
}

static bool
work_on_chunks(struct inquiry *inquiry, const struct sw_query *question, GError **error)
{
    static const struct {
        const char *prefix;
        bool (*answer)(struct inquiry *inquiry, GError **error);
    } kinds[] = {{"show.", show}, {"encode.", encode}, {"scrub.", scrub}};
    struct stat status;
    uint64_t first;
    size_t i = 0;

    while (i < SW_COUNT(kinds) && !g_str_has_prefix(question->text, kinds[i].prefix))
        i++;
    if (i == SW_COUNT(kinds) ||
        sw_parse_count(question->text + strlen(kinds[i].prefix), &first) < 0 ||
        first >= SW_MAX_CODED_CHUNKS)
        return sw_fail(error, "spillwayd does not know this question");
    if (sw_brick_kind(coder.brick, question->gfid, &status) != SW_KIND_FILE)
        return sw_fail(error, "it is not a regular file");
    if (kinds[i].answer != show && question->uid != 0 && question->uid != status.st_uid)
        return sw_fail(error, "only its owner and root can do this");

    inquiry->chunk = (uint32_t)first;
    inquiry->end = (uint32_t)sw_min(sw_round_up((uint64_t)status.st_size, SW_CODING_CHUNK_BYTES) /
                                        SW_CODING_CHUNK_BYTES,
                                    SW_MAX_CODED_CHUNKS);
    inquiry->began_ns = sw_now_ns();
    if (!kinds[i].answer(inquiry, error))
        return false;
    if (inquiry->chunk < inquiry->end)
        sw_json_set_count(inquiry->answer, "next", inquiry->chunk);
    return true;
}

json_t *
coder_answer(const struct sw_query *question)
{
    sw_peers_settle(coder.peers);

    g_autofree struct scene *scene = scene_now();
    g_autoptr(GError) error = NULL;
    struct inquiry inquiry = {question->gfid, scene, class_of(scene, question->gfid)};
    g_autoptr(json_t) answer = inquiry.answer =
        json_pack("{ss ss ss* si}", "class", sw_code_text(inquiry.class.asked).text, "class_from",
                  inquiry.class.origin, "not_coded_because",
                  inquiry.class.objection[0] ? inquiry.class.objection : NULL, "replicas",
                  scene->roster.replicas);
    bool answered;

    if (!scene->set)
        answered = sw_fail(&error, "its brick is still starting: try again");
    else if (g_str_has_prefix(question->text, "check."))
        answered = check(scene, question->text + strlen("check."), &error);
    else
        answered =
            strcmp(question->text, "class") == 0 || work_on_chunks(&inquiry, question, &error);
    return answered ? g_steal_pointer(&answer)
                    : json_pack("{ss}", "error", error ? error->message : "out of memory");
}
