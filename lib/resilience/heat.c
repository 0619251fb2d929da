#include "lib/resilience/heat.h"

#include <math.h>
#include <stdlib.h>

#define SAME_BURST_NS (250 * SW_MILLISECOND_NS)
#define BURST_DECAY 0.75F     /* the weight that earlier bursts keep at each new one */
#define MAX_PERIODS 2.0F      /* periods without a write after which the period is ignored */
#define NEIGHBOUR_FACTOR 2.0F /* multiplies a neighbour's wait, for each chunk of distance */
#define NEIGHBOURS 2

void
sw_heat_note(struct sw_chunk_heat *heat, uint64_t now_ns)
{
    uint64_t gap_ns = sw_sub_sat(now_ns, heat->written_ns);
    float gap = (float)sw_seconds(gap_ns);

    if (heat->bursts == 0 || gap_ns >= SAME_BURST_NS) {
        if (heat->bursts > 0)
            heat->period_seconds =
                heat->period_seconds > 0 ? (heat->period_seconds + gap) / 2 : gap;
        heat->bursts = heat->bursts * BURST_DECAY + 1;
    }
    heat->written_ns = now_ns;
}

static float
age_of(const struct sw_chunk_heat *heat, uint64_t now_ns)
{
    return (float)sw_seconds(sw_sub_sat(now_ns, heat->written_ns));
}

/*
 * A chunk that is written periodically is due one period after its last write. Any other is
 * expected to stay unwritten for as long again as it has been, or less if it was written often.
 */
static float
own_wait(const struct sw_chunk_heat *heat, uint64_t now_ns)
{
    float age = age_of(heat, now_ns);
    float period = heat->period_seconds;

    if (period > 0 && age < MAX_PERIODS * period)
        return fabsf(period - age) / heat->bursts;
    return age / sqrtf(fmaxf(heat->bursts, 1));
}

/* Writes tend to move to adjacent chunks, so those shorten the wait of a chunk with no period. */
void
sw_heat_forecast(const struct sw_chunk_heat *heats, size_t count, uint64_t now_ns, float *waits)
{
    for (size_t i = 0; i < count; i++) {
        waits[i] = own_wait(&heats[i], now_ns);
        if (age_of(&heats[i], now_ns) < MAX_PERIODS * heats[i].period_seconds)
            continue;
        for (size_t j = sw_sub_sat(i, NEIGHBOURS); j <= i + NEIGHBOURS && j < count; j++) {
            float distance = (float)(i < j ? j - i : i - j);
            float wait = fmaxf(age_of(&heats[j], now_ns), heats[j].period_seconds);

            waits[i] = fminf(waits[i], wait * powf(NEIGHBOUR_FACTOR, distance));
        }
    }
}

static int
compare_waits(const void *a, const void *b)
{
    return sw_order_real(((const struct sw_heat_candidate *)a)->wait_seconds,
                         ((const struct sw_heat_candidate *)b)->wait_seconds);
}

size_t
sw_heat_count_hot(struct sw_heat_candidate *candidates, size_t count, uint64_t user_bytes,
                  uint64_t floor_bytes, uint64_t bound_percent, uint64_t cold_after_ns)
{
    double allowed = bound_percent ? 100.0 * (double)user_bytes / (double)bound_percent : INFINITY;
    size_t kept = 0;

    if (count > 0)
        qsort(candidates, count, sizeof(*candidates), compare_waits);
    for (; kept < count && candidates[kept].wait_seconds < sw_seconds(cold_after_ns); kept++) {
        floor_bytes += candidates[kept].extra_bytes;
        if ((double)floor_bytes > allowed)
            break;
    }
    return kept;
}

uint64_t
sw_repairs_due(uint64_t total, uint64_t elapsed_ns, uint64_t mtbf_ns)
{
    double share = sw_seconds(elapsed_ns) / (0.9 * sw_seconds(mtbf_ns) / 4);

    return share >= 1 ? total : (uint64_t)(share * (double)total);
}
