#include "daemons/staging/memory/memory.h"

#include "lib/common/mapping.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE /* from Linux 6.1; an older one refuses it, and the pages stay small */
#define MADV_COLLAPSE 25
#endif

#define ADDRESS_SLACK 4  /* an arena's size in budgets, to allow for fragmentation */
#define SEARCH_DEPTH 256 /* idle extents that arena_reuse looks at */

struct hole {
    uint64_t offset;
    uint64_t bytes;
};

static GSList *arenas;
uint64_t arena_used_bytes;
uint64_t arena_idle_bytes;

struct arena *
arena_find(uint32_t owner, uint32_t group)
{
    for (const GSList *item = arenas; item; item = item->next) {
        struct arena *arena = item->data;
        if (arena->owner == owner && arena->group == group)
            return arena;
    }
    return NULL;
}

struct arena *
arena_find_or_create(uint32_t owner, uint32_t group, GError **error)
{
    struct arena *arena = arena_find(owner, group);
    if (arena)
        return arena;

    /*
     * The segment is unlinked at once, so that only the broker can grant access to it and it is
     * freed with its last user.
     */
    g_autofree char *name = g_strdup_printf("/spillway-staging-%016" PRIx64, sw_random_id());
    struct hole all = {
        0, sw_round_up(ADDRESS_SLACK * broker.config.staging_memory_bytes, SW_HUGE_PAGE_BYTES)};
    SW_AUTO_FD fd = sw_check(shm_open(name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
    int rc = fd < 0 ? fd : sw_check(shm_unlink(name));
    rc = rc < 0 ? rc : sw_check(ftruncate(fd, (off_t)all.bytes));
    if (rc < 0) {
        broker_fail(error, ENOMEM, "cannot make shared memory: %s", g_strerror(-rc));
        return NULL;
    }

    arena = g_new(struct arena, 1);
    *arena = (struct arena){owner, group, sw_steal(&fd), all.bytes,
                            g_array_new(FALSE, FALSE, sizeof(all))};
    g_array_append_val(arena->holes, all);
    arenas = g_slist_prepend(arenas, arena);
    return arena;
}

int
arena_share(const struct arena *arena, bool writable)
{
    return sw_check(
        open(sw_fd_path(arena->fd, NULL).text, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC));
}

uint64_t
arena_size_class(uint64_t bytes)
{
    return sw_round_up(
        bytes, sw_max((uint64_t)getpagesize(), UINT64_C(1) << (63 - __builtin_clzll(bytes)) >> 4));
}

struct extent *
arena_reuse(struct arena *arena, uint64_t bytes, uint64_t writer)
{
    GList *best = NULL;
    GList *link = arena->idle.head;

    for (unsigned i = 0; link && i < SEARCH_DEPTH; i++, link = link->next) {
        const struct extent *extent = link->data;

        if (extent->bytes == arena_size_class(bytes) && (!best || extent->writer == writer))
            best = link;
        if (best == link && extent->writer == writer)
            break;
    }
    struct extent *extent = best ? best->data : NULL;
    if (extent) {
        g_queue_delete_link(&arena->idle, best);
        arena_idle_bytes -= extent->bytes;
        arena_used_bytes += extent->bytes;
    }
    return extent;
}

uint64_t
arena_count_idle(const struct arena *arena, uint64_t bytes)
{
    const GList *link = arena->idle.head;
    uint64_t count = 0;

    for (unsigned i = 0; link && i < SEARCH_DEPTH; i++, link = link->next)
        count += ((const struct extent *)link->data)->bytes == bytes;
    return count;
}

static void
add_hole(GArray *holes, struct hole hole)
{
    guint i = 0;

    while (i < holes->len && g_array_index(holes, struct hole, i).offset < hole.offset)
        i++;
    g_array_insert_val(holes, i, hole);
    for (guint j = MIN(i + 1, holes->len - 1); j > 0 && j >= i; j--) {
        struct hole *after = &g_array_index(holes, struct hole, j);

        if (after[-1].offset + after[-1].bytes == after->offset) {
            after[-1].bytes += after->bytes;
            g_array_remove_index(holes, j);
        }
    }
}

static void
destroy(struct extent *extent)
{
    (void)sw_punch(extent->arena->fd, extent->offset, extent->bytes);
    add_hole(extent->arena->holes, (struct hole){extent->offset, extent->bytes});
    g_free(extent);
}

static void
trim(uint64_t before_ns, uint64_t most_idle_bytes)
{
    for (const GSList *item = arenas; item; item = item->next) {
        GQueue *idle = &((struct arena *)item->data)->idle;
        struct extent *extent;

        while ((extent = g_queue_peek_tail(idle)) &&
               (extent->freed_ns < before_ns || arena_idle_bytes > most_idle_bytes)) {
            arena_idle_bytes -= extent->bytes;
            destroy(g_queue_pop_tail(idle));
        }
    }
}

void
arena_trim(uint64_t before_ns)
{
    trim(before_ns, UINT64_MAX);
}

bool
arena_has_room(uint64_t bytes)
{
    return arena_used_bytes + bytes <= broker.config.staging_memory_bytes;
}

static struct extent *
take_from_hole(struct arena *arena, uint64_t bytes)
{
    uint64_t alignment = bytes < SW_HUGE_PAGE_BYTES ? 1 : SW_HUGE_PAGE_BYTES;

    for (guint i = 0; i < arena->holes->len; i++) {
        struct hole *hole = &g_array_index(arena->holes, struct hole, i);
        struct extent extent = {arena, sw_round_up(hole->offset, alignment), bytes};
        struct hole before = {hole->offset, extent.offset - hole->offset};

        if (hole->bytes < before.bytes + bytes)
            continue;
        *hole = (struct hole){extent.offset + bytes, hole->bytes - before.bytes - bytes};
        if (hole->bytes == 0)
            g_array_remove_index(arena->holes, i);
        if (before.bytes > 0)
            g_array_insert_val(arena->holes, i, before);
        arena_used_bytes += bytes;
        return g_memdup2(&extent, sizeof(extent));
    }
    return NULL;
}

struct extent *
arena_allocate(struct arena *arena, uint64_t bytes, uint64_t writer)
{
    struct extent *extent = arena_reuse(arena, bytes, writer);

    bytes = arena_size_class(bytes);
    if (extent || !arena_has_room(bytes))
        return extent;
    trim(0, broker.config.staging_memory_bytes - arena_used_bytes - bytes);
    return take_from_hole(arena, bytes);
}

struct extent *
arena_allocate_unused(struct arena *arena, uint64_t bytes)
{
    return arena_has_room(arena_idle_bytes + bytes) ? take_from_hole(arena, bytes) : NULL;
}

struct extent *
arena_split(struct extent *extent, uint64_t bytes)
{
    struct extent *end = g_memdup2(extent, sizeof(*extent));

    extent->bytes -= bytes;
    end->offset += extent->bytes;
    end->bytes = bytes;
    return end;
}

/* A collapse needs a page in each range, and works whatever the mount's `huge` option is. */
static void
allocate_huge_pages(const struct extent *extent)
{
    uint64_t bytes = sw_round_down(extent->bytes, SW_HUGE_PAGE_BYTES);
    int fd = extent->arena->fd;
    void *memory = bytes ? sw_map_aligned(bytes, PROT_READ, MAP_SHARED, fd, extent->offset) : NULL;

    if (!memory)
        return;
    for (uint64_t done = 0; done < bytes; done += SW_HUGE_PAGE_BYTES)
        (void)sw_write_all(fd, "", 1, extent->offset + done);
    (void)madvise(memory, bytes, MADV_COLLAPSE);
    (void)munmap(memory, bytes);
}

int
arena_allocate_pages(const struct extent *extent)
{
    allocate_huge_pages(extent);
    return sw_check(TEMP_FAILURE_RETRY(
        fallocate(extent->arena->fd, 0, (off_t)extent->offset, (off_t)extent->bytes)));
}

void
arena_free(struct extent *extent)
{
    arena_used_bytes -= extent->bytes;
    if (extent->writer == 0) {
        destroy(extent);
        return;
    }
    arena_idle_bytes += extent->bytes;
    extent->freed_ns = sw_now_ns();
    g_queue_push_head(&extent->arena->idle, extent);
}
