#include "xlators/resilience/read_ahead.h"

#include "xlators/resilience/io.h"

#define TRACKED_CHUNKS 256
#define MAX_BUFFERS 32 /* further readers get each range from its holder */
#define SPARE_BUFFERS 4
#define FETCH_THREADS 8
#define TRIGGER_PAGES (SW_CHUNK_PAGES * 5 / 8)
#define IDLE_NS (2 * SW_SECOND_NS)

struct tracked_chunk {
    struct sw_gfid gfid;
    uint64_t chunk;
    uint64_t used_ns; /* 0 if the entry is free */
    uint64_t pages_read;
    unsigned users; /* the fetch and the readers. The entry stays while there are any */

    struct sw_work work;
    struct res_file *fetching; /* a reference */
    uint64_t group_id;
    struct iobuf *buffer;
};

struct res_read_ahead {
    struct sw_pool *pool;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t fetched;
    unsigned buffers; /* of chunks, and those being fetched */
    /* Fresh memory costs more than the fetch. Replies may still refer to these. */
    struct iobuf *spares[SPARE_BUFFERS];
    uint64_t spared_ns;
    struct tracked_chunk chunks[TRACKED_CHUNKS];
};

static void
release(struct iobuf **buffer)
{
    if (*buffer)
        iobuf_unref(*buffer);
    *buffer = NULL;
}

static void
__forget(struct res_read_ahead *read_ahead, struct tracked_chunk *tracked)
{
    read_ahead->buffers -= tracked->buffer != NULL;
    for (size_t i = 0; tracked->buffer && i < SPARE_BUFFERS; i++) {
        if (!read_ahead->spares[i]) {
            read_ahead->spares[i] = tracked->buffer;
            read_ahead->spared_ns = sw_now_ns();
            tracked->buffer = NULL;
        }
    }
    release(&tracked->buffer);
    *tracked = (struct tracked_chunk){0};
}

static struct iobuf *
take_spare(struct res_read_ahead *read_ahead, size_t bytes)
{
    SW_LOCK_SCOPE(&read_ahead->lock);
    for (size_t i = 0; i < SPARE_BUFFERS; i++) {
        struct iobuf *spare = read_ahead->spares[i];

        if (spare && GF_ATOMIC_GET(spare->ref) == 1 && iobuf_size(spare) >= bytes) {
            read_ahead->spares[i] = NULL;
            return spare;
        }
    }
    return NULL;
}

/* The bytes of a chunk that is wholly coded; or NULL, which a client's own read then reports. */
static struct iobuf *
read_chunk(struct res_file *file, uint64_t chunk, struct sw_shard_io *io)
{
    if (res_io_look_up(file, chunk, io) < 0 ||
        !sw_slot_is_fully_coded(&io->slot, io->slot.group.length))
        return NULL;

    size_t bytes = sw_parity_group_buffer_bytes(io->slot.group.code);
    struct iobuf *buffer = take_spare(file->res->read_ahead, bytes)
                               ?: iobuf_get2(file->res->xlator->ctx->iobuf_pool, bytes);
    if (buffer && res_io_fetch_group(file, io, buffer->ptr) < 0)
        release(&buffer);
    return buffer;
}

/* Finds the chunk's entry, or takes the oldest that has no buffer. NULL if all are in use. */
static struct tracked_chunk *
__track(struct res_read_ahead *read_ahead, struct sw_gfid gfid, uint64_t chunk)
{
    struct tracked_chunk *oldest = NULL;

    for (size_t i = 0; i < TRACKED_CHUNKS; i++) {
        struct tracked_chunk *each = &read_ahead->chunks[i];

        if (each->used_ns && each->chunk == chunk && sw_gfid_equal(each->gfid, gfid))
            return each;
        if (each->users == 0 && !each->buffer && (!oldest || each->used_ns < oldest->used_ns))
            oldest = each;
    }
    if (oldest)
        *oldest = (struct tracked_chunk){gfid, chunk, sw_now_ns()};
    return oldest;
}

static void
fetch(struct sw_work *work)
{
    struct tracked_chunk *tracked = caa_container_of(work, struct tracked_chunk, work);
    struct res_file *file = tracked->fetching;
    struct res_read_ahead *read_ahead = file->res->read_ahead;
    struct sw_shard_io io;
    struct iobuf *buffer = read_chunk(file, tracked->chunk, &io);

    pthread_mutex_lock(&read_ahead->lock);
    tracked->buffer = buffer;
    tracked->group_id = buffer ? io.slot.group.id : 0;
    tracked->fetching = NULL;
    tracked->used_ns = sw_now_ns();
    tracked->users--;
    read_ahead->buffers -= buffer == NULL;
    pthread_cond_broadcast(&read_ahead->fetched);
    pthread_mutex_unlock(&read_ahead->lock);
    sw_file_put(file);
}

static void
start_fetch(struct res_file *file, uint64_t chunk)
{
    struct res_read_ahead *read_ahead = file->res->read_ahead;

    sw_file_ref(file);
    pthread_mutex_lock(&read_ahead->lock);
    struct tracked_chunk *tracked =
        read_ahead->buffers < MAX_BUFFERS ? __track(read_ahead, file->base.gfid, chunk) : NULL;
    bool starts = tracked && !tracked->buffer && !tracked->fetching;
    if (starts) {
        tracked->fetching = file;
        tracked->pages_read = 0;
        tracked->users++;
        read_ahead->buffers++;
    }
    pthread_mutex_unlock(&read_ahead->lock);
    if (starts)
        sw_pool_submit(read_ahead->pool, &tracked->work, fetch);
    else
        sw_file_put(file);
}

char *
res_read_ahead_get(struct res_file *file, const struct sw_shard_io *io, unsigned pages, bool waits,
                   struct iobref *holder)
{
    struct res_read_ahead *read_ahead = file->res->read_ahead;
    char *bytes = NULL;
    bool triggers = false;

    pthread_mutex_lock(&read_ahead->lock);
    struct tracked_chunk *tracked = __track(read_ahead, io->gfid, io->chunk);
    if (tracked) {
        tracked->users++;
        while (waits && tracked->fetching)
            pthread_cond_wait(&read_ahead->fetched, &read_ahead->lock);
        if (tracked->buffer && tracked->group_id == io->slot.group.id && holder &&
            iobref_add(holder, tracked->buffer) == 0)
            bytes = tracked->buffer->ptr;

        uint64_t before = tracked->pages_read;
        tracked->pages_read += bytes || waits ? pages : 0;
        tracked->used_ns = sw_now_ns();
        triggers = before < TRIGGER_PAGES && tracked->pages_read >= TRIGGER_PAGES;
        if (--tracked->users == 0 && tracked->pages_read * SW_PAGE_BYTES >= io->slot.group.length)
            __forget(read_ahead, tracked);
    }
    pthread_mutex_unlock(&read_ahead->lock);
    if (triggers)
        start_fetch(file, io->chunk + UINT64_C(1));
    return bytes;
}

void
res_read_ahead_expire(struct res_read_ahead *read_ahead)
{
    SW_LOCK_SCOPE(&read_ahead->lock);
    uint64_t now_ns = sw_now_ns();

    for (size_t i = 0; i < TRACKED_CHUNKS; i++) {
        if (read_ahead->chunks[i].users == 0 && read_ahead->chunks[i].used_ns + IDLE_NS < now_ns)
            __forget(read_ahead, &read_ahead->chunks[i]);
    }
    for (size_t i = 0; read_ahead->spared_ns + IDLE_NS < now_ns && i < SPARE_BUFFERS; i++)
        release(&read_ahead->spares[i]);
}

struct res_read_ahead *
res_read_ahead_create(xlator_t *this)
{
    struct res_read_ahead *read_ahead = sw_allocate(this, sw_mt_state, sizeof(*read_ahead));

    if (!read_ahead ||
        !(read_ahead->pool = sw_pool_create_growing(this, "swahead", FETCH_THREADS))) {
        GF_FREE(read_ahead);
        return NULL;
    }
    pthread_mutex_init(&read_ahead->lock, NULL);
    pthread_cond_init(&read_ahead->fetched, NULL);
    return read_ahead;
}

void
res_read_ahead_destroy(struct res_read_ahead *read_ahead)
{
    if (!read_ahead)
        return;
    sw_pool_destroy(read_ahead->pool);
    for (size_t i = 0; i < TRACKED_CHUNKS; i++)
        release(&read_ahead->chunks[i].buffer);
    for (size_t i = 0; i < SPARE_BUFFERS; i++)
        release(&read_ahead->spares[i]);
    GF_FREE(read_ahead);
}
