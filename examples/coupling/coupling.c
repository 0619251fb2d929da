#include "coupling.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

void
check(int result)
{
    if (result < 0) {
        (void)fprintf(stderr, "%s\n", spillway_staging_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

struct program
begin(int argc, char **argv, const char *name, int dimension)
{
    struct program program = {
        NULL, argc > 1 ? strtoull(argv[1], NULL, 10) : 10, {2, {0, 0}, {ROWS, COLUMNS}}};
    uint64_t length = program.own.upper[dimension];
    char token[SPILLWAY_TOKEN_SIZE];
    int ranks;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* One rank registers the application, and the others join it. */
    if (rank == 0) {
        check(spillway_staging_attach(name, &program.staging));
        spillway_staging_token(program.staging, token);
    }
    MPI_Bcast(token, sizeof(token), MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank != 0)
        check(spillway_staging_join(token, &program.staging));

    program.own.lower[dimension] = length * (uint64_t)rank / (uint64_t)ranks;
    program.own.upper[dimension] = length * (uint64_t)(rank + 1) / (uint64_t)ranks;
    return program;
}

void
end(struct program *program)
{
    spillway_staging_detach(program->staging);
    MPI_Finalize();
}
