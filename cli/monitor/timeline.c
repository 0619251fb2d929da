#include "cli/monitor/timeline.h"

#include "lib/common/io.h"
#include "lib/program/foreach.h"

#include <math.h>

/* The first sample that is not before the time, or else the last. */
static size_t
sample_at(const json_t *samples, double time)
{
    size_t low = 0;
    size_t high = sw_sub_sat(json_array_size(samples), 1);

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (sw_json_number(json_array_get(samples, middle), "time") < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static double
value_at(const json_t *samples, const char *key, double time)
{
    size_t index = sample_at(samples, time);
    const json_t *after = json_array_get(samples, index);
    const json_t *before = json_array_get(samples, sw_sub_sat(index, 1));
    double gap = sw_json_number(after, "time") - sw_json_number(before, "time");
    double share = gap > 0 ? fmin((time - sw_json_number(before, "time")) / gap, 1) : 1;

    return sw_json_number(before, key) +
           share * (sw_json_number(after, key) - sw_json_number(before, key));
}

static void
add_samples(struct timeline *timeline, const json_t *samples)
{
    double step = (timeline->ended - timeline->began) / TIMELINE_POINTS;

    for (int i = 0; i < TIMELINE_POINTS; i++) {
        double from = timeline->began + i * step;
        double to = from + step;
        double limit = sw_json_number(json_array_get(samples, sample_at(samples, to)), "limit");

        timeline->series[SERIES_USED][i] += value_at(samples, "used", to);
        timeline->series[SERIES_DIRTY][i] += value_at(samples, "dirty", to);
        timeline->series[SERIES_WRITTEN][i] +=
            fmax(value_at(samples, "written", to) - value_at(samples, "written", from), 0) / step;
        timeline->series[SERIES_DEMOTED][i] +=
            fmax(value_at(samples, "demoted", to) - value_at(samples, "demoted", from), 0) / step;
        timeline->series[SERIES_LIMIT][i] += limit > 0 ? limit : NAN;
    }
}

static int
by_job_and_time(gconstpointer first, gconstpointer second)
{
    const struct checkpoint *a = first;
    const struct checkpoint *b = second;

    return a->job != b->job ? sw_order(a->job, b->job) : sw_order_real(a->began, b->began);
}

/* Each brick has seen its own part of a checkpoint. */
static void
join_overlapping(GArray *checkpoints)
{
    struct checkpoint *all = (struct checkpoint *)checkpoints->data;
    guint kept = 0;

    g_array_sort(checkpoints, by_job_and_time);
    for (guint i = 0; i < checkpoints->len; i++) {
        if (kept > 0 && all[kept - 1].job == all[i].job && all[i].began <= all[kept - 1].ended) {
            all[kept - 1].ended = fmax(all[kept - 1].ended, all[i].ended);
            all[kept - 1].bytes += all[i].bytes;
        } else {
            all[kept++] = all[i];
        }
    }
    g_array_set_size(checkpoints, kept);
}

void
timeline_init(struct timeline *timeline, const json_t *bricks)
{
    *timeline = (struct timeline){
        INFINITY, .checkpoints = g_array_new(FALSE, FALSE, sizeof(struct checkpoint))};
    SW_FOREACH_JSON (brick, bricks) {
        timeline->capacity += sw_json_number(brick, "capacity_bytes");
        SW_FOREACH_JSON (item, json_object_get(brick, "samples")) {
            timeline->began = fmin(timeline->began, sw_json_number(item, "time"));
            timeline->ended = fmax(timeline->ended, sw_json_number(item, "time"));
        }
        SW_FOREACH_JSON (item, json_object_get(brick, "bursts"))
            g_array_append_vals(
                timeline->checkpoints,
                &(struct checkpoint){sw_json_count(item, "job"), sw_json_text(item, "name"),
                                     sw_json_number(item, "began"), sw_json_number(item, "ended"),
                                     sw_json_count(item, "bytes")},
                1);
    }
    timeline->began = fmin(timeline->began, timeline->ended - 1);
    SW_FOREACH_JSON (brick, bricks)
        add_samples(timeline, json_object_get(brick, "samples"));
    join_overlapping(timeline->checkpoints);
}

void
timeline_clear(struct timeline *timeline)
{
    g_clear_pointer(&timeline->checkpoints, g_array_unref);
}
