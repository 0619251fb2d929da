/* Job traces in the Standard Workload Format of the Parallel Workloads Archive. */
#ifndef SW_CLI_SIMULATOR_TRACE_H
#define SW_CLI_SIMULATOR_TRACE_H

#include "lib/program/error.h"

#define TRACE_MAX_BYTES (256 << 20)

struct trace_job {
    double submitted; /* seconds */
    double runs;
    double requested; /* at least as long as it runs */
    double processors;
};

/* An array of those, in order of submission. Jobs that never ran are left out. */
GArray *trace_parse(const char *name, const char *text, size_t length, GError **error);

#endif
