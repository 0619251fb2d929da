#include "daemons/staging/transfer/transfer.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/memory/memory.h"
#include "lib/channel/channel.h"
#include "lib/program/foreach.h"

#define UNREACHABLE_NS (300 * SW_SECOND_NS) /* so long, a node's pieces come through the volume */

/* These are under broker.lock. */
static GList *under_way;        /* of struct piece_record: the regions that are being received */
static GHashTable *unreachable; /* node -> until when; both are allocated */
static GCond ended;

struct peer {
    uint64_t node;
    struct sw_channel channel;
};

static gboolean
has_expired(gpointer node, gpointer until_ns, gpointer unused)
{
    return *(const uint64_t *)until_ns < sw_now_ns();
}

static bool
is_unreachable(uint64_t node)
{
    LOCK_SCOPE(&broker.lock);
    if (!unreachable)
        unreachable = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_hash_table_foreach_remove(unreachable, has_expired, NULL);
    return g_hash_table_contains(unreachable, &node);
}

static void
note_unreachable(uint64_t node, const char *host, uint64_t port, int rc)
{
    uint64_t until_ns = sw_now_ns() + UNREACHABLE_NS;

    g_warning("cannot reach spillway-staged at %s:%" G_GUINT64_FORMAT
              ", so its pieces come through the volume: %s",
              host, port, g_strerror(-rc));
    LOCK_SCOPE(&broker.lock);
    g_hash_table_replace(unreachable, g_memdup2(&node, sizeof(node)),
                         g_memdup2(&until_ns, sizeof(until_ns)));
}

static bool
connect_to(struct peer *peer, uint64_t node)
{
    if (peer->node == node && peer->channel.fd >= 0)
        return true;
    sw_close(&peer->channel.fd);
    peer->node = node;

    struct sw_key_bytes key = signature_transfer_key();
    g_autofree char *address = is_unreachable(node) ? NULL : membership_address(node);
    char *host = NULL;
    uint64_t port = address ? g_ascii_strtoull(address, &host, 10) : 0;
    if (port == 0 || *host++ != ' ')
        return false;

    int rc = sw_channel_connect(&peer->channel, host, (unsigned)port, &key);
    if (rc < 0) {
        sw_close(&peer->channel.fd);
        note_unreachable(node, host, port, rc);
    }
    return rc == 0;
}

static bool
receive(struct peer *peer, const struct version_ref *ref, const struct piece_record *region,
        const struct extent *extent)
{
    g_autoptr(json_t) request = json_pack(
        "{ss sI sI ss}", "key", ref->key.text, "version", (json_int_t)ref->version, "timestamp",
        (json_int_t)region->timestamp, "box", sw_box_text(&region->box).text);
    g_autoptr(json_t) reply = NULL;
    int rc = sw_channel_send(&peer->channel, request);

    rc = rc < 0 ? rc : sw_channel_receive(&peer->channel, TRANSFER_TIMEOUT_NS, &reply);
    bool is_found = json_is_true(json_object_get(reply, "found"));
    uint64_t bytes = is_found ? sw_box_bytes(&region->box, ref->metadata.type) : 0;
    g_autofree char *frame = g_malloc(sw_min(bytes, TRANSFER_FRAME_BYTES));
    for (uint64_t done = 0; rc == 0 && done < bytes; done += TRANSFER_FRAME_BYTES) {
        size_t length = sw_min(bytes - done, TRANSFER_FRAME_BYTES);

        rc = sw_channel_receive_bytes(&peer->channel, frame, length, TRANSFER_TIMEOUT_NS);
        rc = rc < 0 ? rc : sw_write_all(extent->arena->fd, frame, length, extent->offset + done);
    }
    if (rc < 0)
        sw_close(&peer->channel.fd);
    return rc == 0 && is_found;
}

static bool
supplies(const struct piece_record *record, const struct piece_record *region)
{
    return record->timestamp == region->timestamp && record->node == region->node &&
           sw_box_contains(&record->box, &region->box);
}

static int
compare_supply(gconstpointer record, gconstpointer region)
{
    return !supplies(record, region);
}

/* With broker.lock. A get and the prefetch of its version often want the same region at once. */
static bool
has_arrived(const struct version_ref *ref, const struct piece_record *region)
{
    while (g_list_find_custom(under_way, region, compare_supply))
        g_cond_wait(&ended, &broker.lock);

    g_autoptr(GPtrArray) pieces =
        piece_table_search(piece_table_version(&ref->key, ref->version), &region->box);
    SW_FOREACH_POINTER (const struct piece, piece, pieces) {
        if (piece->extent && supplies(&piece->record, region))
            return true;
    }
    return false;
}

static bool
fetch_region(struct peer *peer, const struct version_ref *ref, struct piece_record *region,
             uint64_t *bytes)
{
    LOCK_SCOPE(&broker.lock);
    if (has_arrived(ref, region))
        return true;

    under_way = g_list_prepend(under_way, region);
    struct extent *extent = spill_allocate_copy(ref, &region->box);
    g_mutex_unlock(&broker.lock);
    bool is_whole = extent && connect_to(peer, region->node) && receive(peer, ref, region, extent);
    g_mutex_lock(&broker.lock);
    under_way = g_list_remove(under_way, region);
    g_cond_broadcast(&ended);

    if (!extent || !spill_add_copy(ref, region, extent, is_whole))
        return false;
    *bytes += sw_box_bytes(&region->box, ref->metadata.type);
    return true;
}

static int
by_node(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct piece_record *)a)->node, ((const struct piece_record *)b)->node);
}

uint64_t
receiver_fetch(const struct version_ref *ref, const struct spillway_box *box, GArray *records)
{
    struct peer peer = {.channel.fd = -1};
    uint64_t bytes = 0;

    g_array_sort(records, by_node);
    for (guint i = records->len; i-- > 0 && !broker.stopping;) {
        struct piece_record region = *record_at(records, i);

        for (size_t d = 0; d < box->dimensions; d++) {
            region.box.lower[d] = sw_max(region.box.lower[d], box->lower[d]);
            region.box.upper[d] = sw_min(region.box.upper[d], box->upper[d]);
        }
        if (fetch_region(&peer, ref, &region, &bytes))
            g_array_remove_index_fast(records, i);
    }
    sw_close(&peer.channel.fd);
    broker.counters.received_bytes += bytes;
    return bytes;
}
