#include "lib/buffer/policy/tiering.h"

#include "lib/common/io.h"

static uint64_t
share(uint64_t bytes, uint64_t percent)
{
    return bytes / 100 * percent + bytes % 100 * percent / 100;
}

bool
sw_is_short(const struct sw_tiering *tiering, const struct sw_buffer *buffer)
{
    return buffer->held_bytes > 0 ||
           buffer->dirty_bytes > share(buffer->capacity_bytes, tiering->demote_percent);
}

bool
sw_should_demote(const struct sw_tiering *tiering, const struct sw_buffer *buffer, bool has_writers,
                 uint64_t idle_ns)
{
    bool short_of_space = sw_is_short(tiering, buffer);

    /* Copying a file that is being written is wasted, but one left open must not pin the buffer. */
    if (has_writers)
        return short_of_space && idle_ns >= sw_max(tiering->max_defer_ns, tiering->quiet_ns);
    if (short_of_space)
        return true;
    return idle_ns >= tiering->quiet_ns && (!buffer->busy || idle_ns >= tiering->max_defer_ns);
}

uint64_t
sw_open_file_delay_ns(const struct sw_tiering *tiering)
{
    return sw_max(tiering->max_defer_ns, tiering->quiet_ns);
}

uint64_t
sw_rewrite_delay_ns(const struct sw_tiering *tiering)
{
    return sw_max(sw_open_file_delay_ns(tiering), 600 * SW_SECOND_NS);
}

enum sw_completion
sw_completion_for(const struct sw_tiering *tiering, const struct sw_revision_info *revision,
                  uint64_t size, uint64_t idle_ns, uint64_t now_ns)
{
    uint64_t delay_ns = sw_open_file_delay_ns(tiering);
    uint64_t changing_ns = revision->changing_ns ? sw_sub_sat(now_ns, revision->changing_ns) : 0;
    bool is_cheap = revision->copied_bytes > 0 || size <= SW_MIB;

    if (changing_ns >= sw_rewrite_delay_ns(tiering))
        return SW_COMPLETE_ALWAYS;
    if (changing_ns < delay_ns)
        return SW_COMPLETE_IF_CLOSED;
    /* A large checkpoint takes a while to write, and half of one is of no use. */
    if (revision->was_synced || (!revision->replaces && (is_cheap || idle_ns >= delay_ns)))
        return SW_COMPLETE_ALWAYS;
    return SW_COMPLETE_IF_CLOSED;
}

bool
sw_may_demote_beside(const struct sw_buffer *buffer, uint64_t under_way_bytes, uint64_t bytes)
{
    return sw_min(under_way_bytes, bytes) <= buffer->capacity_bytes / 100 ||
           under_way_bytes + bytes <= buffer->capacity_bytes / 8;
}

uint64_t
sw_headroom_bytes(const struct sw_tiering *tiering, const struct sw_buffer *buffer)
{
    return buffer->capacity_bytes - share(buffer->capacity_bytes, tiering->evict_percent);
}

uint64_t
sw_bytes_to_evict(const struct sw_tiering *tiering, const struct sw_buffer *buffer)
{
    /* Diverted files will free their space soon, so no hotter file is evicted for it. */
    uint64_t headroom = sw_sub_sat(sw_headroom_bytes(tiering, buffer), buffer->leaving_bytes);

    return sw_sub_sat(sw_max(headroom, sw_max(buffer->held_bytes, buffer->due_bytes)),
                      buffer->available_bytes);
}

uint64_t
sw_usable_bytes(const struct sw_buffer *buffer, uint64_t pfs_free_bytes, uint64_t bricks)
{
    /* Not the sum of the two: once the PFS is full, a file cannot use other bricks' free space. */
    return sw_max(buffer->available_bytes,
                  sw_sub_sat(pfs_free_bytes / sw_max(bricks, 1), buffer->dirty_bytes));
}
