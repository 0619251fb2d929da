/* What reading costs in a given layout: RADAR's two models. Pure: no I/O and no clock. */
#ifndef SW_LAYOUT_COST_MODEL_H
#define SW_LAYOUT_COST_MODEL_H

#include "lib/layout/pattern.h"

#define SW_REQUEST_BYTES (UINT64_C(128) << 10) /* the most that FUSE asks for at once */

struct sw_costs {
    uint64_t network_ns; /* a round trip */
    uint64_t network_bytes_per_second;
    uint64_t storage_ns; /* a seek */
    uint64_t storage_bytes_per_second;
};

/* What one reader asks of one server. */
struct sw_reader_load {
    uint64_t node;
    unsigned server;
    double requests;
    double seeks;
    double bytes;
};

/* Adds the pattern, for a reader that fetches at least `window` bytes at a time. */
void sw_cost_add_pattern(struct sw_reader_load *load, const struct sw_pattern *pattern,
                         uint64_t window);

/* The fine model: the time until the slowest server and node have handled all their loads. */
double sw_cost_fine_seconds(const struct sw_costs *costs, const struct sw_reader_load *loads,
                            size_t count);

/* Readers that are all alike. */
struct sw_reader_group {
    uint64_t bytes; /* of them all */
    unsigned readers;
    unsigned nodes;
    unsigned servers;
    uint64_t buffer_bytes; /* that a server reads for one of them before it turns to the next */
};

/* On how many servers each reader's bytes should lie, by the coarse model. */
unsigned sw_cost_best_spread(const struct sw_costs *costs, const struct sw_reader_group *group);

/* A reader with more bytes than the mean gets more servers, and one with less fewer. */
unsigned sw_cost_reader_spread(const struct sw_reader_group *group, unsigned spread,
                               uint64_t bytes);

#endif
