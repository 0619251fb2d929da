/* A scenario file: settings like spillway.conf's, where a list of values means a run for each. */
#ifndef SW_CLI_SIMULATOR_RUNS_H
#define SW_CLI_SIMULATOR_RUNS_H

#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/key_file.h"

/* Rows for a table of keys, whose file defines AT(member). */
#define COUNT(name, preset, member, low, high)                                                     \
    {                                                                                              \
        name, preset, AT(member), "a number from " #low " to " #high, .parse = sw_parse_count,     \
                                                                      low, high                    \
    }
#define PERCENT(name, preset, member, low, high)                                                   \
    {                                                                                              \
        name, preset, AT(member), "a whole percentage from " #low "% to " #high "%",               \
            .parse = sw_parse_percent, low, high                                                   \
    }
#define TIME(name, preset, member, low)                                                            \
    {                                                                                              \
        name, preset, AT(member), "a time from " #low "s to 10y",                                  \
            .parse = sw_parse_duration, (low)*SW_SECOND_NS, 3650 * SW_DAY_NS                       \
    }
#define COMMON_KEYS                                                                                \
    {"version",                                                                                    \
     "1",                                                                                          \
     AT(version),                                                                                  \
     "1, the only version that this Spillway reads",                                               \
     .parse = sw_parse_count,                                                                      \
     1,                                                                                            \
     1},                                                                                           \
        {"study", "buffer", AT(study), "buffer or queue", .choices = "|buffer|queue|"},            \
        COUNT("seed", "1", seed, 0, 1000000000), COUNT("repeats", "1", repeats, 1, 1000)

/* Completes a run and returns NULL, or says what is wrong. *cost sums the runs' estimated work. */
typedef const char *run_checker(void *run, double *cost);

/*
 * Returns an array of structures of that size. Each begins with a `char **` that is set to KEY,
 * VALUE, KEY, VALUE... for the keys that have lists. `name` is only for messages.
 */
GArray *runs_parse(const struct sw_key *keys, size_t size, run_checker *check, const char *name,
                   const char *text, size_t length, GError **error);

#endif
