#include "daemons/spillwayd/buffer/trim.h"

#include "lib/common/io.h"

#define MIN_FREED_BYTES (16 * SW_MIB)
#define MIN_SLICE_BYTES (16 * SW_MIB)
#define MIN_IDLE_NS (5 * SW_SECOND_NS)
#define MAX_DELAY_NS (600 * SW_SECOND_NS)

void
trim_observe(struct trim *trim, uint64_t capacity_bytes, uint64_t available_bytes, uint64_t now_ns)
{
    bool freed =
        available_bytes >= trim->available_bytes + sw_max(MIN_FREED_BYTES, capacity_bytes / 100);

    if (freed && trim->remaining_bytes == 0)
        trim->wanted_since_ns = now_ns;
    /* The file system is somewhat larger than the capacity; its end is found by hitting it. */
    if (freed)
        trim->remaining_bytes = capacity_bytes + capacity_bytes / 4;
    if (freed || available_bytes < trim->available_bytes)
        trim->available_bytes = available_bytes;
}

uint64_t
trim_due(const struct trim *trim, uint64_t bytes_per_second, uint64_t idle_ns, uint64_t now_ns)
{
    if (bytes_per_second == 0 || trim->unsupported || trim->remaining_bytes == 0 ||
        now_ns < trim->next_ns)
        return 0;
    if (idle_ns < MIN_IDLE_NS && now_ns - trim->wanted_since_ns < MAX_DELAY_NS)
        return 0;
    return sw_max(sw_round_down(bytes_per_second / 4, SW_MIB), MIN_SLICE_BYTES);
}

void
trim_finished(struct trim *trim, uint64_t length, int error, uint64_t trimmed_bytes,
              uint64_t bytes_per_second, uint64_t now_ns)
{
    bool past_end = error == -EINVAL;

    trim->unsupported = error == -EOPNOTSUPP || error == -ENOTTY || (past_end && trim->offset == 0);
    trim->offset = past_end ? 0 : trim->offset + length;
    trim->remaining_bytes = sw_sub_sat(trim->remaining_bytes, past_end ? 0 : length);
    trim->next_ns = now_ns + (uint64_t)((double)trimmed_bytes /
                                        (double)sw_max(bytes_per_second, 1) * (double)SW_SECOND_NS);
}
