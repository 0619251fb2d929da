/* Predicts writes: a brick's total for a period, and each job's next checkpoints. */
#ifndef SW_BUFFER_POLICY_FORECAST_H
#define SW_BUFFER_POLICY_FORECAST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes written per period. It starts as zeros. */
struct sw_load {
    uint64_t period;          /* the number of the current one */
    uint64_t written_bytes;   /* so far in it */
    uint64_t predicted_bytes; /* for the whole of it; 0 until a period with writes has ended */
};

void sw_load_add(struct sw_load *load, uint64_t period, uint64_t bytes);

#define SW_BURSTS_REMEMBERED 8

/* One checkpoint of a job. */
struct sw_burst_record {
    uint64_t began_ns;
    uint64_t bytes;
};

/* A job's latest checkpoints, oldest first. */
struct sw_burst_history {
    uint64_t count;
    struct sw_burst_record bursts[SW_BURSTS_REMEMBERED];
};

/* Adds a burst, in any order. It is merged into one that began within `near_ns` of it. */
void sw_burst_history_add(struct sw_burst_history *burst_history, struct sw_burst_record burst,
                          uint64_t near_ns);

/* The median interval between bursts, or 0 if there are fewer than two. */
uint64_t sw_burst_history_period(const struct sw_burst_history *burst_history);

/* The mean size of the bursts, without the last if it is still being written; or 0. */
uint64_t sw_burst_history_bytes(const struct sw_burst_history *burst_history, bool writing);

/* Bytes that a job is expected to write, starting so long from now; at or below 0, it has begun. */
struct sw_arrival {
    double in_seconds;
    double bytes;
};

#define SW_ARRIVALS_PER_JOB 3

/*
 * The rest of the checkpoint that the job is writing, if it is, and its next two. A job that is
 * half a period late is no longer expected. Returns how many there are.
 */
size_t sw_burst_history_expect(const struct sw_burst_history *burst_history, uint64_t period_ns,
                               bool writing, uint64_t now_ns,
                               struct sw_arrival arrivals[SW_ARRIVALS_PER_JOB]);

void sw_arrivals_sort(struct sw_arrival *arrivals, size_t count);

#endif
