/*
 * Each rank has whole columns. It puts the first particles, and in each step computes the next ones
 * by averaging the field along its columns.
 */
#include "coupling.h"

static double
at(const struct spillway_view *view, uint64_t i, uint64_t j)
{
    return *(const double *)((const char *)view->data + i * view->strides[0] +
                             j * view->strides[1]);
}

int
main(int argc, char **argv)
{
    static double particles[ROWS * COLUMNS];
    struct program program = begin(argc, argv, "transport", 1);
    uint64_t first = program.own.lower[1];
    uint64_t columns = program.own.upper[1] - first;

    for (uint64_t i = 0; i < ROWS; i++) {
        for (uint64_t j = 0; j < columns; j++)
            particles[i * columns + j] = (double)(i * (first + j) % 17);
    }
    for (uint64_t step = 0;; step++) {
        const struct spillway_view *field;

        check(spillway_staging_put(program.staging, "particles", step, SPILLWAY_FLOAT64,
                                   &program.own, particles, 0));
        if (step == program.steps)
            break;

        check(spillway_staging_view(program.staging, "field", step, SPILLWAY_FLOAT64, &program.own,
                                    TIMEOUT_MS, &field));
        for (uint64_t i = 0; i < ROWS; i++) {
            for (uint64_t j = 0; j < columns; j++)
                particles[i * columns + j] =
                    (at(field, i, j) + at(field, (i + ROWS - 1) % ROWS, j)) / 2;
        }
        spillway_staging_release(field);
    }
    end(&program);
    return 0;
}
