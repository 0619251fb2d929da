#include "daemons/staging/memory/memory.h"

#include "daemons/staging/index/index.h"
#include "daemons/staging/search/search.h"
#include "daemons/staging/transfer/transfer.h"
#include "daemons/staging/volume/volume.h"

#include <fcntl.h>

#define MAX_STREAMS 1024
#define STREAM_EXPIRY_NS (3600 * SW_SECOND_NS)

/* The reads of one box of one variable, version after version. */
struct stream {
    struct version_ref ref; /* its version is the last that was read */
    struct spillway_box box;
    uint64_t stride; /* from one version that is read to the next; 0 until there have been two */
    uint64_t read_ns;
    bool is_queued;
};

static GQueue streams; /* the most recently read first */

static struct stream *
find_stream(const struct key *key, const struct spillway_box *box, GList **link)
{
    for (*link = streams.head; *link; *link = (*link)->next) {
        struct stream *stream = (*link)->data;

        if (sw_box_contains(&stream->box, box) && sw_box_contains(box, &stream->box) &&
            strcmp(stream->ref.key.text, key->text) == 0)
            return stream;
    }
    return NULL;
}

static bool
predict_version(const struct stream *stream, uint64_t *version)
{
    uint64_t last = stream->ref.version;
    g_autoptr(GArray) later =
        stream->stride ? NULL : lookup_versions(&stream->ref.key, last + 1, SPILLWAY_ALL_VERSIONS);

    *version = later && later->len > 0 ? g_array_index(later, uint64_t, 0) : last + stream->stride;
    return *version > last;
}

static bool
read_file(const struct version_ref *ref, const struct piece_record *record,
          const struct extent *extent, uint64_t bytes)
{
    g_autofree char *path = store_piece_path(ref, record);
    g_autofree char *buffer = g_malloc(bytes);
    uint64_t offset = store_offset(ref->metadata.type, &record->box);
    SW_AUTO_FD fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size == offset + bytes &&
           sw_read_padded(fd, buffer, bytes, offset) == 0 &&
           sw_write_all(extent->arena->fd, buffer, bytes, extent->offset) == 0;
}

/* With broker.lock, which it releases meanwhile: copies a file into memory, if that fits. */
static void
load_file(const struct version_ref *ref, const struct piece_record *record)
{
    uint64_t bytes = sw_box_bytes(&record->box, ref->metadata.type);
    struct extent *extent = spill_allocate_copy(ref, &record->box);
    if (!extent)
        return;

    g_mutex_unlock(&broker.lock);
    bool loaded = read_file(ref, record, extent, bytes);
    g_mutex_lock(&broker.lock);
    if (spill_add_copy(ref, record, extent, loaded))
        broker.counters.prefetched_bytes += bytes;
}

/* What cannot be fetched from another node is spilled there, and its files queue the stream again.
 */
static void
fetch(gpointer item, gpointer unused)
{
    g_autofree struct stream *stream = item;
    g_auto(lookup_t) lookup = {0};
    GList *link;

    g_mutex_lock(&broker.lock);
    struct stream *current = find_stream(&stream->ref.key, &stream->box, &link);
    if (current) {
        current->is_queued = false;
        *stream = *current;
    }
    g_mutex_unlock(&broker.lock);
    if (!current || !predict_version(stream, &stream->ref.version) ||
        !lookup_variable(&stream->ref.key, &stream->ref.metadata) ||
        stream->ref.metadata.dimensions != stream->box.dimensions)
        return;

    lookup_box(&stream->ref, &stream->box, &lookup);
    broker.counters.prefetched_bytes += receiver_fetch(&stream->ref, &stream->box, lookup.remote);
    index_request_spill(&stream->ref, lookup.remote);
    for (guint i = 0; i < lookup.files->len && !broker.stopping; i++) {
        LOCK_SCOPE(&broker.lock);
        load_file(&stream->ref, record_at(lookup.files, i));
    }
}

/* The pool has one thread, so that no file is loaded twice. */
static void
queue_fetch(struct stream *stream)
{
    static GThreadPool *pool;

    if (!pool)
        pool = g_thread_pool_new(fetch, NULL, 1, FALSE, NULL);
    if (!stream->is_queued)
        g_thread_pool_push(pool, g_memdup2(stream, sizeof(*stream)), NULL);
    stream->is_queued = true;
}

void
prefetch_note_read(const struct version_ref *ref, const struct spillway_box *box)
{
    GList *link;
    struct stream *stream = find_stream(&ref->key, box, &link);

    if (stream && stream->ref.version == ref->version)
        return;
    if (stream) {
        stream->stride = sw_sub_sat(ref->version, stream->ref.version);
        g_queue_delete_link(&streams, link);
    } else {
        stream = g_new0(struct stream, 1);
        stream->box = *box;
    }
    stream->ref = *ref;
    stream->read_ns = sw_now_ns();
    g_queue_push_head(&streams, stream);
    if (streams.length > MAX_STREAMS)
        g_free(g_queue_pop_tail(&streams));
    queue_fetch(stream);
}

void
prefetch_note_put(const struct key *key, uint64_t version, const struct spillway_box *box)
{
    for (const GList *link = streams.head; link; link = link->next) {
        struct stream *stream = link->data;
        bool is_next = stream->stride ? version == stream->ref.version + stream->stride
                                      : version > stream->ref.version;

        if (is_next && sw_box_overlaps(&stream->box, box) &&
            strcmp(stream->ref.key.text, key->text) == 0 &&
            sw_now_ns() - stream->read_ns < STREAM_EXPIRY_NS)
            queue_fetch(stream);
    }
}
