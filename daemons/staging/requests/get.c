/* Requests that read, and so may wait for puts. */
#include "daemons/staging/requests/session.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/search/search.h"
#include "daemons/staging/transfer/transfer.h"
#include "lib/program/foreach.h"

#include <inttypes.h>

#define MAX_FRAGMENTS 1000000
#define PUBLISH_DELAY_MS 200             /* a longer wait sees all earlier puts without a barrier */
#define TRANSFER_NS (300 * SW_SECOND_NS) /* the time limit for another node to spill a piece, */
#define SLOWEST_BYTES_PER_SECOND SW_MIB  /* plus the time that its size takes at this rate */
#define REJOIN_TIMEOUT_NS (30 * SW_SECOND_NS) /* for all nodes to be in the index, or dead */
#define REJOIN_POLL_US 50000

static uint64_t
deadline_of(const struct call *call)
{
    int64_t timeout_ms = call->request->timeout_ms;

    return timeout_ms < 0 || timeout_ms > INT64_MAX / 2000000
               ? UINT64_MAX
               : sw_now_ns() + (uint64_t)timeout_ms * SW_MILLISECOND_NS;
}

/*
 * Waits for a put, and returns whether to look again. A short wait ends with a barrier and one more
 * lookup, because a put on another node may have returned without being in the index yet.
 */
static bool
await_put(struct call *call, struct waiter *waiter, uint64_t deadline_ns)
{
    if (waiters_wait(waiter, deadline_ns))
        return !session_has_hung_up(call->session);
    if (call->has_synced || call->request->timeout_ms >= PUBLISH_DELAY_MS)
        return false;
    (void)barrier_sync(call->session);
    return call->has_synced = true;
}

static bool
await_variable(struct call *call, uint64_t deadline_ns, struct metadata *metadata, GError **error)
{
    g_auto(waiter_t) waiter = {.key = &call->key, .last = SPILLWAY_ALL_VERSIONS};

    waiters_begin(&waiter);
    while (!lookup_variable(&call->key, metadata) || metadata->type == 0) {
        if (!await_put(call, &waiter, deadline_ns)) {
            g_autofree char *name = key_printable(&call->key);
            return broker_fail(error, ENOENT, "group %" PRIu32 " has no variable %s",
                               call->session->group, name);
        }
    }
    return true;
}

bool
get_description(struct call *call, GError **error)
{
    struct metadata metadata;

    if (!await_variable(call, deadline_of(call), &metadata, error))
        return false;
    call->reply.type = metadata.type;
    call->reply.number = metadata.dimensions;
    return true;
}

static bool
fail_missing(const struct version_ref *ref, const struct lookup *lookup, GError **error)
{
    g_autofree char *name = key_printable(&ref->key);
    g_autofree char *amount =
        lookup->missing_elements == sw_box_elements(&lookup->missing)
            ? g_strdup("")
            : g_strdup_printf("%" PRIu64 " elements within ", lookup->missing_elements);

    return broker_fail(error, ENOENT, "version %" PRIu64 " of %s is missing %s[%s]%s", ref->version,
                       name, amount, sw_box_text(&lookup->missing).text,
                       lookup->lacks_index ? ", or it is on another node: Redis is unreachable"
                                           : "");
}

/*
 * Returns whether any piece has come. Each is tried once, since one that has been evicted again
 * does not fit beside the others. `tried` has their timestamps.
 */
static bool
fetch_untried(const struct version_ref *ref, const struct spillway_box *box, const GArray *remote,
              GHashTable *tried)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));

    SW_FOREACH_ELEMENT (const struct piece_record, record, remote) {
        if (g_hash_table_add(tried, g_memdup2(&record->timestamp, sizeof(record->timestamp))))
            g_array_append_vals(records, record, 1);
    }
    guint wanted = records->len;
    (void)receiver_fetch(ref, box, records);
    return records->len < wanted;
}

/*
 * Waits until all of the box is in this node's memory or in the volume. Without `may_fetch`, other
 * nodes' pieces go to the volume.
 */
static bool
await_box(struct call *call, struct version_ref *ref, bool may_fetch, struct lookup *lookup,
          GError **error)
{
    const struct spillway_box *box = &call->request->box;
    g_auto(waiter_t) waiter = {.key = &call->key, ref->version, ref->version, box};
    uint64_t deadline_ns = deadline_of(call);
    uint64_t transfer_deadline_ns = 0;
    uint64_t requested_ns = 0;
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

    waiters_begin(&waiter);
    for (;;) {
        if (!await_variable(call, deadline_ns, &ref->metadata, error) ||
            !session_check_shape(call, &ref->metadata, error))
            return false;
        lookup_box(ref, box, lookup);
        bool is_whole = lookup->missing_elements == 0;
        if (is_whole && lookup->remote->len == 0)
            return true;

        bool is_wanted = lookup->remote->len > 0 && (is_whole || deadline_ns > sw_now_ns());
        if (is_wanted && may_fetch && fetch_untried(ref, box, lookup->remote, tried))
            continue;
        if (is_whole && transfer_deadline_ns == 0) {
            uint64_t bytes = sw_box_bytes(&record_at(lookup->remote, 0)->box, ref->metadata.type);
            transfer_deadline_ns = sw_now_ns() + TRANSFER_NS +
                                   sw_min(bytes / SLOWEST_BYTES_PER_SECOND, 86400) * SW_SECOND_NS;
            requested_ns = 0;
        }
        if (is_wanted && sw_now_ns() - requested_ns >= SW_SECOND_NS) {
            index_request_spill(ref, lookup->remote);
            requested_ns = sw_now_ns();
        }
        g_mutex_lock(&broker.lock);
        g_ptr_array_set_size(lookup->held, 0);
        g_mutex_unlock(&broker.lock);
        if (!await_put(call, &waiter, is_whole ? transfer_deadline_ns : deadline_ns))
            return is_whole
                       ? broker_fail(
                             error, ETIMEDOUT,
                             "the node that has it does not write it to the volume: see its log")
                       : fail_missing(ref, lookup, error);
    }
}

bool
get_box(struct call *call, GError **error)
{
    struct version_ref ref = {call->key, .version = call->request->version};
    g_auto(lookup_t) lookup = {0};

    if (!await_box(call, &ref, true, &lookup, error))
        return false;
    if (lookup.fragments->len > MAX_FRAGMENTS)
        return broker_fail(error, E2BIG, "the box has more than %d pieces: get it in parts",
                           MAX_FRAGMENTS);

    g_autofree char *directory = store_path(&ref);
    g_byte_array_append(call->payload, (guint8 *)lookup.fragments->data,
                        lookup.fragments->len * (guint)sizeof(struct sw_fragment));
    g_byte_array_append(call->payload, (guint8 *)directory, (guint)strlen(directory));
    call->reply.number = lookup.fragments->len;
    call->reply.owner = ref.metadata.owner;
    broker.counters.gets++;
    broker.counters.memory_gets += lookup.files->len == 0;

    bool was_remote = lookup.files->len > 0;
    LOCK_SCOPE(&broker.lock);
    for (guint i = 0; i < lookup.held->len; i++) {
        piece_table_mark_read(lookup.held->pdata[i]);
        was_remote = was_remote || !((const struct piece *)lookup.held->pdata[i])->is_own;
    }
    if (was_remote)
        prefetch_note_read(&ref, &call->request->box);
    session_add_resource(call)->held = g_steal_pointer(&lookup.held);
    return true;
}

bool
get_flush(struct call *call, GError **error)
{
    struct version_ref ref = {call->key, .version = call->request->version};
    g_auto(lookup_t) lookup = {0};
    bool stored = await_box(call, &ref, false, &lookup, error);

    LOCK_SCOPE(&broker.lock);
    for (guint i = 0; stored && i < lookup.held->len; i++)
        stored = spill_piece(lookup.held->pdata[i], error);
    return stored;
}

static bool
has_pieces(const struct version_ref *ref)
{
    g_mutex_lock(&broker.lock);
    bool is_here = piece_table_version(&ref->key, ref->version) != NULL;
    g_mutex_unlock(&broker.lock);

    g_autoptr(GArray) records = is_here ? NULL : lookup_records(ref);
    return is_here || records->len > 0;
}

static bool
is_ready(const struct call *call, const struct version_ref *ref)
{
    g_auto(lookup_t) lookup = {0};

    if (call->request->box.dimensions == 0)
        return has_pieces(ref);
    lookup_box(ref, &call->request->box, &lookup);
    return lookup.missing_elements == 0;
}

/*
 * Finds the earliest ready version. An earlier one may have become whole while a later one was
 * being checked, so the search repeats below each version that it finds.
 */
static bool
find_ready(const struct call *call, struct version_ref *ref, uint64_t *found)
{
    bool any = false;

    for (uint64_t last = SPILLWAY_ALL_VERSIONS;; last = *found - 1) {
        g_autoptr(GArray) numbers = lookup_versions(&call->key, call->request->version, last);
        guint i = 0;

        for (; i < numbers->len; i++) {
            ref->version = g_array_index(numbers, uint64_t, i);
            if (is_ready(call, ref))
                break;
        }
        if (i == numbers->len)
            return any;
        any = true;
        *found = ref->version;
        if (i == 0)
            return true;
    }
}

/* Waits until all of the variable's puts so far are visible to this node; false if it gives up. */
static bool
await_all_writers(const struct call *call, bool *needs_index)
{
    uint64_t deadline_ns = sw_now_ns() + REJOIN_TIMEOUT_NS;
    struct metadata metadata;
    uint64_t writer = metadata_get(&call->key, &metadata) == 0 ? metadata.writer : SEVERAL_WRITERS;

    *needs_index = writer != broker.node;
    if (!*needs_index)
        return true;
    while (index_state() != INDEX_UNREACHABLE && sw_now_ns() < deadline_ns && !broker.stopping &&
           !session_has_hung_up(call->session)) {
        /* A single writer publishes its puts in order, so it needs no barrier. */
        if (index_has_all_nodes() && (writer != SEVERAL_WRITERS || barrier_sync(call->session)))
            return true;
        g_usleep(REJOIN_POLL_US);
    }
    return false;
}

/*
 * A subscription never goes back, so it may skip a number only if no node can have that version
 * ready. *is_held_back says that a later version is ready but this could not be ruled out.
 */
static bool
find_next(const struct call *call, struct version_ref *ref, uint64_t *found, bool *is_held_back)
{
    bool needs_index = true;

    *is_held_back = false;
    for (uint64_t checked = call->request->version; find_ready(call, ref, found);
         checked = *found) {
        if (*found == call->request->version)
            return true;
        if (*found <= checked && (!needs_index || index_has_all_nodes()))
            return true;
        *is_held_back = !await_all_writers(call, &needs_index);
        if (*is_held_back)
            break;
    }
    return false;
}

bool
get_next_version(struct call *call, GError **error)
{
    const struct spillway_box *box = call->request->box.dimensions > 0 ? &call->request->box : NULL;
    g_auto(waiter_t)
        waiter = {.key = &call->key, call->request->version, SPILLWAY_ALL_VERSIONS, box};
    struct version_ref ref = {call->key};
    uint64_t deadline_ns = deadline_of(call);
    bool is_held_back = false;

    waiters_begin(&waiter);
    do {
        if (!await_variable(call, deadline_ns, &ref.metadata, error) ||
            (box && !session_check_shape(call, &ref.metadata, error)))
            return false;
        if (find_next(call, &ref, &call->reply.number, &is_held_back))
            return true;
    } while (await_put(call, &waiter, deadline_ns));

    g_autofree char *name = key_printable(&call->key);
    if (is_held_back)
        return broker_fail(error, ENOENT,
                           "version %" PRIu64
                           " of %s is ready, but another node may have an earlier one: "
                           "Redis is unreachable, or a node does not answer",
                           call->reply.number, name);
    return broker_fail(error, ENOENT, "no version of %s from %" PRIu64 " on is ready", name,
                       call->request->version);
}
