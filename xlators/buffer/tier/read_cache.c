#include "xlators/buffer/tier/read_cache.h"

#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/space.h"

#define MAX_CACHED_BYTES (4096 * SW_GIB) /* of one file, from its start: a bitmap of 8 MiB */

/* It keeps its file in memory. */
struct tier_cached_blocks {
    uint64_t file_size;
    uint64_t bytes;
    unsigned char bitmap[];
};

static bool
has_block(const struct tier_cached_blocks *cached, uint64_t offset)
{
    uint64_t block = offset / SW_BLOCK_BYTES;

    return offset < MAX_CACHED_BYTES && cached->bitmap[block / CHAR_BIT] & 1U << block % CHAR_BIT;
}

uint64_t
__tier_read_cache_bytes(const struct tier_file *file)
{
    return file->cached ? file->cached->bytes : 0;
}

bool
__tier_read_cache_has(const struct tier_file *file, uint64_t offset, uint64_t length)
{
    const struct tier_cached_blocks *cached = file->cached;
    uint64_t end = cached ? sw_min(offset + length, cached->file_size) : 0;

    for (offset = sw_round_down(offset, SW_BLOCK_BYTES); offset < end; offset += SW_BLOCK_BYTES) {
        if (!has_block(cached, offset))
            return false;
    }
    return cached;
}

/* Returns whether the file has taken the spare bitmap. */
static bool
add_blocks(struct tier_file *file, struct tier_cached_blocks *spare, uint64_t length,
           uint64_t offset)
{
    SW_LOCK_SCOPE(&file->base.lock);
    if (file->unlinked || !(file->cached = file->cached ?: spare))
        return false;

    for (uint64_t end = offset + length; offset < end; offset += SW_BLOCK_BYTES) {
        uint64_t block = offset / SW_BLOCK_BYTES;
        uint64_t added = has_block(file->cached, offset) ? 0 : sw_min(end - offset, SW_BLOCK_BYTES);
        file->cached->bitmap[block / CHAR_BIT] |= 1U << block % CHAR_BIT;
        file->cached->bytes += added;
        file->tier->read_cache.bytes += added;
    }
    return file->cached == spare;
}

static bool
has_any_block(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->cached;
}

static void
note_blocks(struct tier_file *file, uint64_t size, uint64_t length, uint64_t offset)
{
    struct tier *tier = file->tier;
    size_t bitmap_bytes = sw_min(size, MAX_CACHED_BYTES) / SW_BLOCK_BYTES / CHAR_BIT + 1;
    struct tier_cached_blocks *spare = NULL;

    if (!has_any_block(file) &&
        (spare = sw_allocate(tier->xlator, sw_mt_file, sizeof(*spare) + bitmap_bytes))) {
        spare->file_size = size;
        tier->read_cache.files++;
        sw_file_ref(file);
    }
    if (!add_blocks(file, spare, length, offset) && spare) {
        tier->read_cache.files--;
        sw_file_put(file);
        GF_FREE(spare);
    }
}

void
tier_read_cache_fill(struct tier_file *file, uint64_t size, const void *bytes, uint64_t length,
                     uint64_t offset)
{
    struct tier *tier = file->tier;
    uint64_t reserved = sw_round_up(length, SW_PAGE_BYTES);
    uint64_t floor_bytes = tier->read_cache.floor_bytes;

    if (length == 0 || offset + length > MAX_CACHED_BYTES)
        return;
    if (!tier_space_reserve_spare(tier, reserved, floor_bytes)) {
        /* A full cache still takes one block of a new file, so that older ones get evicted. */
        length = sw_min(length, SW_BLOCK_BYTES);
        reserved = sw_round_up(length, SW_PAGE_BYTES);
        if (has_any_block(file) ||
            !tier_space_reserve_spare(tier, reserved, floor_bytes - floor_bytes / 8))
            return;
    }

    tier->read_cache.bytes += length;
    if (tier_cache_write(file, bytes, length, offset) == 0)
        note_blocks(file, size, length, offset);
    tier->read_cache.bytes -= length;
    tier_space_unreserve(tier, &reserved);
    tier_changes_announce(file);
}

void
tier_read_cache_drop(struct tier_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    struct tier_cached_blocks *cached = file->cached;
    file->cached = NULL;
    pthread_mutex_unlock(&file->base.lock);

    if (cached) {
        file->tier->read_cache.bytes -= cached->bytes;
        file->tier->read_cache.files--;
        GF_FREE(cached);
        sw_file_put(file);
    }
}
