/* spillway simulate. */
#include "cli/simulator/simulate.h"

#include "cli/simulator/queue.h"
#include "cli/simulator/simulation.h"

json_t *
simulate_settings(char **choices)
{
    json_t *settings = json_object();

    for (; *choices; choices += 2)
        json_object_set_new(settings, choices[0], sw_json_printable(choices[1]));
    return settings;
}

void
simulate_print_settings(const json_t *result)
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
run(const struct scenario *scenario)
{
    struct outcome sum = {0};
    json_t *settings = simulate_settings(scenario->choices);

    for (uint64_t i = 0; i < scenario->repeats; i++)
        world_run(scenario, scenario->seed + i, &sum);

    double count = (double)sum.checkpoints;
    return json_pack(
        "{so sI sI sI sf sf sf sf sf sf sI so}", "settings", settings, "jobs",
        (json_int_t)scenario->jobs, "checkpoints", (json_int_t)sum.checkpoints,
        "stalled_checkpoints", (json_int_t)sum.stalled_checkpoints, "latency_seconds",
        ratio(sum.latency_seconds, count), "wait_seconds", ratio(sum.wait_seconds, count),
        "stall_seconds", ratio(sum.stall_seconds, count), "transfer_seconds",
        ratio(sum.latency_seconds - sum.wait_seconds - sum.stall_seconds, count), "worst_seconds",
        sum.worst_seconds, "direct_ratio", ratio(sum.direct_bytes, sum.written_bytes), "restarts",
        (json_int_t)sum.restarts, "hit_ratio",
        sum.restarts ? json_real(ratio((double)sum.hits, (double)sum.restarts)) : json_null());
}

static void
print_run(const json_t *result)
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
    simulate_print_settings(result);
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

        json_array_append_new(results, run(scenario));
        if (!call->json)
            print_run(json_array_get(results, i));
    }
    if (call->json)
        print_json(json_pack("{sb sO}", "simulated", true, "runs", results));
    return true;
}
