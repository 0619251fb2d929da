/* A scenario for the burst buffer. */
#ifndef SW_CLI_SIMULATOR_SCENARIO_H
#define SW_CLI_SIMULATOR_SCENARIO_H

#include "lib/buffer/policy/placement.h"
#include "lib/program/key_file.h"

#define SCENARIO_MIX 4 /* jobs checkpoint from one to this many times in a period */

/* One run. Capacity and rates are one server's. docs/reference/simulator.md describes each key. */
struct scenario {
    char **choices; /* first: see runs.h */
    uint64_t version;
    uint64_t study;
    uint64_t seed;
    uint64_t repeats;
    uint64_t servers;
    uint64_t capacity_bytes;
    struct sw_device device;
    uint64_t period_ns;
    uint64_t warm_up_periods;
    uint64_t periods;

    uint64_t jobs; /* from load_percent, unless it is given */
    uint64_t load_percent;
    uint64_t checkpoint_bytes;
    uint64_t stripe;
    uint64_t spread_percent;
    char mix[SW_CONFIG_TEXT_SIZE];
    uint64_t mtbf_min_ns;
    uint64_t mtbf_max_ns;

    uint64_t scheduled;
    uint64_t demotion_policy;
    uint64_t placement_policy;
    struct sw_tiering tiering;
};

/* Returns an array of struct scenario, all checked. `name` is only for messages. */
GArray *scenario_parse(const char *name, const char *text, size_t length, GError **error);

/* How many times in a period a job checkpoints, by its number. */
uint64_t scenario_frequency(const struct scenario *scenario, uint64_t job);

#endif
