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

/* Space is freed a whole file at a time, so plan with one checkpoint less than the capacity. */
static double
usable_bytes(const struct sw_controller_input *input)
{
    double bytes = (double)sw_sub_sat(input->buffer.capacity_bytes, input->fixed_bytes);
    double largest = 0;

    for (size_t i = 0; i < input->arrival_count; i++)
        largest = fmax(largest, input->arrivals[i].bytes);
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

    /* The rest is written only as fast as demotion frees space. */
    double left = bytes - speed * seconds;
    if (left >= 1) {
        model->now += left / fmin(model->demote, model->write_min);
        model->stalled = true;
    }
}

/*
 * The expected checkpoints' total latency, if demotion runs beside them from number `first` on. A
 * run with no such demotion stops at the first pause that empties the buffer, and lowers *count to
 * there: later checkpoints do not depend on today's choice.
 */
static double
simulate_latency(const struct sw_controller_input *input, double usable, size_t first,
                 size_t *count, bool *stalled)
{
    struct model model = {.write_max = (double)input->device->write_max,
                          .write_min = (double)input->device->write_min,
                          .demote = (double)input->device->demote_max,
                          .capacity = usable,
                          .dirty = (double)input->buffer.dirty_bytes};
    double total = 0;

    for (size_t i = 0; i < *count; i++) {
        const struct sw_arrival *arrival = &input->arrivals[i];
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
pays_to_demote_now(const struct sw_controller_input *input, double usable)
{
    size_t count = input->arrival_count;
    bool stalled;
    double best = simulate_latency(input, usable, count, &count, &stalled);

    if (!stalled)
        return false;
    for (size_t first = 1; first < count; first += (first + 1) / 2)
        best = fmin(best, simulate_latency(input, usable, first, &count, &stalled));
    return simulate_latency(input, usable, 0, &count, &stalled) < best;
}

static double
bytes_within(const struct sw_controller_input *input, double seconds)
{
    double bytes = 0;

    for (size_t i = 0; i < input->arrival_count && input->arrivals[i].in_seconds <= seconds; i++)
        bytes += input->arrivals[i].bytes;
    return bytes;
}

static bool
knows_jobs(const struct sw_controller_input *input)
{
    return input->load.predicted_bytes > 0 &&
           bytes_within(input, INFINITY) >= KNOWN_ENOUGH * (double)input->load.predicted_bytes;
}

/* Whether the coming period's writes could fill the buffer, if they left no pause. */
static bool
may_overflow(const struct sw_controller_input *input)
{
    double coming =
        fmax(bytes_within(input, INFINITY) / 2,
             (double)sw_sub_sat(input->load.predicted_bytes, input->load.written_bytes));

    return (double)input->buffer.dirty_bytes + coming > (double)input->buffer.capacity_bytes;
}

static struct sw_plan
plan_of(const struct sw_controller_input *input)
{
    return sw_plan(input->device, (double)input->buffer.capacity_bytes,
                   (double)sw_max(input->load.predicted_bytes, input->load.written_bytes));
}

/* Effort runs from 0, for writes at full speed, to 1 for demotion at full speed. */
static double
patterns_effort(const struct sw_tiering *tiering, const struct sw_controller_input *input)
{
    if (input->load.predicted_bytes == 0)
        return sw_is_short(tiering, &input->buffer);

    struct sw_plan plan = plan_of(input);
    return sw_plan_effort(input->device, &plan, (double)input->load.written_bytes);
}

static double
adaptive_effort(const struct sw_tiering *tiering, const struct sw_controller_input *input)
{
    double usable = usable_bytes(input);

    if ((double)input->buffer.dirty_bytes >= usable)
        return 1;
    if (input->writing_direct)
        return 0; /* a diverted job is using the PFS's bandwidth */
    if (knows_jobs(input))
        return pays_to_demote_now(input, usable);
    /* Near the PFS's limit, a backlog that arises before the jobs are known is never made up. */
    if (input->load.predicted_bytes > 0)
        return may_overflow(input);

    struct sw_buffer undemoted = input->buffer;
    undemoted.dirty_bytes = sw_max(undemoted.dirty_bytes, input->load.written_bytes);
    return sw_is_short(tiering, &undemoted);
}

static uint64_t
between(uint64_t from, uint64_t to, double effort)
{
    return (uint64_t)((double)from + ((double)to - (double)from) * effort);
}

static struct sw_pace
with_effort(const struct sw_device *device, double effort, enum sw_urgency without)
{
    struct sw_pace pace = {.urgency = effort > 0 ? SW_DEMOTE_NOW : without};

    /* At the top no limit is needed: the PFS is the limit. */
    if (device && effort < 1)
        pace.demote_bytes_per_second =
            without == SW_DEMOTE_LATER
                ? 1
                : sw_max(between(device->demote_min, device->demote_max, effort), 1);
    if (device && effort > 0)
        pace.write_bytes_per_second = between(device->write_max, device->write_min, effort);
    return pace;
}

struct sw_pace
sw_pace(enum sw_demotion_policy policy, const struct sw_tiering *tiering,
        const struct sw_controller_input *input)
{
    const struct sw_buffer *buffer = &input->buffer;
    bool adapts = policy == SW_ADAPTIVE || policy == SW_PATTERNS;
    bool is_urgent = !adapts || may_overflow(input);
    struct sw_pace pace = {.urgency = is_urgent ? SW_DEMOTE_NOW : SW_DEMOTE_WHEN_QUIET};

    if (buffer->held_bytes > 0) {
        pace.urgency = SW_DEMOTE_NOW;
    } else if (!input->writing || !input->can_demote || (adapts && !input->device)) {
        /* Writes and demotion do not compete, or the device has not been calibrated. */
        pace.urgency = input->writing && adapts ? SW_DEMOTE_WHEN_QUIET : pace.urgency;
    } else if (adapts) {
        double effort = policy == SW_ADAPTIVE ? adaptive_effort(tiering, input)
                                              : patterns_effort(tiering, input);
        pace = with_effort(input->device, effort, pace.urgency);
    } else {
        bool full =
            (double)buffer->dirty_bytes >= STATIC_THRESHOLD * (double)buffer->capacity_bytes;
        pace = with_effort(input->device, policy == SW_MAX_EFF || (policy == SW_STATIC && full),
                           SW_DEMOTE_LATER);
    }
    if (input->device && input->load.predicted_bytes > 0)
        pace.pattern = plan_of(input).pattern;
    return pace;
}

size_t
sw_choose_bypass(enum sw_demotion_policy policy, const struct sw_controller_input *input,
                 const struct sw_bypass_candidate *candidates, size_t count)
{
    size_t arrivals = input->arrival_count;
    size_t chosen = count;
    bool overflows = false;
    double ahead = 0;

    if (policy == SW_ADAPTIVE && input->device && count > 1 && !input->writing_direct &&
        knows_jobs(input)) {
        double usable = usable_bytes(input);

        if ((double)input->buffer.dirty_bytes < usable)
            simulate_latency(input, usable, arrivals, &arrivals, &overflows);
    }
    for (size_t i = 0; overflows && i < count; i++) {
        const struct sw_bypass_candidate *candidate = &candidates[i];

        ahead += candidate->bytes;
        if (i > 0 && candidate->bytes > 0 &&
            candidate->bytes / (double)input->device->demote_max <
                ahead / (double)input->device->write_min &&
            (chosen == count ||
             candidate->failures_per_second < candidates[chosen].failures_per_second))
            chosen = i;
    }
    return chosen;
}

uint64_t
sw_bytes_due(enum sw_demotion_policy policy, const struct sw_controller_input *input)
{
    double bytes = policy == SW_ADAPTIVE ? bytes_within(input, LEAD_SECONDS) : 0;

    /* Only what can be written before eviction catches up: the rest may stay cached until then. */
    if (input->device)
        bytes = fmin(bytes, 2 * LEAD_SECONDS * (double)input->device->write_max);
    return (uint64_t)fmin(bytes, (double)input->buffer.capacity_bytes / 4);
}
