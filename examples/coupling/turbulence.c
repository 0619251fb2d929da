/*
 * Each rank has whole rows. In each step it gets the particles, and computes the field by averaging
 * them along its rows.
 */
#include "coupling.h"

int
main(int argc, char **argv)
{
    static double particles[ROWS][COLUMNS];
    struct program program = begin(argc, argv, "turbulence", 0);
    uint64_t rows = program.own.upper[0] - program.own.lower[0];

    for (uint64_t step = 0; step < program.steps; step++) {
        spillway_buffer *buffer;
        void *data;

        check(spillway_staging_get(program.staging, "particles", step, SPILLWAY_FLOAT64,
                                   &program.own, particles, TIMEOUT_MS));

        /* The field is computed straight into shared memory. */
        check(spillway_staging_reserve(program.staging, "field", step, SPILLWAY_FLOAT64,
                                       &program.own, &buffer, &data));
        double(*field)[COLUMNS] = data;
        for (uint64_t i = 0; i < rows; i++) {
            for (uint64_t j = 0; j < COLUMNS; j++)
                field[i][j] = (particles[i][j] + particles[i][(j + 1) % COLUMNS]) / 2;
        }
        check(spillway_staging_commit(buffer));
    }
    end(&program);
    return 0;
}
