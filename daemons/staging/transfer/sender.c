#include "daemons/staging/transfer/transfer.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/memory/memory.h"
#include "lib/channel/channel.h"
#include "lib/common/server.h"
#include "lib/program/foreach.h"

#define MAX_CONNECTIONS 256
#define SPILL_DELAY_NS (10 * SW_SECOND_NS) /* retention deletes most of a fast series by then */

/* A piece that another node has read. It holds no reference, so the memory can be used again. */
struct sent {
    struct key key;
    uint64_t version;
    struct piece_record record;
    uint64_t due_ns;
};

static GQueue unspilled; /* of those, the oldest first; under broker.lock */

struct region {
    struct piece *piece;
    struct spillway_box box;
    uint32_t type;
};

/* With broker.lock. The piece gets a reference. */
static bool
find_region(const json_t *request, struct region *region)
{
    char cause[SW_CAUSE_SIZE];
    struct key key;

    if (!key_parse(sw_json_text(request, "key"), &key) ||
        sw_box_parse(sw_json_text(request, "box"), NULL, &region->box) < 0 ||
        sw_box_check(&region->box, 1, cause) < 0)
        return false;
    const struct version *version = piece_table_version(&key, sw_json_count(request, "version"));
    if (!version || version->variable->metadata.dimensions != region->box.dimensions)
        return false;

    g_autoptr(GPtrArray) pieces = piece_table_search(version, &region->box);
    SW_FOREACH_POINTER (struct piece, piece, pieces) {
        if (piece->extent && piece->record.timestamp == sw_json_count(request, "timestamp") &&
            sw_box_contains(&piece->record.box, &region->box)) {
            region->piece = piece_ref(piece);
            region->type = version->variable->metadata.type;
            return true;
        }
    }
    return false;
}

/* With broker.lock. */
static void
note_sent(struct piece *piece)
{
    if (!piece->version)
        return;
    piece_table_mark_read(piece);
    if (piece->is_stored || piece->was_sent)
        return;

    struct sent sent = {piece->version->variable->key, piece->version->number, piece->record,
                        sw_now_ns() + SPILL_DELAY_NS};
    piece->was_sent = true;
    g_queue_push_tail(&unspilled, g_memdup2(&sent, sizeof(sent)));
}

void
sender_spill_due(void)
{
    LOCK_SCOPE(&broker.lock);
    while (unspilled.head && ((const struct sent *)unspilled.head->data)->due_ns <= sw_now_ns()) {
        g_autofree struct sent *sent = g_queue_pop_head(&unspilled);

        (void)spill_in_background(&sent->key, sent->version, &sent->record);
    }
}

struct frame {
    struct sw_channel *channel;
    const struct extent *extent;
    char *bytes;
    size_t length;
};

static int
flush(struct frame *frame)
{
    size_t length = frame->length;

    frame->length = 0;
    return length ? sw_channel_send_bytes(frame->channel, frame->bytes, length, TRANSFER_TIMEOUT_NS)
                  : 0;
}

/* The runs come in the region's order. They are read as spill.c reads them, for the same reason. */
static int
add_run(uint64_t to_offset, uint64_t from_offset, uint64_t bytes, void *context)
{
    struct frame *frame = context;
    int rc = 0;

    for (uint64_t done = 0, part; rc == 0 && done < bytes; done += part) {
        part = sw_min(bytes - done, TRANSFER_FRAME_BYTES - frame->length);
        rc = sw_read_padded(frame->extent->arena->fd, frame->bytes + frame->length, part,
                            frame->extent->offset + from_offset + done);
        frame->length += part;
        if (rc == 0 && frame->length == TRANSFER_FRAME_BYTES)
            rc = flush(frame);
    }
    return rc;
}

static int
answer(struct sw_channel *channel, const json_t *request)
{
    struct region region;

    g_mutex_lock(&broker.lock);
    bool is_found = find_region(request, &region);
    g_mutex_unlock(&broker.lock);
    g_autoptr(json_t) reply = json_pack("{sb}", "found", is_found);
    int rc = sw_channel_send(channel, reply);
    if (!is_found)
        return rc;

    g_autofree char *bytes = g_malloc(TRANSFER_FRAME_BYTES);
    struct frame frame = {channel, region.piece->extent, bytes};
    rc = rc < 0 ? rc
                : sw_box_each_run(&region.box, &region.piece->record.box, &region.box,
                                  sw_type_of(region.type)->bytes, add_run, &frame);
    rc = rc < 0 ? rc : flush(&frame);

    LOCK_SCOPE(&broker.lock);
    note_sent(region.piece);
    piece_unref(region.piece);
    return rc;
}

static void
serve(int fd, void *unused)
{
    struct sw_key_bytes key = signature_transfer_key();
    struct sw_channel channel;

    for (int rc = sw_channel_accept(&channel, fd, &key); rc == 0;) {
        g_autoptr(json_t) request = NULL;

        rc = sw_channel_receive(&channel, TRANSFER_TIMEOUT_NS, &request);
        rc = rc < 0 ? rc : answer(&channel, request);
    }
}

bool
sender_start(GError **error)
{
    static struct sw_server *server;
    const char *given = broker.config.staging_address;
    int port = 0;
    g_autofree char *host =
        *given ? sw_config_split_address(given, 0, &port) : g_strdup(g_get_host_name());
    unsigned bound = (unsigned)port;
    int rc = sw_server_start(sw_channel_listen(*given ? host : NULL, &bound),
                             (struct sw_service){"sender", MAX_CONNECTIONS, serve}, &server);

    broker.address = g_strdup_printf("%u %s", bound, host);
    return rc == 0 || sw_fail(error, "cannot listen on %s: %s", *given ? given : "any address",
                              g_strerror(-rc));
}
