/* spillway plan, and the measurements that it works from. */
#include "cli/buffer/plan.h"

#include "cli/buffer/status.h"
#include "cli/task.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

/* The volume taken as one buffer, and its load in each period. */
struct sizing {
    uint64_t capacity_bytes;
    uint64_t load_bytes;
    uint64_t period_ns;
    struct sw_device device;
};

#define AT(member) offsetof(struct sizing, member)
#define RATE(name, member, low)                                                                    \
    {                                                                                              \
        name, NULL, AT(device.member), "a rate such as 3G", .parse = sw_parse_rate, low, INT64_MAX \
    }

const struct option_row plan_options[] = {
    {"SIZE",
     "The buffer's capacity",
     {"capacity", NULL, AT(capacity_bytes), "a size such as 3200G", .parse = sw_parse_size, 1,
      INT64_MAX}},
    {"SIZE",
     "Data written per period",
     {"load", NULL, AT(load_bytes), "a size such as 5T", .parse = sw_parse_size, 1, INT64_MAX}},
    {"TIME",
     "The length of a period",
     {"period", NULL, AT(period_ns), "a time of at least 1s, such as 1h",
      .parse = sw_parse_duration, SW_SECOND_NS, INT64_MAX}},
    {"RATE", "Writing, beside the least demotion", RATE("write-max", write_max, 1)},
    {"RATE", "Writing, beside the most", RATE("write-min", write_min, 1)},
    {"RATE", "The most demotion: what the PFS takes", RATE("demote-max", demote_max, 1)},
    {"RATE", "The least; 0 unless given or measured", RATE("demote-min", demote_min, 0)},
    {NULL},
};

static struct sw_device
device_of(const json_t *brick)
{
    return sw_device_from_json(json_object_get(json_object_get(brick, "control"), "device"));
}

bool
plan_calibrate(const struct invocation *call, const struct volume *volume, json_t *result,
               GString *text, GError **error)
{
    g_autoptr(json_t) reports =
        task_run_once(call, volume, json_pack("{ss}", "goal", "calibrate"), error);
    if (!reports)
        return false;

    g_autoptr(json_t) status = buffer_status(call, volume);
    json_t *devices = json_object();

    g_string_append_printf(text, "%10s %10s %10s %10s  per second", "write-max", "write-min",
                           "demote-max", "demote-min");
    SW_FOREACH_JSON (brick, json_object_get(status, "bricks")) {
        g_autofree char *name = cluster_brick_name(brick);
        struct sw_device device = device_of(brick);

        json_object_set_new(devices, name, sw_json_device(&device));
        g_string_append_printf(
            text, "\n%10s %10s %10s %10s  %s", sw_size_text(device.write_max).text,
            sw_size_text(device.write_min).text, sw_size_text(device.demote_max).text,
            sw_size_text(device.demote_min).text, name);
    }
    json_object_set_new(result, "bricks", devices);
    return true;
}

/* Sums the bricks' rates. Fails if one has not been calibrated. */
static bool
add_devices(const json_t *bricks, struct sw_device *sum, GError **error)
{
    SW_FOREACH_JSON (brick, bricks) {
        struct sw_device device = device_of(brick);
        g_autofree char *name = cluster_brick_name(brick);

        if (!sw_device_is_valid(&device))
            return sw_fail(error, "%s has not been measured: run `spillway calibrate`", name);
        sum->write_max += device.write_max;
        sum->write_min += device.write_min;
        sum->demote_max += device.demote_max;
        sum->demote_min += device.demote_min;
    }
    return true;
}

bool
plan_sustained_bytes(const struct invocation *call, const struct volume *volume, uint64_t *bytes,
                     bool *calibrated, GError **error)
{
    g_autoptr(json_t) status = buffer_status(call, volume);
    const json_t *bricks = json_object_get(status, "bricks");
    const json_t *control = json_object_get(json_array_get(bricks, 0), "control");
    struct sw_device device = {0};

    *bytes = sw_json_count(status, "capacity_bytes");
    if (*bytes == 0)
        return sw_fail(error, "no brick answers: see `spillway status`");
    *calibrated = add_devices(bricks, &device, NULL);
    if (*calibrated)
        *bytes = (uint64_t)sw_sustained_limit(&device, (double)*bytes,
                                              sw_json_number(control, "period_seconds"));
    return true;
}

static bool
measure_volume(struct invocation *call, struct sizing *sizing, GError **error)
{
    g_autoptr(volume_t) volume =
        require_admin(call, error) ? volume_load_buffer(call->volume, error) : NULL;
    if (!volume) {
        g_prefix_error(
            error,
            "give --capacity, --write-max, --write-min and --demote-max, or plan for a volume: ");
        return false;
    }

    g_autoptr(json_t) status = buffer_status(call, volume);
    const json_t *bricks = json_object_get(status, "bricks");

    if (json_array_size(bricks) < volume->bricks->len)
        return sw_fail(error, "not every brick answers: see `spillway status`");
    *sizing = (struct sizing){sw_json_count(status, "capacity_bytes"),
                              sw_max(sw_json_count(status, "period_predicted_bytes"),
                                     sw_json_count(status, "period_written_bytes")),
                              call->config.period_ns};
    return add_devices(bricks, &sizing->device, error);
}

static void
add_amount(GString *text, json_t *result, const char *key, const char *label, double bytes,
           double capacity)
{
    uint64_t whole = (uint64_t)MIN(bytes, (double)INT64_MAX);

    sw_json_set_count(result, key, whole);
    g_string_append_printf(text, "\n%-34s %10s  %4.0f%%", label, sw_size_text(whole).text,
                           100 * bytes / capacity);
}

static void
add_pattern(GString *text, json_t *result, const struct sizing *sizing, double sustained)
{
    static const char *const patterns[] = {
        [1] = "demotion waits until the writes end",
        [2] = "writes begin at full speed, and demotion ramps up from a threshold",
        [3] = "demotion ramps up from the first byte"};
    double capacity = (double)sizing->capacity_bytes;
    double load = (double)sizing->load_bytes;
    struct sw_plan plan = sw_plan(&sizing->device, capacity, load);

    g_string_append_c(text, '\n');
    add_amount(text, result, "load_bytes", "Load per period", load, capacity);
    add_amount(text, result, "threshold_bytes", "Demotion rises after", plan.ramp_from_bytes,
               capacity);
    add_amount(text, result, "full_demotion_bytes", "and is at its most after",
               plan.steady_from_bytes, capacity);
    g_string_append_printf(text, "\nPattern %d: %s.\nWriting takes %s", plan.pattern,
                           patterns[plan.pattern], sw_duration_text(sw_plan_seconds(&plan)).text);
    if (plan.stall_seconds > 0)
        g_string_append_printf(text, ", stalled for room for %s of it",
                               sw_duration_text(plan.stall_seconds).text);
    g_string_append_printf(text, ". This load %s be sustained.",
                           load <= sustained ? "can" : "cannot");
    json_object_update_new(result,
                           json_pack("{si sb sf sf sf sf}", "pattern", plan.pattern, "sustainable",
                                     load <= sustained, "full_speed_seconds", plan.full_seconds,
                                     "ramp_seconds", plan.ramp_seconds, "steady_seconds",
                                     plan.steady_seconds, "stall_seconds", plan.stall_seconds));
}

bool
command_plan(struct invocation *call, GError **error)
{
    struct sizing sizing = {.period_ns = 3600 * SW_SECOND_NS};
    const struct sw_device *device = &sizing.device;

    if ((call->misused = !read_options(call, &sizing, error)))
        return false;
    bool is_given =
        sizing.capacity_bytes && device->write_max && device->write_min && device->demote_max;
    if (!is_given && (!measure_volume(call, &sizing, error) || !read_options(call, &sizing, error)))
        return false;
    if ((call->misused = !sw_device_is_valid(device) || sizing.capacity_bytes == 0))
        return sw_fail(error,
                       "write-min must be at most write-max, and demote-min below demote-max");

    double capacity = (double)sizing.capacity_bytes;
    double period = sw_seconds(sizing.period_ns);
    double sustained = sw_sustained_limit(device, capacity, period);
    json_t *result =
        json_pack("{sf so}", "period_seconds", period, "device", sw_json_device(device));
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "With a period of %s:", sw_duration_text(period).text);
    add_amount(text, result, "capacity_bytes", "Capacity", capacity, capacity);
    add_amount(text, result, "burst_bytes", "The most in one period, from empty",
               sw_burst_limit(device, capacity, period), capacity);
    add_amount(text, result, "sustained_bytes", "The most in every period", sustained, capacity);
    add_pattern(text, result, &sizing, sustained);
    print_result(call, result, "%s", text->str);
    return true;
}
