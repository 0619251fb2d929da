#include "daemons/resilience/manifests.h"

#include "daemons/resilience/manifest_body.h"
#include "lib/program/foreach.h"
#include "lib/program/gfid_set.h"
#include "lib/resilience/manifest.h"

#include <stdatomic.h>

#define STEP_NS (100 * SW_MILLISECOND_NS)
#define RETRY_NS (2 * SW_SECOND_NS)
#define REVIEW_NS (3600 * SW_SECOND_NS)
#define MAX_CHANGED 1000000

static GMutex update_lock;  /* held across calls to bricks */
static GMutex changed_lock; /* nothing is taken under it */
static GHashTable *changed;
static _Atomic bool has_lost_events;

static int
by_id(const void *a, const void *b)
{
    return sw_order(*(const uint32_t *)b, *(const uint32_t *)a);
}

/*
 * Counts the replicas that are up and have all of the file. Returns 0 if another has changes that
 * ours may lack.
 */
static unsigned
find_owners(const struct topology *topology, struct sw_gfid gfid, uint32_t owners[SW_MAX_REPLICAS])
{
    struct sw_call calls[SW_MAX_REPLICAS];
    unsigned asked = topology_ask_replicas(
        topology, &(struct sw_message){.op = SW_MSG_DESCRIBE, .flag = true, .gfid = gfid}, calls);
    bool blames = calls[0].message.error == 0 && calls[0].message.index > 0;
    unsigned count = 1;

    owners[0] = encoder.id;
    for (unsigned i = 1; !blames && i < asked; i++) {
        if (calls[i].message.error == 0 && calls[i].message.index > 0)
            return 0;
        if (calls[i].message.error == 0)
            owners[count++] = calls[i].to;
    }
    qsort(owners, count, sizeof(*owners), by_id);
    return count;
}

static bool
is_holder(const struct topology *topology, const struct sw_parity_group *first, uint32_t id)
{
    for (unsigned i = 0; i < first->code.n; i++) {
        if (first->holders[i] == id)
            return true;
    }
    return sw_membership_set_of(&topology->membership, id) == topology->set;
}

static struct sw_call
put_or_drop(uint32_t to, struct sw_gfid gfid, const struct sw_manifest *manifest)
{
    struct sw_call call = {to, {.op = SW_MSG_MANIFEST_DROP, .gfid = gfid, .owners = {encoder.id}}};

    if (manifest) {
        call.message.op = SW_MSG_MANIFEST_PUT;
        call.message.length = (uint32_t)manifest->bytes;
        call.payload = manifest->header;
    }
    return call;
}

static bool
call_all(struct sw_call *calls, unsigned count)
{
    bool succeeded = true;

    sw_peers_call(encoder.peers, calls, count);
    for (unsigned i = 0; i < count; i++)
        succeeded = succeeded && calls[i].message.error == 0;
    return succeeded;
}

/*
 * Stores the manifest, if there is one, on its holders. With `is_new`, any other brick drops what
 * it has. Our own copy is the first to come and the last to go: other bricks' sweeps compare with
 * it.
 */
static bool
distribute(const struct topology *topology, struct sw_gfid gfid, const struct sw_manifest *manifest,
           const struct sw_parity_group *first, bool is_new)
{
    g_autofree struct sw_call *calls = g_new(struct sw_call, topology->membership.count);
    struct sw_call own = put_or_drop(encoder.id, gfid, manifest);
    unsigned count = 0;

    for (unsigned i = 0; i < topology->membership.count; i++) {
        const struct sw_member *member = &topology->membership.members[i];
        bool holds = manifest && is_holder(topology, first, member->status.id);

        if (member->up && member->status.id != encoder.id && (holds || is_new))
            calls[count++] = put_or_drop(member->status.id, gfid, holds ? manifest : NULL);
    }
    return manifest ? call_all(&own, 1) && call_all(calls, count)
                    : call_all(calls, count) && call_all(&own, 1);
}

/* A replica whose healing was cut short must not replace the manifest of the whole file. */
static bool
is_of_absent_owners(const struct topology *topology, const struct sw_manifest *held)
{
    for (unsigned i = 0; held->header && i < SW_MAX_REPLICAS; i++) {
        if (sw_membership_is_up(&topology->membership, held->header->owners[i]))
            return false;
    }
    return held->header;
}

static unsigned
count_replicas_up(const struct topology *topology)
{
    unsigned up = 0;

    for (unsigned i = 0; i < topology->membership.replicas; i++)
        up += topology->set[i].up;
    return up;
}

bool
manifests_update(const struct topology *topology, struct sw_gfid gfid)
{
    SW_AUTO_MANIFEST held = {0};
    SW_AUTO_MANIFEST wanted = {0};
    uint32_t owners[SW_MAX_REPLICAS] = {0};
    struct sw_parity_group first;

    LOCK_SCOPE(&update_lock);
    (void)sw_manifest_read(encoder.manifests_fd, gfid, &held);
    g_autoptr(GVariant) body = manifest_body_make(gfid, topology->membership.replicas, &first);
    bool is_owner = held.header && sw_owners_include(held.header->owners, encoder.id);
    if (!is_owner && (!body || is_of_absent_owners(topology, &held)))
        return true;

    unsigned count = find_owners(topology, gfid, owners);
    if (count == 0)
        return false;
    if (!body || sw_manifest_make(&wanted, gfid, owners, g_variant_get_data(body),
                                  g_variant_get_size(body)) < 0)
        return distribute(topology, gfid, NULL, NULL, true);
    return distribute(topology, gfid, &wanted, &first,
                      held.header && held.header->check != wanted.header->check) &&
           count == count_replicas_up(topology);
}

int
manifests_margin(const struct topology *topology, struct sw_gfid gfid)
{
    struct sw_call calls[SW_MAX_SHARDS];
    struct sw_parity_group first;
    SW_AUTO_MANIFEST held = {0};
    g_autoptr(GVariant) body = manifest_body_make(gfid, topology->membership.replicas, &first);
    int copies = 0;

    if (!body || sw_manifest_read(encoder.manifests_fd, gfid, &held) < 0 ||
        held.bytes != sizeof(*held.header) + g_variant_get_size(body) ||
        memcmp(held.header + 1, g_variant_get_data(body), g_variant_get_size(body)) != 0)
        return -1;
    for (unsigned i = 0; i < first.code.n; i++)
        calls[i] =
            (struct sw_call){first.holders[i], {.op = SW_MSG_MANIFEST_DESCRIBE, .gfid = gfid}};
    sw_peers_call(encoder.peers, calls, first.code.n);
    for (unsigned i = 0; i < first.code.n; i++)
        copies += calls[i].message.error == 0 && calls[i].message.check == held.header->check;
    return copies - first.code.k;
}

void
manifests_note_change(struct sw_gfid gfid)
{
    LOCK_SCOPE(&changed_lock);
    changed = changed ? changed : gfid_set_new();
    if (g_hash_table_size(changed) < MAX_CHANGED)
        gfid_set_add(changed, gfid);
    else
        manifests_note_lost_events();
}

void
manifests_note_lost_events(void)
{
    has_lost_events = true;
}

static int
add_named(int directory_fd, const char *name, void *set)
{
    struct sw_gfid gfid;

    if (sw_gfid_parse(name, &gfid))
        gfid_set_add(set, gfid);
    return 0;
}

/* Takes files out of the set until the deadline. */
static void
update_each(const struct topology *topology, GHashTable *set, GHashTable *failed,
            uint64_t deadline_ns)
{
    SW_FOREACH_KEY (struct sw_gfid, gfid, set) {
        if (sw_now_ns() > deadline_ns)
            break;
        if (!manifests_update(topology, *gfid))
            gfid_set_add(failed, *gfid);
        SW_FOREACH_REMOVE(gfid);
    }
}

/* Files that have changed come first: their manifests are out of date, and the others only may be.
 */
gpointer
manifests_main(gpointer unused)
{
    GHashTable *backlog = gfid_set_new();
    GHashTable *failed = gfid_set_new();
    uint64_t reviewed_digest = 0;
    uint64_t review_ns = 0;
    uint64_t retry_ns = 0;

    for (sw_peers_await_bricks(encoder.peers);; g_usleep(STEP_NS / 1000)) {
        g_autofree struct topology *topology = topology_now();
        if (!topology->set)
            continue;

        if (atomic_exchange(&has_lost_events, false) || sw_now_ns() > review_ns ||
            topology_digest(topology) != reviewed_digest) {
            (void)encoder_each_name(SW_BRICK_MANIFESTS, add_named, backlog);
            (void)encoder_each_name(SW_BRICK_MAPS, add_named, backlog);
            reviewed_digest = topology_digest(topology);
            review_ns = sw_now_ns() + REVIEW_NS;
        }
        if (g_hash_table_size(backlog) == 0 && sw_now_ns() > retry_ns) {
            g_hash_table_unref(backlog);
            backlog = failed;
            failed = gfid_set_new();
            retry_ns = sw_now_ns() + RETRY_NS;
        }

        g_mutex_lock(&changed_lock);
        g_autoptr(GHashTable) urgent = g_steal_pointer(&changed);
        g_mutex_unlock(&changed_lock);
        if (urgent)
            update_each(topology, urgent, failed, UINT64_MAX);
        update_each(topology, backlog, failed, sw_now_ns() + STEP_NS);
    }
    return NULL;
}
