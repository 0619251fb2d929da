#include "daemons/spillwayd/buffer/jobs/aggregator.h"

#include "daemons/spillwayd/buffer/id_table.h"
#include "lib/common/hash.h"
#include "lib/program/foreach.h"

#define ALIVE_NS (10 * SW_SECOND_NS)

/* A brick of the volume. */
struct member {
    uint64_t id;       /* first, for hashing */
    char *heard;       /* its last heartbeat, as Redis has it */
    uint64_t heard_ns; /* when that was new; monotonic */
    bool is_present;
    bool gets_all_jobs;
    struct digest_receiver from;
    struct digest_sender to;
};

struct holders {
    uint64_t job; /* first, for hashing */
    GPtrArray *members;
};

struct aggregator {
    const struct sw_hello *volume;
    GHashTable *members;
    GHashTable *holders; /* by job */
    GHashTable *changed; /* ids of the jobs that are to be merged again */
    uint64_t seed;       /* of the revisions, which are hashes of the digests */
};

static void
free_member(gpointer item)
{
    struct member *member = item;

    digest_receiver_clear(&member->from);
    digest_sender_clear(&member->to);
    g_free(member->heard);
    g_free(member);
}

static void
free_holders(gpointer holders)
{
    g_ptr_array_unref(((struct holders *)holders)->members);
    g_free(holders);
}

struct aggregator *
aggregator_create(const struct sw_hello *volume)
{
    return g_memdup2(&(struct aggregator){volume, id_table_new(NULL, free_member),
                                          id_table_new(NULL, free_holders),
                                          id_table_new(g_free, NULL), sw_random_id()},
                     sizeof(struct aggregator));
}

void
aggregator_free(struct aggregator *aggregator)
{
    g_hash_table_unref(aggregator->members);
    g_hash_table_unref(aggregator->holders);
    g_hash_table_unref(aggregator->changed);
    g_free(aggregator);
}

static struct member *
member_of(struct aggregator *aggregator, uint64_t id)
{
    struct member *member = g_hash_table_lookup(aggregator->members, &id);

    if (!member) {
        member = g_new0(struct member, 1);
        member->id = id;
        digest_receiver_init(&member->from,
                             (struct digest_channel){aggregator->volume, id, DIGESTS_FROM_BRICK});
        digest_sender_init(&member->to,
                           (struct digest_channel){aggregator->volume, id, DIGESTS_TO_BRICK});
        g_hash_table_add(aggregator->members, member);
    }
    return member;
}

/* Notes that the member's digest of the job has come, changed or gone. */
static void
note_change(struct aggregator *aggregator, struct member *member, uint64_t job, bool holds)
{
    struct holders *holders = g_hash_table_lookup(aggregator->holders, &job);

    if (!holders) {
        holders = g_memdup2(&(struct holders){job, g_ptr_array_new()}, sizeof(*holders));
        g_hash_table_add(aggregator->holders, holders);
    }
    if (!holds) {
        g_ptr_array_remove(holders->members, member);
        digest_sender_remove(&member->to, job);
    } else if (!g_ptr_array_find(holders->members, member, NULL)) {
        g_ptr_array_add(holders->members, member);
    }
    id_table_put(aggregator->changed, job, NULL);
}

static int
latest_first(gconstpointer a, gconstpointer b)
{
    return sw_order((*(struct member *const *)b)->from.heartbeat.sent_ns,
                    (*(struct member *const *)a)->from.heartbeat.sent_ns);
}

/*
 * A wiped or replaced brick leaves its heartbeat behind, so the volume's bricks are taken to be
 * those with the latest heartbeats. The others are forgotten.
 */
static void
choose_members(struct aggregator *aggregator, const redisReply *heartbeats, uint64_t brick_count)
{
    g_autoptr(GPtrArray) heard = g_ptr_array_new();

    SW_FOREACH_VALUE (struct member, member, aggregator->members)
        member->is_present = false;
    for (size_t i = 0; i + 1 < heartbeats->elements; i += 2) {
        const char *value = heartbeats->element[i + 1]->str;
        uint64_t id;
        if (!value || !sw_redis_id_in(heartbeats->element[i], &id))
            continue;

        struct member *member = member_of(aggregator, id);
        if (member->is_present ||
            (g_strcmp0(member->heard, value) != 0 && !digest_receiver_hear(&member->from, value)))
            continue;
        if (g_strcmp0(member->heard, value) != 0)
            member->heard_ns = sw_now_ns();
        g_free(member->heard);
        member->heard = g_strdup(value);
        member->is_present = true;
        g_ptr_array_add(heard, member);
    }
    g_ptr_array_sort(heard, latest_first);
    for (uint64_t i = brick_count; i < heard->len; i++) {
        struct member *member = heard->pdata[i];

        member->is_present = sw_sub_sat(sw_unix_ns(), member->from.heartbeat.sent_ns) <= ALIVE_NS;
    }
    SW_FOREACH_VALUE (struct member, member, aggregator->members) {
        if (member->is_present)
            continue;
        SW_FOREACH_KEY (const uint64_t, job, member->from.digests)
            note_change(aggregator, member, *job, false);
        SW_FOREACH_REMOVE(member);
    }
}

static bool
follow(struct aggregator *aggregator, redisContext *redis, struct member *member)
{
    if (!digest_receiver_follow(&member->from, redis))
        return false;
    SW_FOREACH_KEY (const uint64_t, job, member->from.changed) {
        note_change(aggregator, member, *job, g_hash_table_contains(member->from.digests, job));
        SW_FOREACH_REMOVE(job);
    }

    const struct heartbeat *heartbeat = &member->from.heartbeat;
    if (heartbeat->all_jobs != member->gets_all_jobs)
        digest_sender_start_over(&member->to);
    member->gets_all_jobs = heartbeat->all_jobs;
    (void)digest_sender_honour(&member->to, heartbeat);
    if (member->to.starts_over) {
        GHashTable *jobs = member->gets_all_jobs ? aggregator->holders : member->from.digests;

        SW_FOREACH_KEY (const uint64_t, job, jobs)
            id_table_put(aggregator->changed, *job, NULL);
    }
    return true;
}

static void
send_digest(const struct aggregator *aggregator, struct member *member, const struct digest *digest)
{
    g_autofree char *text = digest_format(digest);

    digest_sender_put(&member->to, sw_job_id(digest->job),
                      sw_hash(aggregator->seed, text, strlen(text)) | 1, text);
}

static const struct digest *
digest_of(const struct holders *holders, guint index)
{
    const struct member *member = holders->members->pdata[index];

    return g_hash_table_lookup(member->from.digests, &holders->job);
}

/* Each holder gets the sum of those before it and those after it. Returns the sum of all. */
static struct digest *
send_to_holders(const struct aggregator *aggregator, const struct holders *holders)
{
    const struct digest nothing = {.job = digest_of(holders, 0)->job};
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func(digest_free);
    struct digest *before = digest_merge(&nothing, &nothing);
    guint count = holders->members->len;

    g_ptr_array_set_size(after, (int)count);
    after->pdata[count - 1] = digest_merge(&nothing, &nothing);
    for (guint i = count - 1; i > 0; i--)
        after->pdata[i - 1] = digest_merge(digest_of(holders, i), after->pdata[i]);
    for (guint i = 0; i < count; i++) {
        struct digest *others = digest_merge(before, after->pdata[i]);
        struct digest *next = digest_merge(before, digest_of(holders, i));

        send_digest(aggregator, holders->members->pdata[i], others);
        digest_free(others);
        digest_free(before);
        before = next;
    }
    return before;
}

static void
merge_job(struct aggregator *aggregator, uint64_t job, const GPtrArray *listing)
{
    const struct holders *holders = g_hash_table_lookup(aggregator->holders, &job);
    struct digest *all = holders->members->len > 0 ? send_to_holders(aggregator, holders) : NULL;

    SW_FOREACH_POINTER (struct member, member, listing) {
        if (!all)
            digest_sender_remove(&member->to, job);
        else if (!g_hash_table_contains(member->from.digests, &job))
            send_digest(aggregator, member, all);
    }
    if (!all)
        g_hash_table_remove(aggregator->holders, &job);
    digest_free(all);
}

/* A brick that has died may have said so in its last heartbeat. */
static bool
is_demoting(const struct member *member)
{
    return member->from.heartbeat.demoting_bricks > 0 && sw_now_ns() - member->heard_ns < ALIVE_NS;
}

bool
aggregator_run(struct aggregator *aggregator, redisContext *redis, const struct sw_secret *secret,
               uint64_t brick_count)
{
    g_autofree char *key = digest_heartbeats_key(aggregator->volume, DIGESTS_FROM_BRICK);
    g_autoptr(redisReply) heartbeats = sw_redis_command(redis, "HGETALL %s", key);
    g_autoptr(GPtrArray) listing = g_ptr_array_new(); /* the members that get all jobs */
    struct sw_redis_batch batch = {.redis = redis};
    if (!heartbeats)
        return false;

    choose_members(aggregator, heartbeats, brick_count);
    uint64_t known_ns = g_hash_table_size(aggregator->members) >= brick_count ? INT64_MAX : 0;
    uint64_t demoting_bricks = 0;
    SW_FOREACH_VALUE (struct member, member, aggregator->members) {
        if (!follow(aggregator, redis, member))
            return false;
        known_ns = sw_min(known_ns, member->from.is_whole ? member->from.heartbeat.known_ns : 0);
        demoting_bricks += is_demoting(member);
        if (member->gets_all_jobs)
            g_ptr_array_add(listing, member);
    }
    SW_FOREACH_KEY (const uint64_t, job, aggregator->changed) {
        merge_job(aggregator, *job, listing);
        SW_FOREACH_REMOVE(job);
    }
    SW_FOREACH_VALUE (struct member, member, aggregator->members)
        (void)digest_sender_queue(
            &member->to, &batch, secret,
            (struct heartbeat){.known_ns = known_ns,
                               .wants_resend = !member->from.is_whole,
                               .all_jobs = member->gets_all_jobs,
                               .demoting_bricks = is_demoting(member) ? demoting_bricks : 0});
    return sw_redis_batch_send(&batch);
}
