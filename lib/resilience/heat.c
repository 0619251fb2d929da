#include "lib/resilience/heat.h"

#include <math.h>
#include <stdlib.h>

#define SAME_REFERENCE_NS (250 * SW_MILLISECOND_NS)
#define FADING 0.75F   /* of the reference count, with each new one */
#define PATIENCE 2.0F  /* periods of silence after which a rhythm has ended */
#define SPREADING 2.0F /* a neighbour is taken to wait this much longer, for each chunk between */
#define NEIGHBOURS 2

void
sw_heat_note(struct sw_writes *heat, uint64_t now_ns)
{
    uint64_t gap_ns = sw_sub_sat(now_ns, heat->written_ns);
    float gap = (float)sw_seconds(gap_ns);

    if (heat->references == 0 || gap_ns >= SAME_REFERENCE_NS) {
        if (heat->references > 0)
            heat->period_seconds =
                heat->period_seconds > 0 ? (heat->period_seconds + gap) / 2 : gap;
        heat->references = heat->references * FADING + 1;
    }
    heat->written_ns = now_ns;
}

struct sw_writes
sw_heat_since(uint64_t written_ns)
{
    return (struct sw_writes){.written_ns = written_ns};
}

static float
age_of(const struct sw_writes *heat, uint64_t now_ns)
{
    return (float)sw_seconds(sw_sub_sat(now_ns, heat->written_ns));
}

/*
 * A chunk with a rhythm is due one period after its last write, however many of the application's
 * steps that spans. One without is taken to stay quiet for as long again as it has been, or for
 * less the more often it was written.
 */
static float
own_wait(const struct sw_writes *heat, uint64_t now_ns)
{
    float age = age_of(heat, now_ns);
    float period = heat->period_seconds;

    if (period > 0 && age < PATIENCE * period)
        return fabsf(period - age) / heat->references;
    return age / sqrtf(fmaxf(heat->references, 1));
}

/* Writes spread: a chunk that is hot warms those beside it that have no rhythm of their own. */
void
sw_heat_forecast(const struct sw_writes *heats, size_t count, uint64_t now_ns, float *waits)
{
    for (size_t i = 0; i < count; i++) {
        waits[i] = own_wait(&heats[i], now_ns);
        if (age_of(&heats[i], now_ns) < PATIENCE * heats[i].period_seconds)
            continue;
        for (size_t j = sw_sub_sat(i, NEIGHBOURS); j <= i + NEIGHBOURS && j < count; j++) {
            float distance = (float)(i < j ? j - i : i - j);
            float wait = fmaxf(age_of(&heats[j], now_ns), heats[j].period_seconds);

            waits[i] = fminf(waits[i], wait * powf(SPREADING, distance));
        }
    }
}

static int
compare_waits(const void *a, const void *b)
{
    return sw_order_real(((const struct sw_prospect *)a)->wait_seconds,
                         ((const struct sw_prospect *)b)->wait_seconds);
}

size_t
sw_prospects_divide(struct sw_prospect *prospects, size_t count, uint64_t user_bytes,
                    uint64_t floor_bytes, uint64_t bound_percent, uint64_t cold_after_ns)
{
    double allowed = bound_percent ? 100.0 * (double)user_bytes / (double)bound_percent : INFINITY;
    size_t kept = 0;

    if (count > 0)
        qsort(prospects, count, sizeof(*prospects), compare_waits);
    for (; kept < count && prospects[kept].wait_seconds < sw_seconds(cold_after_ns); kept++) {
        floor_bytes += prospects[kept].premium_bytes;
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
