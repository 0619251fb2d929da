/*
 * hyperslabs FILE OFFSET SHAPE CORNER EXTENT [CORNER EXTENT]...
 *
 * An MPI program for the benchmarks. Each rank reads one box of a four-dimensional array of 32-byte
 * elements, independently, and prints its seconds and a checksum. Lists are as T,X,Y,Z.
 */
#include "lib/common/hash.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RANK 4
#define ELEMENT_DOUBLES 4

static int *
parse(char *text, int numbers[RANK])
{
    for (int d = 0; d < RANK; d++)
        numbers[d] = (int)strtol(text + (d > 0), &text, 10);
    return numbers;
}

/* The library's own would spin, and take the processors from the bricks. */
static void
meet(void)
{
    MPI_Request request;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int
main(int argc, char **argv)
{
    int shape[RANK];
    int corner[RANK];
    int extent[RANK];
    MPI_Datatype element;
    MPI_Datatype box;
    MPI_File file;
    int bytes;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 6 + 2 * rank)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Type_contiguous(ELEMENT_DOUBLES, MPI_DOUBLE, &element);
    MPI_Type_create_subarray(RANK, parse(argv[3], shape), parse(argv[5 + 2 * rank], extent),
                             parse(argv[4 + 2 * rank], corner), MPI_ORDER_C, element, &box);
    MPI_Type_commit(&box);
    MPI_Type_size(box, &bytes);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, strtoll(argv[2], NULL, 10), MPI_DOUBLE, box, "native", MPI_INFO_NULL);

    char *buffer = malloc((size_t)bytes);
    meet();
    double start = MPI_Wtime();
    MPI_File_read(file, buffer, bytes / (int)sizeof(double), MPI_DOUBLE, MPI_STATUS_IGNORE);
    double seconds = MPI_Wtime() - start;
    meet();
    printf("%f %" PRIu64 "\n", seconds, sw_hash(0, buffer, (size_t)bytes));
    free(buffer);
    MPI_Type_free(&box);
    MPI_Type_free(&element);
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
