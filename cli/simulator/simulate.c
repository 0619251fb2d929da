/* spillway simulate: runs the buffer study or the queue study, and prints its results. */
#include "cli/cli.h"
#include "cli/simulator/queue.h"
#include "cli/simulator/simulation.h"
#include "lib/program/foreach.h"

#include <math.h>

/* A run's values of the keys that have lists. */
static json_t *
describe_settings(char **choices)
{
    json_t *settings = json_object();

    for (; *choices; choices += 2)
        json_object_set_new(settings, choices[0], sw_json_printable(choices[1]));
    return settings;
}

static void
print_settings(const json_t *result)
{
    const char *key;
    const json_t *value;

    json_object_foreach (json_object_get(result, "settings"), key, value)
        g_print(" %s=%s", key, json_string_value(value));
    g_print("\n");
}

static double
ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static json_t *
share_of_restarts(const struct outcome *sum, uint64_t hits)
{
    return sum->restarts ? json_real((double)hits / (double)sum->restarts) : json_null();
}

static json_t *
run_buffer(const struct scenario *scenario)
{
    struct outcome sum = {0};
    json_t *settings = describe_settings(scenario->choices);

    for (uint64_t i = 0; i < scenario->repeats; i++)
        simulation_run(scenario, scenario->seed + i, &sum);

    double count = (double)sum.checkpoints;
    return json_pack(
        "{so sI sI sI sf sf sf sf sf sf sI so so so}", "settings", settings, "jobs",
        (json_int_t)scenario->jobs, "checkpoints", (json_int_t)sum.checkpoints,
        "stalled_checkpoints", (json_int_t)sum.stalled_checkpoints, "latency_seconds",
        ratio(sum.latency_seconds, count), "wait_seconds", ratio(sum.wait_seconds, count),
        "stall_seconds", ratio(sum.stall_seconds, count), "transfer_seconds",
        ratio(sum.latency_seconds - sum.wait_seconds - sum.stall_seconds, count), "worst_seconds",
        sum.worst_seconds, "direct_ratio", ratio(sum.direct_bytes, sum.written_bytes), "restarts",
        (json_int_t)sum.restarts, "hit_ratio", share_of_restarts(&sum, sum.hits),
        "hit_ratio_knowing_rates", share_of_restarts(&sum, sum.hits_knowing_rates),
        "hit_ratio_knowing_failures", share_of_restarts(&sum, sum.hits_knowing_failures));
}

static void
print_buffer_run(const json_t *result)
{
    g_autofree char *hits =
        sw_json_number(result, "restarts") > 0
            ? g_strdup_printf("%.1f%%", 100 * sw_json_number(result, "hit_ratio"))
            : g_strdup("-");

    g_print("%6.0f %9.2f %9.2f %8.2f %10.2f %9.2f %6.1f%% %6s ", sw_json_number(result, "jobs"),
            sw_json_number(result, "latency_seconds"), sw_json_number(result, "wait_seconds"),
            sw_json_number(result, "stall_seconds"), sw_json_number(result, "transfer_seconds"),
            sw_json_number(result, "worst_seconds"), 100 * sw_json_number(result, "direct_ratio"),
            hits);
    print_settings(result);
}

static json_t *
describe_waits(const struct waits *waits)
{
    double mean = waits->sum / fmax(waits->count, 1);

    return json_pack("{sI sf sf}", "jobs", (json_int_t)waits->count, "wait_seconds", mean,
                     "deviation_seconds",
                     sqrt(fmax(waits->squares / fmax(waits->count, 1) - mean * mean, 0)));
}

/* A relative path starts at the scenario's directory. */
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
print_queue_runs(const json_t *results)
{
    g_print("Simulated. Waits in the queue are in seconds.\n%9s %10s %10s %9s %10s %10s %8s\n",
            "jobs", "mean wait", "deviation", "affected", "mean wait", "deviation", "left out");
    SW_FOREACH_JSON (result, results) {
        print_waits(json_object_get(result, "all"));
        print_waits(json_object_get(result, "affected"));
        g_print("%8" G_GUINT64_FORMAT " ", sw_json_count(result, "left_out"));
        print_settings(result);
    }
}

static bool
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
            results, json_pack("{so so so sI sf}", "settings", describe_settings(run->choices),
                               "all", describe_waits(&sum.all), "affected",
                               describe_waits(&sum.affected), "left_out", (json_int_t)sum.left_out,
                               "lost_node_seconds", sum.lost_node_seconds));
    }
    if (runs && call->json)
        print_json(json_pack("{sb sO}", "simulated", true, "runs", results));
    else if (runs)
        print_queue_runs(results);
    return runs != NULL;
}

bool
command_simulate(struct invocation *call, GError **error)
{
    size_t length;
    g_autofree char *name = sw_printable(call->arguments[0]);
    g_autofree char *text = sw_text_read(call->arguments[0], SW_CONFIG_MAX_BYTES, &length, error);
    if (text && queue_is_studied(text, length))
        return simulate_queue(call, name, text, length, error);

    g_autoptr(GArray) scenarios = text ? scenario_parse(name, text, length, error) : NULL;
    if (!scenarios)
        return false;

    g_autoptr(json_t) results = json_array();
    if (!call->json)
        g_print(
            "Simulated. Times are a checkpoint's, in seconds.\n%6s %9s %9s %8s %10s %9s %7s %6s\n",
            "jobs", "latency", "= wait", "+ stall", "+ transfer", "worst", "direct", "hits");
    for (guint i = 0; i < scenarios->len; i++) {
        const struct scenario *scenario = &g_array_index(scenarios, struct scenario, i);

        json_array_append_new(results, run_buffer(scenario));
        if (!call->json)
            print_buffer_run(json_array_get(results, i));
    }
    if (call->json)
        print_json(json_pack("{sb sO}", "simulated", true, "runs", results));
    return true;
}
