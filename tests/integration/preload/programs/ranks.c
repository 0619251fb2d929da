/*
 * Usage: ranks FILE
 *
 * Each rank writes a block of a shared file in each of MPI-IO's three ways, and reads its
 * neighbour's back.
 */
#include <mpi.h>
#include <string.h>

#define BLOCK_BYTES (6 * 1024 * 1024 + 8)
#define WAYS 3

static char block[BLOCK_BYTES];

static MPI_Offset
offset_of(int way, int rank, int ranks)
{
    return (MPI_Offset)(way * ranks + rank) * BLOCK_BYTES;
}

int
main(int argc, char **argv)
{
    MPI_File file;
    MPI_Request request;
    int rank;
    int ranks;
    int wrong = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    memset(block, 'a' + rank, BLOCK_BYTES);
    MPI_File_write_at(file, offset_of(0, rank, ranks), block, BLOCK_BYTES, MPI_BYTE,
                      MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, offset_of(1, rank, ranks), block, BLOCK_BYTES, MPI_BYTE,
                          MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, offset_of(2, rank, ranks), block, BLOCK_BYTES, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);

    int neighbour = (rank + 1) % ranks;
    for (int way = 0; way < WAYS; way++) {
        memset(block, 0, BLOCK_BYTES);
        MPI_File_read_at(file, offset_of(way, neighbour, ranks), block, BLOCK_BYTES, MPI_BYTE,
                         MPI_STATUS_IGNORE);
        wrong += block[0] != 'a' + neighbour || memcmp(block, block + 1, BLOCK_BYTES - 1) != 0;
    }
    MPI_File_close(&file);
    MPI_Finalize();
    return wrong;
}
