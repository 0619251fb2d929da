/*
 * The three demotion patterns. A period brings `load` bytes to a buffer that starts empty, and in
 * the worst case they come with no pause. Whatever exceeds the capacity must then be demoted while
 * the writes go on, and the later that starts, the more jobs write at full speed:
 *
 *   demotion   demote_min ______/----------- demote_max
 *   writing     write_max ------\___________ write_min
 *                          full  ramp  steady
 *
 *   1  the load fits: no demotion until the writes end
 *   2  full speed, then the ramp
 *   3  the ramp from the start, then steady
 */
#ifndef SW_BUFFER_POLICY_CAPACITY_H
#define SW_BUFFER_POLICY_CAPACITY_H

#include <stdbool.h>
#include <stdint.h>

/* Bytes per second. Writing falls linearly from its most to its least as demotion rises. */
struct sw_device {
    uint64_t write_max;
    uint64_t write_min;
    uint64_t demote_max;
    uint64_t demote_min;
};

/* Everything below needs a device for which this holds. */
bool sw_device_is_valid(const struct sw_device *device);

struct sw_plan {
    int pattern;
    double full_seconds;
    double ramp_seconds;
    double steady_seconds;
    double stall_seconds;     /* for room: not even full demotion from the start is enough */
    double ramp_from_bytes;   /* the thresholds, in bytes written so far */
    double steady_from_bytes; /* the load, if that is never reached */
};

struct sw_plan sw_plan(const struct sw_device *device, double capacity_bytes, double load_bytes);

/* How long the writes take in all. */
double sw_plan_seconds(const struct sw_plan *plan);

/* How far up the ramp the plan is after so many bytes, from 0 to 1. */
double sw_plan_effort(const struct sw_device *device, const struct sw_plan *plan,
                      double written_bytes);

/* The most that one period can bring to an empty buffer, with no write stalled. */
double sw_burst_limit(const struct sw_device *device, double capacity_bytes, double period_seconds);

/* The most that every period can bring: the rest of each must be enough to empty the buffer. */
double sw_sustained_limit(const struct sw_device *device, double capacity_bytes,
                          double period_seconds);

#endif
