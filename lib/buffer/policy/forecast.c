#include "lib/buffer/policy/forecast.h"

#include "lib/common/io.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PERIODS_REMEMBERED 64 /* after so many halvings nothing is left */

void
sw_load_add(struct sw_load *load, uint64_t period, uint64_t bytes)
{
    /* Too low a guess stalls jobs and too high a one only slows them: rise at once, fall slowly. */
    for (uint64_t i = 0; i < sw_min(sw_sub_sat(period, load->period), PERIODS_REMEMBERED); i++) {
        load->predicted_bytes =
            sw_max(load->written_bytes, load->predicted_bytes / 2 + load->written_bytes / 2);
        load->written_bytes = 0;
    }
    load->period = period;
    load->written_bytes += bytes;
}

void
sw_burst_history_add(struct sw_burst_history *burst_history, struct sw_burst_record burst,
                     uint64_t near_ns)
{
    struct sw_burst_record *bursts = burst_history->bursts;
    size_t at = 0;

    while (at < burst_history->count && sw_sub_sat(burst.began_ns, bursts[at].began_ns) > near_ns)
        at++;
    if (at < burst_history->count && sw_sub_sat(bursts[at].began_ns, burst.began_ns) <= near_ns) {
        bursts[at].bytes += burst.bytes;
    } else if (burst_history->count < SW_BURSTS_REMEMBERED) {
        memmove(bursts + at + 1, bursts + at, (burst_history->count++ - at) * sizeof(*bursts));
        bursts[at] = burst;
    } else if (at > 0) {
        memmove(bursts, bursts + 1, (at - 1) * sizeof(*bursts));
        bursts[at - 1] = burst;
    }
}

static int
compare_intervals(const void *a, const void *b)
{
    return sw_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t
sw_burst_history_period(const struct sw_burst_history *burst_history)
{
    uint64_t intervals[SW_BURSTS_REMEMBERED];
    size_t count = sw_sub_sat(burst_history->count, 1);

    for (size_t i = 0; i < count; i++)
        intervals[i] =
            sw_sub_sat(burst_history->bursts[i + 1].began_ns, burst_history->bursts[i].began_ns);
    qsort(intervals, count, sizeof(*intervals), compare_intervals);
    return count ? intervals[count / 2] : 0;
}

uint64_t
sw_burst_history_bytes(const struct sw_burst_history *burst_history, bool writing)
{
    size_t count = sw_sub_sat(burst_history->count, writing);
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += burst_history->bursts[i].bytes;
    return count ? sum / count : 0;
}

size_t
sw_burst_history_expect(const struct sw_burst_history *burst_history, uint64_t period_ns,
                        bool writing, uint64_t now_ns,
                        struct sw_arrival arrivals[SW_ARRIVALS_PER_JOB])
{
    uint64_t bytes = sw_burst_history_bytes(burst_history, writing);
    size_t count = 0;
    if (bytes == 0)
        return 0;

    const struct sw_burst_record *last = &burst_history->bursts[burst_history->count - 1];
    double age = sw_seconds(sw_sub_sat(now_ns, last->began_ns));
    double period = sw_seconds(period_ns);
    if (writing)
        arrivals[count++] = (struct sw_arrival){-age, (double)sw_sub_sat(bytes, last->bytes)};
    for (int ahead = 0; ahead < SW_ARRIVALS_PER_JOB - 1 && age < 1.5 * period; ahead++)
        arrivals[count++] =
            (struct sw_arrival){fmax(period - age, 0) + ahead * period, (double)bytes};
    return count;
}

static int
compare_arrivals(const void *a, const void *b)
{
    return sw_order_real(((const struct sw_arrival *)a)->in_seconds,
                         ((const struct sw_arrival *)b)->in_seconds);
}

void
sw_arrivals_sort(struct sw_arrival *arrivals, size_t count)
{
    if (count > 1)
        qsort(arrivals, count, sizeof(*arrivals), compare_arrivals);
}
