#include "daemons/staging/memory/memory.h"

#define WORKERS 4
#define MIN_BYTES (256 * SW_KIB) /* a smaller put's time is the request's */
#define BATCH_BYTES (32 * SW_MIB)

struct batch {
    struct extent *whole;
    uint64_t extent_bytes;
    uint64_t session;
};

static GSList *batches;
static GCond batch_ended;

static void
allocate_batch(gpointer item, gpointer unused)
{
    g_autofree struct batch *batch = item;
    int rc = arena_allocate_pages(batch->whole);

    LOCK_SCOPE(&broker.lock);
    batch->whole->writer = rc == 0 ? NO_SESSION : 0;
    while (batch->whole->bytes > batch->extent_bytes)
        arena_free(arena_split(batch->whole, batch->extent_bytes));
    arena_free(batch->whole);
    batches = g_slist_remove(batches, batch);
    g_cond_broadcast(&batch_ended);
}

static bool
has_batch(uint64_t session, uint64_t extent_bytes)
{
    for (const GSList *item = batches; item; item = item->next) {
        const struct batch *batch = item->data;

        if (batch->session == session && batch->extent_bytes == extent_bytes)
            return true;
    }
    return false;
}

void
preallocation_begin(const struct extent *given)
{
    static GThreadPool *pool;
    uint64_t count =
        sw_max(sw_min(BATCH_BYTES, broker.config.staging_memory_bytes / 16) / given->bytes, 1);

    if (given->bytes < MIN_BYTES || has_batch(given->writer, given->bytes) ||
        2 * arena_count_idle(given->arena, given->bytes) >= count)
        return;

    struct batch batch = {arena_allocate_unused(given->arena, count * given->bytes), given->bytes,
                          given->writer};
    if (!batch.whole)
        return;
    if (!pool)
        pool = g_thread_pool_new(allocate_batch, NULL, WORKERS, FALSE, NULL);
    batches = g_slist_prepend(batches, g_memdup2(&batch, sizeof(batch)));
    g_thread_pool_push(pool, batches->data, NULL);
}

void
preallocation_await(const struct arena *arena, uint64_t bytes, uint64_t session)
{
    bytes = arena_size_class(bytes);
    while (has_batch(session, bytes) ? arena_count_idle(arena, bytes) == 0
                                     : batches && !arena_has_room(bytes))
        g_cond_wait(&batch_ended, &broker.lock);
}
