#include "daemons/staging/get.h"

#include "daemons/staging/barrier.h"
#include "daemons/staging/index.h"
#include "daemons/staging/lookup.h"
#include "daemons/staging/prefetch.h"
#include "daemons/staging/put.h"
#include "daemons/staging/spill.h"
#include "daemons/staging/variable_record.h"
#include "daemons/staging/waiters.h"

#include <inttypes.h>

#define MAX_FRAGMENTS 1000000
#define SETTLING_MS 200                  /* a longer wait has seen all that was put before it */
#define TRANSFER_NS (300 * SW_SECOND_NS) /* for another node to store a piece, */
#define SLOWEST_BYTES_PER_SECOND SW_MIB  /* and the time that its size takes at this rate */
#define REJOIN_PATIENCE_NS (30 * SW_SECOND_NS) /* for all nodes to be in the index, or dead */
#define REJOIN_POLL_US 50000

static uint64_t
deadline_of(const struct call *call)
{
    int64_t timeout_ms = call->request->timeout_ms;

    return timeout_ms < 0 || timeout_ms > INT64_MAX / 2000000
               ? UINT64_MAX
               : sw_now_ns() + (uint64_t)timeout_ms * SW_MILLISECOND_NS;
}

/* Returns whether to look again. */
static bool
await(struct call *call, struct waiter *waiter, uint64_t deadline_ns)
{
    if (waiter_wait(waiter, deadline_ns))
        return !session_has_hung_up(call->session);
    if (call->has_synced || call->request->timeout_ms >= SETTLING_MS)
        return false;
    (void)roll_call_sync(call->session);
    return call->has_synced = true;
}

static bool
await_variable(struct call *call, uint64_t deadline_ns, struct traits *traits, GError **error)
{
    g_auto(waiter_t) waiter = {.key = &call->key, .last = SPILLWAY_ALL_VERSIONS};

    waiter_begin(&waiter);
    while (!find_variable(&call->key, traits) || traits->type == 0) {
        if (!await(call, &waiter, deadline_ns)) {
            g_autofree char *name = key_shown(&call->key);
            return refuse(error, ENOENT, "group %" PRIu32 " has no variable %s",
                          call->session->group, name);
        }
    }
    return true;
}

bool
read_describe(struct call *call, GError **error)
{
    struct traits traits;

    if (!await_variable(call, deadline_of(call), &traits, error))
        return false;
    call->reply.type = traits.type;
    call->reply.number = traits.dimensions;
    return true;
}

static bool
refuse_missing(const struct shelf *shelf, const struct finding *finding, GError **error)
{
    g_autofree char *name = key_shown(&shelf->key);
    g_autofree char *amount =
        finding->missing_elements == sw_box_elements(&finding->missing)
            ? g_strdup("")
            : g_strdup_printf("%" PRIu64 " elements within ", finding->missing_elements);

    return refuse(error, ENOENT, "version %" PRIu64 " of %s is missing %s[%s]%s", shelf->version,
                  name, amount, sw_box_text(&finding->missing).text,
                  finding->lacks_index ? ", or it is on another node: Redis is unreachable" : "");
}

/* Waits until all of the box is in this node's memory or in the volume. */
static bool
obtain(struct call *call, struct shelf *shelf, struct finding *finding, GError **error)
{
    const struct spillway_box *box = &call->request->box;
    g_auto(waiter_t) waiter = {.key = &call->key, shelf->version, shelf->version, box};
    uint64_t deadline_ns = deadline_of(call);
    uint64_t transfer_deadline_ns = 0;
    uint64_t requested_ns = 0;

    waiter_begin(&waiter);
    for (;;) {
        if (!await_variable(call, deadline_ns, &shelf->traits, error) ||
            !check_shape(call, &shelf->traits, error))
            return false;
        find_box(shelf, box, finding);
        bool is_whole = finding->missing_elements == 0;
        if (is_whole && finding->elsewhere->len == 0)
            return true;

        if (is_whole && transfer_deadline_ns == 0) {
            uint64_t bytes =
                sw_box_elements(&g_array_index(finding->elsewhere, struct record, 0).box) *
                sw_type_of(shelf->traits.type)->bytes;
            transfer_deadline_ns = sw_now_ns() + TRANSFER_NS +
                                   sw_min(bytes / SLOWEST_BYTES_PER_SECOND, 86400) * SW_SECOND_NS;
            requested_ns = 0;
        }
        if (finding->elsewhere->len > 0 && (is_whole || deadline_ns > sw_now_ns()) &&
            sw_now_ns() - requested_ns >= SW_SECOND_NS) {
            request_storing(shelf, finding->elsewhere);
            requested_ns = sw_now_ns();
        }
        g_mutex_lock(&staged.lock);
        g_ptr_array_set_size(finding->held, 0);
        g_mutex_unlock(&staged.lock);
        if (!await(call, &waiter, is_whole ? transfer_deadline_ns : deadline_ns))
            return is_whole
                       ? refuse(error, ETIMEDOUT,
                                "the node that has it does not write it to the volume: see its log")
                       : refuse_missing(shelf, finding, error);
    }
}

bool
read_get(struct call *call, GError **error)
{
    struct shelf shelf = {call->key, .version = call->request->version};
    g_auto(finding_t) finding = {0};

    if (!obtain(call, &shelf, &finding, error))
        return false;
    if (finding.fragments->len > MAX_FRAGMENTS)
        return refuse(error, E2BIG, "the box has more than %d pieces: get it in parts",
                      MAX_FRAGMENTS);

    g_autofree char *directory = store_path(&shelf);
    g_byte_array_append(call->payload, (guint8 *)finding.fragments->data,
                        finding.fragments->len * (guint)sizeof(struct sw_fragment));
    g_byte_array_append(call->payload, (guint8 *)directory, (guint)strlen(directory));
    call->reply.number = finding.fragments->len;
    call->reply.owner = shelf.traits.owner;
    staged.counters.gets++;
    staged.counters.memory_gets += finding.files->len == 0;

    bool was_far = finding.files->len > 0;
    LOCK_STAGED();
    for (guint i = 0; i < finding.held->len; i++) {
        piece_note_read(finding.held->pdata[i]);
        was_far = was_far || !((const struct piece *)finding.held->pdata[i])->is_own;
    }
    if (was_far)
        habits_note_read(&shelf, &call->request->box);
    ticket_issue(call)->held = g_steal_pointer(&finding.held);
    return true;
}

bool
read_flush(struct call *call, GError **error)
{
    struct shelf shelf = {call->key, .version = call->request->version};
    g_auto(finding_t) finding = {0};
    bool stored = obtain(call, &shelf, &finding, error);

    LOCK_STAGED();
    for (guint i = 0; stored && i < finding.held->len; i++)
        stored = room_store(finding.held->pdata[i], error);
    return stored;
}

static bool
has_pieces(const struct shelf *shelf)
{
    g_mutex_lock(&staged.lock);
    bool is_here = catalog_version(catalog_find(&shelf->key), shelf->version) != NULL;
    g_mutex_unlock(&staged.lock);

    g_autoptr(GArray) records = is_here ? NULL : find_records(shelf);
    return is_here || records->len > 0;
}

static bool
is_ready(const struct call *call, const struct shelf *shelf)
{
    g_auto(finding_t) finding = {0};

    if (call->request->box.dimensions == 0)
        return has_pieces(shelf);
    find_box(shelf, &call->request->box, &finding);
    return finding.missing_elements == 0;
}

/* An earlier version may have become whole while a later was looked at, so those are looked at
 * again. */
static bool
find_ready(const struct call *call, struct shelf *shelf, uint64_t *found)
{
    bool any = false;

    for (uint64_t last = SPILLWAY_ALL_VERSIONS;; last = *found - 1) {
        g_autoptr(GArray) numbers = find_versions(&call->key, call->request->version, last);
        guint i = 0;

        for (; i < numbers->len; i++) {
            shelf->version = g_array_index(numbers, uint64_t, i);
            if (is_ready(call, shelf))
                break;
        }
        if (i == numbers->len)
            return any;
        any = true;
        *found = shelf->version;
        if (i == 0)
            return true;
    }
}

/* Returns once this node can know of all the variable's puts so far; false if it cannot. */
static bool
await_all_writers(const struct call *call, bool *needs_index)
{
    uint64_t deadline_ns = sw_now_ns() + REJOIN_PATIENCE_NS;
    struct traits traits;
    uint64_t writer = traits_get(&call->key, &traits) == 0 ? traits.writer : SEVERAL_WRITERS;

    *needs_index = writer != staged.node;
    if (!*needs_index)
        return true;
    while (index_state() != INDEX_UNREACHABLE && sw_now_ns() < deadline_ns && !staged.stopping &&
           !session_has_hung_up(call->session)) {
        /* One node publishes its puts in order. */
        if (index_is_settled() && (writer != SEVERAL_WRITERS || roll_call_sync(call->session)))
            return true;
        g_usleep(REJOIN_POLL_US);
    }
    return false;
}

/* A subscription never goes back, so it skips a number only if no node can have that version ready.
 */
static bool
find_next(const struct call *call, struct shelf *shelf, uint64_t *found, bool *is_held_back)
{
    bool needs_index = true;

    *is_held_back = false;
    for (uint64_t checked = call->request->version; find_ready(call, shelf, found);
         checked = *found) {
        if (*found == call->request->version)
            return true;
        if (*found <= checked && (!needs_index || index_is_settled()))
            return true;
        *is_held_back = !await_all_writers(call, &needs_index);
        if (*is_held_back)
            break;
    }
    return false;
}

bool
read_next(struct call *call, GError **error)
{
    const struct spillway_box *box = call->request->box.dimensions > 0 ? &call->request->box : NULL;
    g_auto(waiter_t)
        waiter = {.key = &call->key, call->request->version, SPILLWAY_ALL_VERSIONS, box};
    struct shelf shelf = {call->key};
    uint64_t deadline_ns = deadline_of(call);
    bool is_held_back = false;

    waiter_begin(&waiter);
    do {
        if (!await_variable(call, deadline_ns, &shelf.traits, error) ||
            (box && !check_shape(call, &shelf.traits, error)))
            return false;
        if (find_next(call, &shelf, &call->reply.number, &is_held_back))
            return true;
    } while (await(call, &waiter, deadline_ns));

    g_autofree char *name = key_shown(&call->key);
    if (is_held_back)
        return refuse(error, ENOENT,
                      "version %" PRIu64
                      " of %s is ready, but another node may have an earlier one: "
                      "Redis is unreachable, or a node does not answer",
                      call->reply.number, name);
    return refuse(error, ENOENT, "no version of %s from %" PRIu64 " on is ready", name,
                  call->request->version);
}
