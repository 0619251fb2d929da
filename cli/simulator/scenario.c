#include "cli/simulator/scenario.h"

#include "cli/simulator/runs.h"

#include <math.h>

#define MAX_JOBS 100000
#define MAX_SHARE 1000
#define MAX_STEPS 1e9                 /* a few minutes */
#define MAX_BYTES (UINT64_C(1) << 52) /* whole numbers up to this are exact as doubles */

/* Returns the sum of the shares, or 0 if the text is not as in 5:2:1. */
static uint64_t
parse_mix(const char *text, uint64_t shares[SCENARIO_MIX])
{
    g_auto(GStrv) parts = g_strsplit(text, ":", SCENARIO_MIX);
    uint64_t sum = 0;

    memset(shares, 0, SCENARIO_MIX * sizeof(*shares));
    for (size_t i = 0; parts[i]; i++) {
        if (sw_parse_count(parts[i], &shares[i]) < 0 || shares[i] > MAX_SHARE)
            return 0;
        sum += shares[i];
    }
    return sum;
}

static bool
is_mix(const char *text)
{
    uint64_t shares[SCENARIO_MIX];

    return parse_mix(text, shares) > 0;
}

uint64_t
scenario_frequency(const struct scenario *scenario, uint64_t job)
{
    uint64_t shares[SCENARIO_MIX];
    uint64_t position = job % sw_max(parse_mix(scenario->mix, shares), 1);
    size_t kind = 0;

    for (; kind + 1 < SCENARIO_MIX && position >= shares[kind]; kind++)
        position -= shares[kind];
    return kind + 1;
}

#define AT(member) offsetof(struct scenario, member)
#define SIZE(name, member)                                                                         \
    {                                                                                              \
        name, NULL, AT(member), "a size from 1M to 4P", .parse = sw_parse_size, SW_MIB, MAX_BYTES  \
    }
#define RATE(name, member, low)                                                                    \
    {                                                                                              \
        name, NULL, AT(device.member), "a rate such as 3G, of up to 4P", .parse = sw_parse_rate,   \
                                                                         low, MAX_BYTES            \
    }

static const struct sw_key keys[] = {
    COMMON_KEYS,
    COUNT("servers", "1", servers, 1, 10000),
    SIZE("capacity", capacity_bytes),
    RATE("write-max", write_max, SW_KIB),
    RATE("write-min", write_min, SW_KIB),
    RATE("demote-max", demote_max, SW_KIB),
    RATE("demote-min", demote_min, 0),
    {"period", "1h", AT(period_ns), "a time from 1s to 30d", .parse = sw_parse_duration,
     SW_SECOND_NS, 30 * SW_DAY_NS},
    COUNT("warm-up", "2", warm_up_periods, 0, 100),
    COUNT("periods", "5", periods, 1, 1000),
    COUNT("jobs", NULL, jobs, 1, 100000),
    PERCENT("load", NULL, load_percent, 1, 10000),
    SIZE("checkpoint", checkpoint_bytes),
    COUNT("stripe", "1", stripe, 1, 10000),
    PERCENT("spread", "100%", spread_percent, 0, 100),
    {"mix", "1", AT(mix), "up to four shares, as in 5:2:1", is_mix},
    TIME("mtbf-min", "1d", mtbf_min_ns, 1),
    TIME("mtbf-max", "1d", mtbf_max_ns, 1),
    {"scheduler", "on", AT(scheduled), "on or off", .choices = "|off|on|"},
    {"demotion-policy", "adaptive", AT(demotion_policy), SW_DEMOTION_POLICY_HELP,
     .choices = SW_DEMOTION_POLICIES},
    {"placement-policy", "risk", AT(placement_policy), SW_PLACEMENT_POLICY_HELP,
     .choices = SW_PLACEMENT_POLICIES},
    TIME("quiet-time", "2s", tiering.quiet_ns, 0),
    TIME("max-defer-time", "30s", tiering.max_defer_ns, 0),
    PERCENT("demote-above", "50%", tiering.demote_percent, 0, 100),
    PERCENT("evict-above", "90%", tiering.evict_percent, 1, 100),
    {NULL},
};

static double
mean_frequency(const struct scenario *run)
{
    uint64_t shares[SCENARIO_MIX];
    double sum = (double)parse_mix(run->mix, shares);
    double mean = 0;

    for (size_t i = 0; i < SCENARIO_MIX; i++)
        mean += (double)((i + 1) * shares[i]) / sum;
    return mean;
}

/* Each event looks at all of a server's jobs. */
static double
estimate_steps(const struct scenario *run)
{
    double parts = (double)run->jobs * (double)run->stripe;
    double events = parts * mean_frequency(run) * 4 + (double)run->servers * 100;
    double failures = (double)run->jobs * sw_seconds(run->period_ns) /
                      sw_seconds(run->mtbf_min_ns / 2 + run->mtbf_max_ns / 2);

    return (events * (parts / (double)run->servers + 10) + failures * 10 * (double)run->stripe) *
           (double)(run->warm_up_periods + run->periods) * (double)run->repeats;
}

static const char *
check_run(void *item, double *steps)
{
    struct scenario *run = item;
    const struct sw_device *device = &run->device;

    if (!run->capacity_bytes || !run->checkpoint_bytes || !device->write_max ||
        !device->write_min || !device->demote_max)
        return "it needs capacity, checkpoint, write-max, write-min and demote-max";
    if (!run->jobs == !run->load_percent)
        return "it needs either jobs or load";
    if (!sw_device_is_valid(device))
        return "write-min must be at most write-max, and demote-min below demote-max";
    if (run->stripe > run->servers)
        return "stripe must be at most servers";
    if (run->mtbf_min_ns > run->mtbf_max_ns)
        return "mtbf-min must be at most mtbf-max";

    double jobs = (double)run->load_percent / 100 * (double)run->capacity_bytes *
                  (double)run->servers / (double)run->checkpoint_bytes / mean_frequency(run);
    if (jobs > MAX_JOBS)
        return "that load takes more than 100000 jobs";
    run->jobs = run->jobs ? run->jobs : sw_max((uint64_t)llround(jobs), 1);
    if ((*steps += estimate_steps(run)) > MAX_STEPS)
        return "it would take too long: use fewer runs, repeats, periods or jobs on each server";
    return NULL;
}

GArray *
scenario_parse(const char *name, const char *text, size_t length, GError **error)
{
    return runs_parse(keys, sizeof(struct scenario), check_run, name, text, length, error);
}
