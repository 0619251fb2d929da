#include "xlators/resilience/read_ahead.h"

#include "xlators/resilience/io.h"

#define TRACKED_CHUNKS 256
#define MAX_BUFFERS 32 /* further readers get each range from its holder */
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
    char *bytes;
};

struct res_read_ahead {
    struct sw_pool *pool;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t fetched;
    unsigned buffers;
    struct tracked_chunk chunks[TRACKED_CHUNKS];
};

static void
__forget(struct res_read_ahead *read_ahead, struct tracked_chunk *tracked)
{
    read_ahead->buffers -= tracked->bytes != NULL;
    free(tracked->bytes);
    *tracked = (struct tracked_chunk){0};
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
        if (each->users == 0 && !each->bytes && (!oldest || each->used_ns < oldest->used_ns))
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
    uint64_t group_id = 0;
    char *bytes = res_io_fetch_chunk(file, tracked->chunk, &group_id);

    pthread_mutex_lock(&read_ahead->lock);
    tracked->bytes = bytes;
    tracked->group_id = group_id;
    tracked->fetching = NULL;
    tracked->used_ns = sw_now_ns();
    tracked->users--;
    read_ahead->buffers -= bytes == NULL;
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
    bool starts = tracked && !tracked->bytes && !tracked->fetching;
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

bool
res_read_ahead_serve(struct res_file *file, const struct sw_shard_io *io, char *buffer,
                     unsigned first, unsigned end)
{
    struct res_read_ahead *read_ahead = file->res->read_ahead;
    const char *bytes = NULL;

    pthread_mutex_lock(&read_ahead->lock);
    struct tracked_chunk *tracked = __track(read_ahead, io->gfid, io->chunk);
    if (tracked) {
        tracked->users++;
        while (tracked->fetching)
            pthread_cond_wait(&read_ahead->fetched, &read_ahead->lock);
        bytes = tracked->group_id == io->slot.group.id ? tracked->bytes : NULL;
    }
    pthread_mutex_unlock(&read_ahead->lock);
    if (!tracked)
        return false;

    for (unsigned from = first, to; bytes && sw_slot_next_run(&io->slot, &from, &to, end);
         from = to)
        memcpy(buffer + (from - first) * SW_PAGE_BYTES, bytes + from * SW_PAGE_BYTES,
               (to - from) * SW_PAGE_BYTES);

    pthread_mutex_lock(&read_ahead->lock);
    uint64_t before = tracked->pages_read;
    tracked->pages_read += end - first;
    tracked->used_ns = sw_now_ns();
    bool triggers = before < TRIGGER_PAGES && tracked->pages_read >= TRIGGER_PAGES;
    if (--tracked->users == 0 && tracked->pages_read * SW_PAGE_BYTES >= io->slot.group.length)
        __forget(read_ahead, tracked);
    pthread_mutex_unlock(&read_ahead->lock);
    if (triggers)
        start_fetch(file, io->chunk + UINT64_C(1));
    return bytes != NULL;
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
        __forget(read_ahead, &read_ahead->chunks[i]);
    GF_FREE(read_ahead);
}
