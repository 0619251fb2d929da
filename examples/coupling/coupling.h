/* What the two programs share. */
#ifndef SW_EXAMPLES_COUPLING_COUPLING_H
#define SW_EXAMPLES_COUPLING_COUPLING_H

#include <spillway-staging.h>

#define ROWS 96
#define COLUMNS 120
#define TIMEOUT_MS 120000

struct program {
    spillway_staging *staging;
    uint64_t steps;
    struct spillway_box own; /* this rank's part of the grid */
};

/* Starts MPI, attaches, and divides the grid along a dimension. argv[1] is the number of steps. */
struct program begin(int argc, char **argv, const char *name, int dimension);
void end(struct program *program);

/* Ends all ranks if a call has failed. */
void check(int result);

#endif
