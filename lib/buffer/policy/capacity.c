#include "lib/buffer/policy/capacity.h"

#include <math.h>

#define BISECTIONS 60

bool
sw_device_is_valid(const struct sw_device *device)
{
    return device->write_min > 0 && device->write_min <= device->write_max &&
           device->demote_min < device->demote_max;
}

/* The rates of writing and of demotion during one phase. */
struct phase {
    double write;
    double demote;
};

/* How long each of two phases must last to write `load` and demote `excess` between them. */
static void
solve(struct phase a, struct phase b, double load, double excess, double *a_seconds,
      double *b_seconds)
{
    double determinant = a.write * b.demote - b.write * a.demote;

    *a_seconds = (load * b.demote - b.write * excess) / determinant;
    *b_seconds = (a.write * excess - load * a.demote) / determinant;
}

struct sw_plan
sw_plan(const struct sw_device *device, double capacity_bytes, double load_bytes)
{
    const struct phase full = {(double)device->write_max, (double)device->demote_min};
    const struct phase steady = {(double)device->write_min, (double)device->demote_max};
    const struct phase ramp = {(full.write + steady.write) / 2, (full.demote + steady.demote) / 2};
    double excess = load_bytes - capacity_bytes;
    struct sw_plan plan = {.pattern = excess > 0 ? 2 : 1,
                           .ramp_from_bytes = load_bytes,
                           .steady_from_bytes = load_bytes};

    solve(full, ramp, load_bytes, excess, &plan.full_seconds, &plan.ramp_seconds);
    if (plan.ramp_seconds <= 0) { /* just above the capacity, demote_min alone is enough */
        plan.full_seconds = load_bytes / full.write;
        plan.ramp_seconds = 0;
    } else if (plan.full_seconds > 0) {
        plan.ramp_from_bytes = plan.full_seconds * full.write;
    } else {
        plan = (struct sw_plan){.pattern = 3};
        solve(ramp, steady, load_bytes, excess, &plan.ramp_seconds, &plan.steady_seconds);
        if (plan.ramp_seconds < 0) {
            plan.ramp_seconds = 0;
            plan.steady_seconds = load_bytes / steady.write;
            plan.stall_seconds = excess / steady.demote - plan.steady_seconds;
        }
        plan.steady_from_bytes = plan.ramp_seconds * ramp.write;
    }
    return plan;
}

double
sw_plan_seconds(const struct sw_plan *plan)
{
    return plan->full_seconds + plan->ramp_seconds + plan->steady_seconds + plan->stall_seconds;
}

double
sw_plan_effort(const struct sw_device *device, const struct sw_plan *plan, double written_bytes)
{
    double bytes = written_bytes - plan->ramp_from_bytes;

    if (plan->pattern == 1 || bytes < 0)
        return 0;
    if (written_bytes >= plan->steady_from_bytes)
        return 1;
    /* bytes = top t - slope t^2 / 2, solved for t in the form that allows a slope of zero. */
    double top = (double)device->write_max;
    double slope = (double)(device->write_max - device->write_min) / plan->ramp_seconds;
    return fmin(
        2 * bytes / (top + sqrt(fmax(top * top - 2 * slope * bytes, 0))) / plan->ramp_seconds, 1);
}

/* The largest load whose writes never stall, and leave time to demote `emptied_bytes` of it. */
static double
limit(const struct sw_device *device, double capacity_bytes, double period_seconds,
      double emptied_bytes)
{
    double low = 0;
    double high = (double)device->write_max * period_seconds;

    for (int i = 0; i < BISECTIONS; i++) {
        double load = (low + high) / 2;
        struct sw_plan plan = sw_plan(device, capacity_bytes, load);
        double rest = period_seconds - sw_plan_seconds(&plan);
        bool fits = plan.stall_seconds <= 0 &&
                    rest * (double)device->demote_max >= fmin(emptied_bytes, load);

        *(fits ? &low : &high) = load;
    }
    return low;
}

double
sw_burst_limit(const struct sw_device *device, double capacity_bytes, double period_seconds)
{
    return limit(device, capacity_bytes, period_seconds, 0);
}

double
sw_sustained_limit(const struct sw_device *device, double capacity_bytes, double period_seconds)
{
    return limit(device, capacity_bytes, period_seconds, capacity_bytes);
}
