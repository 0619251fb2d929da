#include "xlators/buffer/tier/read_ahead.h"

#include "lib/buffer/pfs/copy.h"

/* Clients have several reads in flight, which arrive in any order. */
#define REORDERING_BYTES (512 * SW_KIB)
#define MIN_RUN_BYTES SW_MIB

struct sw_span
tier_read_ahead_note(struct tier_read_ahead *state, uint64_t offset, uint64_t length)
{
    struct tier_read_stream *stream = NULL;
    struct tier_read_stream *oldest = state->streams;

    for (size_t i = 0; !stream && i < TIER_READ_STREAMS; i++) {
        struct tier_read_stream *each = &state->streams[i];
        if (each->used && offset + REORDERING_BYTES >= each->read_to &&
            offset <= each->read_to + REORDERING_BYTES)
            stream = each;
        oldest = each->used < oldest->used ? each : oldest;
    }
    if (!stream)
        *(stream = oldest) = (struct tier_read_stream){.start = offset, .read_to = offset};
    stream->used = ++state->reads;
    stream->read_bytes += length;
    stream->read_to = sw_max(stream->read_to, offset + length);

    uint64_t run_bytes = stream->read_to - stream->start;
    uint64_t window = sw_min(2 * run_bytes, SW_READ_AHEAD_BYTES);
    bool is_strided = stream->read_bytes < run_bytes - run_bytes / 4;
    struct sw_span span = {sw_max(stream->requested_to, stream->read_to),
                           sw_round_down(stream->read_to + window, SW_TRANSFER_BYTES)};
    if (is_strided || run_bytes < MIN_RUN_BYTES || span.from >= span.to)
        return (struct sw_span){0};
    stream->requested_to = span.to;
    return span;
}
