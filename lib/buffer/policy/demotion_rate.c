#include "lib/buffer/policy/demotion_rate.h"

#include "lib/common/io.h"

#include <math.h>

#define STATIC_THRESHOLD 0.9
#define USABLE 0.9
#define KNOWN_ENOUGH 1.5 /* periods' worth of load, of the two that are foreseen */
#define LEAD_SECONDS 0.5 /* eviction only punches holes */

/* A fluid model of the buffer, run forward over the expected checkpoints. */
struct model {
    double write_max;
    double write_min;
    double demote;
    double capacity;
    double dirty;
    double now;
    bool stalled;
};

/* Room comes back a whole file at a time, so plan for a checkpoint less than there is. */
static double
usable_bytes(const struct sw_outlook *outlook)
{
    double bytes = (double)sw_sub_sat(outlook->buffer.capacity_bytes, outlook->fixed_bytes);
    double largest = 0;

    for (size_t i = 0; i < outlook->arrival_count; i++)
        largest = fmax(largest, outlook->arrivals[i].bytes);
    return fmin(USABLE * bytes, fmax(bytes - largest, bytes / 2));
}

static void
model_write(struct model *model, double bytes, bool demoting)
{
    double speed = demoting ? model->write_min : model->write_max;
    double growth = demoting ? speed - model->demote : speed;
    double seconds = bytes / speed;

    if (growth > 0)
        seconds = fmin(seconds, fmax(model->capacity - model->dirty, 0) / growth);
    model->dirty = fmax(model->dirty + growth * seconds, 0);
    model->now += seconds;

    /* What is left goes only as fast as room is made. */
    double left = bytes - speed * seconds;
    if (left >= 1) {
        model->now += left / fmin(model->demote, model->write_min);
        model->stalled = true;
    }
}

/*
 * The checkpoints' total latency if demotion runs beside them from number `first` on. It ends at
 * the first pause that empties the buffer even without that, as nothing after depends on it.
 */
static double
roll_out(const struct sw_outlook *outlook, double usable, size_t first, size_t *count,
         bool *stalled)
{
    struct model model = {.write_max = (double)outlook->device->write_max,
                          .write_min = (double)outlook->device->write_min,
                          .demote = (double)outlook->device->demote_max,
                          .capacity = usable,
                          .dirty = (double)outlook->buffer.dirty_bytes};
    double total = 0;

    for (size_t i = 0; i < *count; i++) {
        const struct sw_arrival *arrival = &outlook->arrivals[i];
        double pause = fmax(arrival->in_seconds - model.now, 0);

        model.now += pause;
        model.dirty = fmax(model.dirty - pause * model.demote, 0);
        if (first >= *count && i > 0 && model.dirty == 0) {
            *count = i;
            break;
        }
        model_write(&model, arrival->bytes, i >= first);
        total += model.now - arrival->in_seconds;
    }
    *stalled = model.stalled;
    return total;
}

/*
 * Demoting beside a checkpoint delays it and all that queue behind it; a stall delays only those
 * that come last, but by more. So demote now only if no later start would cost less in all.
 */
static bool
pays_to_demote_now(const struct sw_outlook *outlook, double usable)
{
    size_t count = outlook->arrival_count;
    bool stalled;
    double best = roll_out(outlook, usable, count, &count, &stalled);

    if (!stalled)
        return false;
    for (size_t first = 1; first < count; first += (first + 1) / 2)
        best = fmin(best, roll_out(outlook, usable, first, &count, &stalled));
    return roll_out(outlook, usable, 0, &count, &stalled) < best;
}

static double
bytes_within(const struct sw_outlook *outlook, double seconds)
{
    double bytes = 0;

    for (size_t i = 0; i < outlook->arrival_count && outlook->arrivals[i].in_seconds <= seconds;
         i++)
        bytes += outlook->arrivals[i].bytes;
    return bytes;
}

static bool
knows_jobs(const struct sw_outlook *outlook)
{
    return outlook->load.predicted_bytes > 0 &&
           bytes_within(outlook, INFINITY) >= KNOWN_ENOUGH * (double)outlook->load.predicted_bytes;
}

/* Whether the coming period's writes could fill the buffer, if they left no pause. */
static bool
may_overflow(const struct sw_outlook *outlook)
{
    double coming =
        fmax(bytes_within(outlook, INFINITY) / 2,
             (double)sw_sub_sat(outlook->load.predicted_bytes, outlook->load.written_bytes));

    return (double)outlook->buffer.dirty_bytes + coming > (double)outlook->buffer.capacity_bytes;
}

static struct sw_plan
plan_of(const struct sw_outlook *outlook)
{
    return sw_plan(outlook->device, (double)outlook->buffer.capacity_bytes,
                   (double)sw_max(outlook->load.predicted_bytes, outlook->load.written_bytes));
}

/* Effort runs from 0, for writes at full speed, to 1 for demotion at full speed. */
static double
patterns_effort(const struct sw_tiering *tiering, const struct sw_outlook *outlook)
{
    if (outlook->load.predicted_bytes == 0)
        return sw_is_short(tiering, &outlook->buffer);

    struct sw_plan plan = plan_of(outlook);
    return sw_plan_effort(outlook->device, &plan, (double)outlook->load.written_bytes);
}

static double
adaptive_effort(const struct sw_tiering *tiering, const struct sw_outlook *outlook)
{
    double usable = usable_bytes(outlook);

    if ((double)outlook->buffer.dirty_bytes >= usable)
        return 1;
    if (outlook->writing_direct)
        return 0; /* the PFS is busy, and to better effect */
    if (knows_jobs(outlook))
        return pays_to_demote_now(outlook, usable);
    /* The plan allows for no pauses; those that there were may have made it needless. */
    if (outlook->load.predicted_bytes > 0 && !may_overflow(outlook))
        return 0;
    return patterns_effort(tiering, outlook);
}

static uint64_t
between(uint64_t from, uint64_t to, double effort)
{
    return (uint64_t)((double)from + ((double)to - (double)from) * effort);
}

static struct sw_pace
with_effort(const struct sw_device *device, double effort, enum sw_urge without)
{
    struct sw_pace pace = {.urge = effort > 0 ? SW_AT_ONCE : without};

    /* At the top no limit is needed: the PFS is the limit. */
    if (device && effort < 1)
        pace.demote_bytes_per_second =
            without == SW_NOT_NOW
                ? 1
                : sw_max(between(device->demote_min, device->demote_max, effort), 1);
    if (device && effort > 0)
        pace.write_bytes_per_second = between(device->write_max, device->write_min, effort);
    return pace;
}

struct sw_pace
sw_pace(enum sw_demotion_policy policy, const struct sw_tiering *tiering,
        const struct sw_outlook *outlook)
{
    const struct sw_buffer *buffer = &outlook->buffer;
    bool adapts = policy == SW_ADAPTIVE || policy == SW_PATTERNS;
    bool presses = !adapts || may_overflow(outlook);
    struct sw_pace pace = {.urge = presses ? SW_AT_ONCE : SW_AT_LEISURE};

    if (buffer->held_bytes > 0) {
        pace.urge = SW_AT_ONCE;
    } else if (!outlook->writing || !outlook->can_demote || (adapts && !outlook->device)) {
        /* There is nothing to share out, or no way to know how. */
        pace.urge = outlook->writing && adapts ? SW_AT_LEISURE : pace.urge;
    } else if (adapts) {
        double effort = policy == SW_ADAPTIVE ? adaptive_effort(tiering, outlook)
                                              : patterns_effort(tiering, outlook);
        pace = with_effort(outlook->device, effort, pace.urge);
    } else {
        bool full =
            (double)buffer->dirty_bytes >= STATIC_THRESHOLD * (double)buffer->capacity_bytes;
        pace = with_effort(outlook->device, policy == SW_MAX_EFF || (policy == SW_STATIC && full),
                           SW_NOT_NOW);
    }
    if (outlook->device && outlook->load.predicted_bytes > 0)
        pace.pattern = plan_of(outlook).pattern;
    return pace;
}

size_t
sw_choose_bypass(enum sw_demotion_policy policy, const struct sw_outlook *outlook,
                 const struct sw_contender *contenders, size_t count)
{
    size_t arrivals = outlook->arrival_count;
    size_t chosen = count;
    bool overflows = false;
    double ahead = 0;

    if (policy == SW_ADAPTIVE && outlook->device && count > 1 && !outlook->writing_direct &&
        knows_jobs(outlook)) {
        double usable = usable_bytes(outlook);

        if ((double)outlook->buffer.dirty_bytes < usable)
            roll_out(outlook, usable, arrivals, &arrivals, &overflows);
    }
    for (size_t i = 0; overflows && i < count; i++) {
        const struct sw_contender *contender = &contenders[i];

        ahead += contender->bytes;
        if (i > 0 && contender->bytes > 0 &&
            contender->bytes / (double)outlook->device->demote_max <
                ahead / (double)outlook->device->write_min &&
            (chosen == count ||
             contender->failures_per_second < contenders[chosen].failures_per_second))
            chosen = i;
    }
    return chosen;
}

uint64_t
sw_bytes_due(enum sw_demotion_policy policy, const struct sw_outlook *outlook)
{
    double bytes = policy == SW_ADAPTIVE ? bytes_within(outlook, LEAD_SECONDS) : 0;

    /* Only what can be written before eviction catches up: the rest may stay cached until then. */
    if (outlook->device)
        bytes = fmin(bytes, 2 * LEAD_SECONDS * (double)outlook->device->write_max);
    return (uint64_t)fmin(bytes, (double)outlook->buffer.capacity_bytes / 4);
}
