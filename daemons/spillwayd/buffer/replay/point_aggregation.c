#include "daemons/spillwayd/buffer/replay/point_aggregation.h"

#include "daemons/spillwayd/buffer/id_table.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

/* A point that lies further ahead is from before a clock was set back. */
#define MAX_LEAD_NS SW_SECOND_NS

struct sum {
    struct point_report report; /* first, for hashing */
    unsigned early_reporters; /* bricks that report the job, and know only up to before the point */
};

static void
choose_point(GHashTable *sums, const struct point_report *report)
{
    const struct sum *sum = g_hash_table_lookup(sums, &report->job);
    const struct sum chosen = {{report->job, report->number, report->time_ns, report->urgency,
                                report->wants_clones, PHASE_DONE}};

    if (report->number > 0 && (!sum || point_compare(report, &sum->report) > 0))
        g_hash_table_add(sums, g_memdup2(&chosen, sizeof(chosen)));
}

static void
await_preparation(struct point_report *point)
{
    point->phase = PHASE_PREPARE;
    point->has_undrained_files = true;
}

static void
add_report(struct sum *sum, const struct point_report *report, uint64_t known_ns)
{
    struct point_report *point = &sum->report;

    sum->early_reporters += known_ns <= point->time_ns;
    if (point_compare(report, point) != 0) {
        await_preparation(point);
        return;
    }
    point->phase = MIN(point->phase, report->phase);
    point->error = point->error ?: report->error;
    point->took_clones |= report->took_clones;
    point->has_undrained_files |= report->has_undrained_files;
}

static int
by_value(gconstpointer a, gconstpointer b)
{
    return sw_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

GHashTable *
point_aggregation_sum(const GPtrArray *messages, uint64_t now_ns)
{
    GHashTable *sums = id_table_new(NULL, g_free);
    g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    SW_FOREACH_POINTER (const struct point_message, message, messages) {
        g_array_append_val(known, message->known_ns);
        SW_FOREACH_ELEMENT (const struct point_report, report, message->reports)
            choose_point(sums, report);
    }
    SW_FOREACH_POINTER (const struct point_message, message, messages) {
        SW_FOREACH_ELEMENT (const struct point_report, report, message->reports) {
            struct sum *sum = g_hash_table_lookup(sums, &report->job);

            if (sum)
                add_report(sum, report, message->known_ns);
        }
    }
    /* If more bricks are behind the point's time than report its job, one may yet have work. */
    g_array_sort(known, by_value);
    SW_FOREACH_VALUE (struct sum, sum, sums) {
        if (sum->early_reporters < known->len && sum->report.time_ns < now_ns + MAX_LEAD_NS &&
            g_array_index(known, uint64_t, sum->early_reporters) <= sum->report.time_ns)
            await_preparation(&sum->report);
    }
    return sums;
}

GArray *
point_aggregation_select(GHashTable *sums, const GArray *reports)
{
    GArray *selected = g_array_new(FALSE, FALSE, sizeof(struct point_report));

    SW_FOREACH_ELEMENT (const struct point_report, report, reports) {
        const struct sum *sum = g_hash_table_lookup(sums, &report->job);

        if (sum)
            g_array_append_val(selected, sum->report);
    }
    return selected;
}
