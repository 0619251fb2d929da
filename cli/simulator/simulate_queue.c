/* spillway simulate, for a scenario with study = queue. */
#include "cli/simulator/queue.h"
#include "cli/simulator/simulate.h"

#include <math.h>

static json_t *
describe_waits(const struct waits *waits)
{
    double mean = waits->sum / fmax(waits->count, 1);

    return json_pack("{sI sf sf}", "jobs", (json_int_t)waits->count, "wait_seconds", mean,
                     "deviation_seconds",
                     sqrt(fmax(waits->squares / fmax(waits->count, 1) - mean * mean, 0)));
}

/* Its path counts from the scenario's directory. */
static GArray *
read_trace(const char *scenario, const char *given, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(scenario);
    g_autofree char *path = g_build_filename(*given == '/' ? "" : directory, given, NULL);
    g_autofree char *name = sw_printable(path);
    size_t length;
    g_autofree char *text = sw_text_read(path, TRACE_MAX_BYTES, &length, error);

    return text ? trace_parse(name, text, length, error) : NULL;
}

static void
print_waits(const json_t *waits)
{
    g_print("%9" G_GUINT64_FORMAT " %10.0f %10.0f ", sw_json_count(waits, "jobs"),
            sw_json_number(waits, "wait_seconds"), sw_json_number(waits, "deviation_seconds"));
}

static void
print_results(const json_t *results)
{
    const json_t *result;
    size_t i;

    g_print("Simulated. Waits in the queue are in seconds.\n%9s %10s %10s %9s %10s %10s %8s\n",
            "jobs", "mean wait", "deviation", "affected", "mean wait", "deviation", "left out");
    json_array_foreach (results, i, result) {
        print_waits(json_object_get(result, "all"));
        print_waits(json_object_get(result, "affected"));
        g_print("%8" G_GUINT64_FORMAT " ", sw_json_count(result, "left_out"));
        simulate_print_settings(result);
    }
}

bool
simulate_queue(const struct invocation *call, const char *name, const char *text, size_t length,
               GError **error)
{
    g_autoptr(GArray) runs = queue_parse(name, text, length, error);
    g_autoptr(json_t) results = json_array();

    for (guint i = 0; runs && i < runs->len; i++) {
        const struct queue_scenario *run = &g_array_index(runs, struct queue_scenario, i);
        g_autoptr(GArray) trace =
            run->trace[0] ? read_trace(call->arguments[0], run->trace, error) : NULL;
        struct queue_outcome sum = {0};

        if (run->trace[0] && !trace)
            return false;
        for (uint64_t repeat = 0; repeat < run->repeats; repeat++)
            queue_run(run, trace, run->seed + repeat, &sum);
        json_array_append_new(
            results, json_pack("{so so so sI sf}", "settings", simulate_settings(run->choices),
                               "all", describe_waits(&sum.all), "affected",
                               describe_waits(&sum.affected), "left_out", (json_int_t)sum.left_out,
                               "lost_node_seconds", sum.lost_node_seconds));
    }
    if (runs && call->json)
        print_json(json_pack("{sb sO}", "simulated", true, "runs", results));
    else if (runs)
        print_results(results);
    return runs != NULL;
}
