/* A batch queue, FIFO with EASY backfill, on a machine whose storage targets fail. */
#ifndef SW_CLI_SIMULATOR_QUEUE_H
#define SW_CLI_SIMULATOR_QUEUE_H

#include "cli/simulator/trace.h"
#include "lib/program/key_file.h"

enum on_failure {
    ON_FAILURE_IGNORE,
    ON_FAILURE_REQUEUE,
    ON_FAILURE_RECOVER
};

/* docs/reference/simulator.md describes each key. */
struct queue_scenario {
    char **choices; /* first: see runs.h */
    uint64_t version;
    uint64_t study;
    uint64_t seed;
    uint64_t repeats;
    char trace[SW_CONFIG_TEXT_SIZE];
    uint64_t jobs;
    uint64_t load_percent;
    uint64_t nodes;
    uint64_t processors_per_node;
    uint64_t targets;
    uint64_t stripe_count;
    uint64_t target_mtbf_ns;
    uint64_t on_failure;
    uint64_t recovery_ns;
};

struct waits {
    double count;
    double sum;
    double squares;
};

struct queue_outcome {
    struct waits all;
    struct waits affected; /* by a failure while they ran */
    double left_out;       /* too large for the machine, or requeued a hundred times */
    double lost_node_seconds;
};

bool queue_is_studied(const char *text, size_t length);
GArray *queue_parse(const char *name, const char *text, size_t length, GError **error);

/* Adds to the outcome. Without a trace, it generates one. */
void queue_run(const struct queue_scenario *scenario, const GArray *trace, uint64_t seed,
               struct queue_outcome *outcome);

#endif
